package devicewire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/device"
)

// A step is a part of a Prepared: work on this rank's device, or else a collective.
type step struct {
	local func(s device.Stream) error
	call  call
}

// A recorder is the stream that the body of Prepare gets.
type recorder struct {
	group   *Group
	steps   []step
	problem error // the first, in case the body ignores it
	ended   bool
}

// record runs the body of Prepare, and returns its steps.
func (g *Group) record(body func(s device.Stream) error) ([]step, error) {
	r := &recorder{group: g}
	g.recording.Store(r)
	defer g.recording.Store(nil)
	err := body(r)
	r.ended = true
	return r.steps, cmp.Or(err, r.problem)
}

// refuseInBody fails a call that the body of Prepare makes past the recorder. It
// would run once, and then be missing from every Start.
func (g *Group) refuseInBody(kind Kind) error {
	r := g.recording.Load()
	switch {
	case r == nil:
		return nil
	case kind <= kindAlltoallv:
		return r.add(step{}, fmt.Errorf("%v within Prepare needs the stream that the body was given", kind))
	}
	return r.refuse(kind.String())
}

func (r *recorder) add(s step, problem error) error {
	if r.ended {
		problem = errors.New("the stream of Prepare was used after its body had returned")
	}
	if problem != nil {
		problem = argumentError(problem)
		r.problem = cmp.Or(r.problem, problem)
		return problem
	}
	r.steps = append(r.steps, s)
	return nil
}

func (r *recorder) refuse(name string) error {
	return r.add(step{}, fmt.Errorf("%s cannot be prepared; only collectives, Copy, Fill and Launch can", name))
}

func (r *recorder) addCollective(g *Group, c call) error {
	if g != r.group {
		return r.refuse("a collective of another group")
	}
	kept := call{c.Operation, c.element, slices.Clone(c.dstCounts), slices.Clone(c.srcCounts)}
	if err := g.check(&kept); err != nil {
		return r.add(step{}, fmt.Errorf("%v: %w", c.Kind, err))
	}
	return r.add(step{call: kept}, nil)
}

func (r *recorder) Copy(dst, src device.Buffer) error {
	var problem error
	if dst.Len != src.Len || dst.Overlaps(src) {
		problem = fmt.Errorf("a copy from %v to %v needs equal lengths and no overlap", src, dst)
	}
	return r.add(step{local: func(s device.Stream) error { return s.Copy(dst, src) }}, problem)
}

func (r *recorder) Fill(dst device.Buffer, value byte) error {
	return r.add(step{local: func(s device.Stream) error { return s.Fill(dst, value) }}, nil)
}

// Launch loads the kernel now, because loading can wait for kernels that wait for a peer.
func (r *recorder) Launch(k *device.Kernel, grid device.Grid, args ...device.Arg) error {
	kept := slices.Clone(args)
	return r.add(step{local: func(s device.Stream) error { return s.Launch(k, grid, kept...) }}, cmp.Or(grid.Check(), r.group.Device().Load(k)))
}

func (r *recorder) Capturing() bool                      { return true }
func (r *recorder) Upload(device.Buffer, []byte) error   { return r.refuse("Upload") }
func (r *recorder) Download([]byte, device.Buffer) error { return r.refuse("Download") }
func (r *recorder) Record(device.Event) error            { return r.refuse("Record") }
func (r *recorder) Wait(device.Event) error              { return r.refuse("Wait") }
func (r *recorder) Sync(context.Context) error           { return r.refuse("Sync") }
func (r *recorder) Replay(device.Graph) error            { return r.refuse("Replay") }
func (r *recorder) Close() error                         { return r.refuse("Close") }

func (r *recorder) Foreign(string, []device.Arg, func(uintptr) error) error {
	return r.refuse("Foreign")
}

func (r *recorder) Capture(func() error) (device.Graph, error) { return nil, r.refuse("Capture") }
