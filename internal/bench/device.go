package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

// A deviceCell is a cell's operation on copies of its buffers in device memory.
type deviceCell struct {
	*cell
	ctx      context.Context
	group    *devicewire.Group
	stream   device.Stream
	src, dst device.Buffer
}

// measureOnDevice times a call and the wait for its stream. With o.Shared the
// send buffer is registered.
func measureOnDevice(ctx context.Context, op operation, bytes int, o Options) (seconds float64, err error) {
	g, dev := o.Group, o.Group.Device()
	x := op.setup(ctx, g.Comm(), bytes/8)
	x.send, x.recv = make([]float64, x.sendLen), make([]float64, x.recvLen)
	d := &deviceCell{cell: x, ctx: ctx, group: g}
	start, err := d.operation(op.name)
	if err != nil {
		return 0, err
	}
	d.stream, err = dev.NewStream()
	if err != nil {
		return 0, err
	}
	all, err := dev.Alloc(8 * (x.sendLen + x.recvLen))
	if err != nil {
		return 0, err
	}
	d.src, d.dst = all.Slice(0, 8*x.sendLen), all.Slice(8*x.sendLen, 8*x.recvLen)
	x.fill(0)
	err = d.stream.Upload(d.src, device.Bytes(x.send))
	if err == nil && o.Shared {
		err = g.Register(ctx, d.src)
	}
	if err != nil {
		return 0, err
	}

	timed := func(round int) error {
		if err := start(round); err != nil {
			return err
		}
		return g.Sync(ctx, d.stream)
	}
	x.call = timed
	seconds, calls, err := x.time(ctx, g.Comm(), o)
	if err != nil {
		return 0, err
	}
	x.call = func(round int) error {
		return errors.Join(d.stream.Upload(d.src, device.Bytes(x.send)), d.stream.Upload(d.dst, device.Bytes(x.recv)),
			timed(round), d.stream.Download(device.Bytes(x.recv), d.dst))
	}
	err = x.verify(calls + 1)
	if err == nil && o.Shared {
		err = g.Deregister(ctx, d.src)
	}
	if err != nil {
		return 0, err // the job ends, and peers may still map the memory
	}
	return seconds, errors.Join(d.stream.Close(), dev.Free(all))
}

func (d *deviceCell) operation(name string) (func(round int) error, error) {
	ctx, g := d.ctx, d.group
	switch name {
	case "pingpong":
		return d.pingpong, nil
	case "bandwidth":
		return d.window(), nil
	case "bcast":
		return func(round int) error {
			if root := round % d.turns; root != d.rank {
				return devicewire.Bcast[float64](ctx, g, d.stream, d.dst, root)
			}
			return devicewire.Bcast[float64](ctx, g, d.stream, d.src, d.rank)
		}, nil
	case "allreduce":
		return func(int) error { return devicewire.Allreduce[float64](ctx, g, d.stream, d.dst, d.src, collective.Sum) }, nil
	case "allgather":
		return func(int) error { return devicewire.Allgather[float64](ctx, g, d.stream, d.dst, d.src) }, nil
	case "reduce_scatter":
		return func(int) error {
			return devicewire.ReduceScatter[float64](ctx, g, d.stream, d.dst, d.src, collective.Sum)
		}, nil
	case "alltoall":
		return func(int) error { return devicewire.Alltoall[float64](ctx, g, d.stream, d.dst, d.src) }, nil
	case "alltoallv":
		return func(int) error { return devicewire.Alltoallv[float64](ctx, g, d.stream, d.dst, d.in, d.src, d.out) }, nil
	}
	return nil, fmt.Errorf("a device has no %s", name)
}

func (d *deviceCell) pingpong(int) (err error) {
	if d.rank == 0 {
		err = devicewire.Send[float64](d.ctx, d.group, d.stream, d.src, 1)
	}
	if d.rank < 2 && err == nil {
		err = devicewire.Recv[float64](d.ctx, d.group, d.stream, d.dst, 1-d.rank)
	}
	if d.rank == 1 && err == nil {
		err = devicewire.Send[float64](d.ctx, d.group, d.stream, d.src, 0)
	}
	return err
}

// window moves all of a bandwidth cell's messages in one transfer.
func (d *deviceCell) window() func(int) error {
	var sends, recvs []devicewire.Message
	return func(int) error {
		sends, recvs = sends[:0], recvs[:0]
		for k := range d.messages {
			switch d.rank {
			case 0:
				sends = append(sends, devicewire.Message{Peer: 1, Buffer: d.src})
			case 1:
				recvs = append(recvs, devicewire.Message{Peer: 0, Buffer: d.dst.Slice(k*d.src.Len, d.src.Len)})
			}
		}
		return d.group.Transfer(d.ctx, d.stream, sends, recvs)
	}
}

// BusBandwidth is the least that one rank's link must carry, over the time, in
// GB/s. Unlike Bandwidth, it compares across operations and rank counts.
func (r Result) BusBandwidth() float64 {
	n := float64(r.Ranks)
	switch r.Op {
	case "allreduce":
		return r.Bandwidth() * 2 * (n - 1) / n
	case "allgather":
		return r.Bandwidth() * (n - 1)
	case "reduce_scatter", "alltoall", "alltoallv":
		return r.Bandwidth() * (n - 1) / n
	}
	return r.Bandwidth()
}
