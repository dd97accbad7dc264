//go:build !linux

package hostmem

import "errors"

func back([]byte, string) (int, error) { return 0, errors.ErrUnsupported }
