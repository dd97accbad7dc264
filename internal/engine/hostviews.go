package engine

import "github.com/rankwire/rankwire/internal/hostmem"

// HostHandle is Expose for ranks that share a host but no direct transport.
func (e *Engine) HostHandle(buf []byte) hostmem.Handle {
	e.lock.Lock()
	defer e.lock.Unlock()
	return e.shared.host.Handle(buf)
}

// HostView maps n bytes of the buffer of a HostHandle, until EndHostView or this rank closes.
func (e *Engine) HostView(h hostmem.Handle, n int) ([]byte, error) {
	e.lock.Lock()
	defer e.lock.Unlock()
	if e.shared.closed {
		return nil, errLeft
	}
	return e.shared.host.Map(h, n)
}

// EndHostView unmaps a result of HostView.
func (e *Engine) EndHostView(view []byte) {
	e.lock.Lock()
	defer e.lock.Unlock()
	e.shared.host.Unmap(view)
}
