package point

import (
	"sync/atomic"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// A partitioned send is one private message, which leaves when its last partition is ready.

var partitionedLabel = mismatch.NewLabel("Wait for a partitioned request")

// partitioned is what the two sides share.
type partitioned struct {
	transfer
	request    *core.Request
	partitions int

	// A send has these, for the round in progress.
	ready   []atomic.Bool
	unready atomic.Int64
	leave   func()
}

func (p *partitioned) Report(abi.Status) error { return nil }
func (p *partitioned) Free() error             { return nil }
func (p *partitioned) Cancel() error {
	return abi.Errorf(abi.ErrRequest, "a partitioned request cannot be cancelled")
}

func wholeBuffer(address abi.Address, partitions, count int, t *core.Datatype) core.Buffer {
	if partitions < 0 {
		abi.Refuse(abi.ErrArg, "there are %d partitions", partitions)
	}
	core.NewBuffer(address, count, t)
	return core.NewBuffer(address, partitions*count, t)
}

func (p *partitioned) hand(form core.Form, start func() core.Work) {
	p.request = form.NewRequest(&p.comm.Object)
	p.request.Special = p
	p.request.Persist(func() (core.Work, error) { return start(), nil })
}

//mpi:call MPI_Psend_init
func psendInit(address abi.Address, partitions, count int, t *core.Datatype, dest abi.Rank, tag abi.Tag, c *core.Comm, form core.Form) {
	p := &partitioned{partitions: partitions}
	p.to(wholeBuffer(address, partitions, count, t), dest, tag, c)
	p.ready = make([]atomic.Bool, partitions)
	channel, announced := newChannel(&p.transfer)
	p.hand(form, func() core.Work {
		// Another thread may wait for the request before the send exists, so a task comes first.
		ready, end := core.Endpoint.StartTask(partitionedLabel)
		sends := []engine.Request{announced, {}}
		announced = engine.Request{}
		p.leave = func() {
			sends[1] = p.sendPrivate(p.data, channel)
			end(nil)
		}
		clear(p.ready)
		p.unready.Store(int64(partitions) + 1)
		p.countReady()
		return core.Work{First: ready, Others: sends}
	})
}

func (p *partitioned) countReady() {
	if p.unready.Add(-1) == 0 {
		p.leave()
	}
}

//mpi:call MPI_Precv_init
func precvInit(address abi.Address, partitions, count int, t *core.Datatype, source abi.Rank, tag abi.Tag, c *core.Comm, form core.Form) {
	p := &partitioned{partitions: partitions}
	p.to(wholeBuffer(address, partitions, count, t), source, tag, c) // it takes no wildcards either
	turn := nextTurn(&p.transfer)
	p.hand(form, func() core.Work {
		if source == abi.ProcNull {
			return p.startRecv()
		}
		channel, known := turn.tryChannel()
		if !known {
			return p.receiveOnceAnnounced(turn)
		}
		return core.Work{First: p.irecvPrivate(channel), Receiver: c, Finish: func(r *abi.Receipt, err error) error {
			r.Tag = int(tag)
			return err
		}}
	})
}

func (p *partitioned) receiveOnceAnnounced(turn turn) core.Work {
	var s engine.Status
	w := core.Go(partitionedLabel, func() error {
		channel, err := turn.awaitChannel()
		if err == nil {
			s, err = p.irecvPrivate(channel).Wait(core.Forever)
		}
		return err
	})
	w.Finish = func(r *abi.Receipt, err error) error {
		*r = abi.Receipt{Source: p.route.Peer - p.comm.FirstPeer, Tag: p.route.Tag, Bytes: s.Bytes}
		return err
	}
	return w
}

func partitionedOf(handle core.Handle[*core.Request], send bool) *partitioned {
	p, is := requestOf(handle.Word).Special.(*partitioned)
	if !is || send != (p.ready != nil) {
		abi.Refuse(abi.ErrRequest, "the request is not of the partitioned kind that the call needs")
	}
	return p
}

func (p *partitioned) check(partition int) {
	if partition < 0 || partition >= p.partitions {
		abi.Refuse(abi.ErrArg, "partition %d is not among the request's %d", partition, p.partitions)
	}
}

//mpi:call MPI_Pready
func pready(partition int, handle core.Handle[*core.Request]) {
	p := partitionedOf(handle, true)
	p.check(partition)
	if !p.request.Active() || p.ready[partition].Swap(true) {
		abi.Refuse(abi.ErrRequest, "the request is not started, or partition %d is ready already", partition)
	}
	p.countReady()
}

//mpi:call MPI_Pready_range
func preadyRange(low, high int, handle core.Handle[*core.Request]) {
	for partition := low; partition <= high; partition++ {
		pready(partition, handle)
	}
}

//mpi:call MPI_Pready_list
func preadyList(length int, partitions abi.Ints, handle core.Handle[*core.Request]) {
	for i := range length {
		pready(partitions.At(i), handle)
	}
}

// Several threads may ask about one request, while another waits for it.
//
//mpi:call MPI_Parrived
func parrived(handle core.Handle[*core.Request], partition int, flag abi.Out) {
	if core.RequestAt(handle.Word) == nil {
		flag.SetFlag(true)
		return
	}
	p := partitionedOf(handle, false)
	p.check(partition)
	flag.SetFlag(p.request.First.Poll())
}
