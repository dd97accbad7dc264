//go:build !amd64 && !arm64

package engine

import "runtime"

func (s *site) capture() { clear(s[runtime.Callers(2, s[:]):]) }
