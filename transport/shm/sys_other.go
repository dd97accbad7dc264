//go:build !linux

package shm

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"time"
)

// Without createFile no rank shares memory, so nothing calls the rest.

func createFile(string, int64) (*os.File, string, error) {
	return nil, "", fmt.Errorf("shared memory on %s: %w", runtime.GOOS, errors.ErrUnsupported)
}

func openFile(card) (*os.File, error)                        { return nil, errors.ErrUnsupported }
func reserve(*os.File, int, int) error                       { return errors.ErrUnsupported }
func discard(*os.File, int, int) error                       { return errors.ErrUnsupported }
func physicalBytes() int                                     { return 0 }
func futexWait(*atomic.Uint32, uint32)                       {}
func futexWaitBriefly(*atomic.Uint32, uint32, time.Duration) {}
func futexWake(*atomic.Uint32, uint32)                       {}
func admitSiblings()                                         {}
func crossCopy(int, *iovec, []byte, bool) bool               { return false }
func exited(int) bool                                        { return true }
func stopped(int) bool                                       { return false }
