package wiretest

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

// ErrInjected is the failure that [Faulty] causes.
var ErrInjected = errors.New("injected wire failure")

// Faulty is a driver whose Nth operation fails without reaching the wire. The
// operations are its vote and each transfer. Its wires have no collectives
// of their own and ignore registration. Give each rank its own.
type Faulty struct {
	devicewire.Driver
	left atomic.Int64
}

// NewFaulty wraps d. Nothing fails until FailAt is called.
func NewFaulty(d devicewire.Driver) *Faulty { return &Faulty{Driver: d} }

// FailAt makes operation n from now fail, counting from 1; 0 fails none.
func (f *Faulty) FailAt(n int) { f.left.Store(int64(n)) }

// Pending reports whether the chosen operation has yet to come.
func (f *Faulty) Pending() bool { return f.left.Load() > 0 }

func (f *Faulty) fails() bool { return f.left.Add(-1) == 0 }

// Probe implements [devicewire.Driver].
func (f *Faulty) Probe(site devicewire.Site) (devicewire.Offer, error) {
	if f.fails() {
		return devicewire.Offer{}, ErrInjected
	}
	return f.Driver.Probe(site)
}

// Open implements [devicewire.Driver].
func (f *Faulty) Open(ctx context.Context, site devicewire.Site) (devicewire.Wire, error) {
	w, err := f.Driver.Open(ctx, site)
	if err != nil {
		return nil, err
	}
	return &faultyWire{w, f}, nil
}

type faultyWire struct {
	devicewire.Wire
	faulty *Faulty
}

func (w *faultyWire) Transfer(ctx context.Context, s device.Stream, sends, recvs []devicewire.Message) error {
	if w.faulty.fails() {
		return ErrInjected
	}
	return w.Wire.Transfer(ctx, s, sends, recvs)
}
