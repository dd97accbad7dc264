package nccl

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rankwire/rankwire/device"
)

// A gpu is what this process's wires on one GPU share.
type gpu struct {
	queue launchQueue

	mu         sync.Mutex
	wires      []*wire
	concurrent bool  // whether the wires' groups are
	inUse      *wire // the wire of an ordinary group that is in a call
	last       *wire // whose launched event follows all of the GPU's launches
}

var gpus sync.Map // by UUID, of *gpu

func gpuOf(uuid string) *gpu {
	g, _ := gpus.LoadOrStore(uuid, new(gpu))
	return g.(*gpu)
}

// admits says why the GPU cannot take a group. The launches of an ordinary group
// have no place in the order of Concurrent ones. The caller holds mu.
func (g *gpu) admits(concurrent bool) error {
	if len(g.wires) > 0 && g.concurrent != concurrent {
		return fmt.Errorf("a group with Concurrent %t uses NCCL on this GPU, and this one has Concurrent %t; set it for both", g.concurrent, concurrent)
	}
	return nil
}

// join adds w, and returns the wires that were there.
func (g *gpu) join(w *wire) ([]*wire, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.admits(w.concurrent); err != nil {
		return nil, err
	}
	others := slices.Clone(g.wires)
	g.wires, g.concurrent = append(g.wires, w), w.concurrent
	return others, nil
}

// leave removes a wire whose launches have finished.
func (g *gpu) leave(w *wire) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.wires = slices.DeleteFunc(g.wires, func(other *wire) bool { return other == w })
	if g.last == w {
		g.last = nil
	}
}

// follow makes s wait for the GPU's latest launch by another wire. It reports
// whether w must then mark its own: the only ordinary group of a GPU need not.
func (g *gpu) follow(w *wire, s device.Stream) (mark bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.last != nil && g.last != w {
		err = s.Wait(g.last.launched)
	}
	return w.concurrent || len(g.wires) > 1, err
}

// mark makes the work queued on s the GPU's latest launch.
func (g *gpu) mark(w *wire, s device.Stream) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.last = w
	return s.Record(w.launched)
}

// Acquire implements [devicewire.Exclusive].
func (w *wire) Acquire() error {
	if w.concurrent {
		return nil
	}
	w.gpu.mu.Lock()
	defer w.gpu.mu.Unlock()
	if w.gpu.inUse != nil {
		return errors.New("two goroutines are using groups on one GPU at once, which can deadlock NCCL; open the groups with Config.Concurrent")
	}
	w.gpu.inUse = w
	return nil
}

// Release implements [devicewire.Exclusive].
func (w *wire) Release() {
	if w.concurrent {
		return
	}
	w.gpu.mu.Lock()
	defer w.gpu.mu.Unlock()
	w.gpu.inUse = nil
}
