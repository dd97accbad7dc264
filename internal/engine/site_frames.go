//go:build amd64 || arm64

package engine

func (s *site) capture() { walkFrames(s) }

// walkFrames follows the frame pointers, in a few nanoseconds where
// runtime.Callers takes hundreds.
//
//go:noescape
func walkFrames(s *site)
