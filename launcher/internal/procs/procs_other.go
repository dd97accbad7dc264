//go:build !linux

package procs

import (
	"errors"
	"syscall"
)

func groupAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// armLifeline does nothing here: ranks exit when they lose the launcher's NATS server.
func armLifeline(uintptr, int) {}

// groupMembers cannot list the processes of a group here. It is called only for one that has some.
func groupMembers(int) []string { return []string{"a process"} }

type binder struct{}

func (*binder) bind(cpus []int, _ int) error {
	if cpus != nil {
		return errors.New("binding ranks to CPUs needs Linux")
	}
	return nil
}
