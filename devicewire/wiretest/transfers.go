package wiretest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

const (
	poolBytes = 256 << 10
	untouched = 0xa5
)

func pattern(rank, round int) []byte {
	p := make([]byte, poolBytes)
	_, _ = rand.NewChaCha8([32]byte{byte(rank), byte(round)}).Read(p) // it never fails
	return p
}

// scatterAtRandom makes one transfer of a random graph of messages, which all
// ranks derive alike. Sources are overwritten right after it.
func scatterAtRandom(r *rank, src, dst device.Buffer, round int) {
	random := rand.New(rand.NewPCG(uint64(round), 1))
	want, sources := bytes.Repeat([]byte{untouched}, poolBytes), make([][]byte, r.Size())
	for rank := range sources {
		sources[rank] = pattern(rank, round)
	}
	r.must(r.stream.Upload(src, sources[r.Rank()]))
	r.must(r.stream.Fill(dst, untouched))
	var sends, recvs []devicewire.Message
	filled := make([]int, r.Size())
	for range random.IntN(12 * r.Size()) {
		from, to := random.IntN(r.Size()), random.IntN(r.Size())
		n := min(poolBytes-filled[to], random.IntN(1<<random.IntN(18)))
		off := random.IntN(poolBytes - n + 1)
		if from == r.Rank() {
			sends = append(sends, devicewire.Message{Peer: to, Buffer: src.Slice(off, n)})
		}
		if to == r.Rank() {
			recvs = append(recvs, devicewire.Message{Peer: from, Buffer: dst.Slice(filled[to], n)})
			copy(want[filled[to]:], sources[from][off:off+n])
		}
		filled[to] = min(poolBytes, filled[to]+n+random.IntN(3))
	}
	r.must(r.Transfer(r.ctx, r.stream, sends, recvs))
	r.must(r.stream.Fill(src, 0))
	expect(r, fmt.Sprint("round ", round), dst, want)
}

func transfers(r *rank) {
	src, dst := r.alloc(poolBytes), r.alloc(poolBytes)
	for round := range 6 {
		scatterAtRandom(r, src, dst, round)
	}

	// More messages than any wire takes at once, in a ring.
	const many = 1100
	var sends, recvs []devicewire.Message
	next, previous := (r.Rank()+1)%r.Size(), (r.Rank()+r.Size()-1)%r.Size()
	for i := range many {
		sends = append(sends, devicewire.Message{Peer: next, Buffer: src.Slice(3*i, 3)})
		recvs = append(recvs, devicewire.Message{Peer: previous, Buffer: dst.Slice(3*i, 3)})
	}
	r.must(r.stream.Upload(src, pattern(r.Rank(), 0)))
	r.must(r.Transfer(r.ctx, r.stream, sends, recvs))
	expect(r, "small messages", dst.Slice(0, 3*many), pattern(previous, 0)[:3*many])

	// A chain, in which each rank passes on what it has not yet waited for.
	if r.Rank() > 0 {
		r.must(devicewire.Recv[uint16](r.ctx, r.Group, r.stream, src, previous))
	}
	if next > 0 {
		r.must(devicewire.Send[uint16](r.ctx, r.Group, r.stream, src, next))
	}
	expect(r, "chain", src, pattern(0, 0))
}

func registeredMemory(r *rank) {
	src, dst := r.alloc(poolBytes), r.alloc(poolBytes)
	part := src.Slice(0, poolBytes/2*(r.Rank()%3)) // none, half or all
	if r.Size() == 2 {
		part = src.Slice(0, poolBytes>>r.Rank())
	}
	r.must(r.Register(r.ctx, part))
	for round := range 3 {
		scatterAtRandom(r, src, dst, round)
	}
	r.want(r.Deregister(r.ctx, dst), collective.ErrArgument)
	r.must(r.Deregister(r.ctx, part))
	scatterAtRandom(r, src, dst, 3)
	r.must(r.Register(r.ctx, src)) // Close must undo this
	scatterAtRandom(r, src, dst, 4)
}

// twoStreams checks that a wire orders its own memory between streams that
// nothing else orders.
func twoStreams(r *rank) {
	streams := [2]device.Stream{r.stream, r.newStream()}
	var buffers [2]device.Buffer
	for i, s := range streams {
		buffers[i] = r.alloc(poolBytes)
		r.must(s.Fill(buffers[i], byte(i+1)))
	}
	want := [2]byte{1, 2}
	for turn := range 4 {
		i := turn % 2
		r.must(devicewire.Allreduce[uint8](r.ctx, r.Group, streams[i], buffers[i], buffers[i], collective.Sum))
		want[i] *= byte(r.Size())
	}
	done, err := r.Device().NewEvent(device.Plain)
	r.must(err)
	r.must(streams[1].Record(done))
	r.must(r.Wait(r.ctx, done))
	for i, b := range buffers {
		expect(r, fmt.Sprint("stream ", i), b, bytes.Repeat(want[i:i+1], poolBytes))
	}
	r.must(errors.Join(done.Close(), streams[1].Close()))
}

func disagreeingTransfers(r *rank) {
	b := r.alloc(8)
	switch r.Rank() {
	case 0:
		r.wantText(devicewire.Send[int32](r.ctx, r.Group, r.stream, b, 1), "float32")
	case 1:
		r.wantText(devicewire.Recv[float32](r.ctx, r.Group, r.stream, b, 0), "int32")
	}
	r.want(r.Comm().Barrier(r.ctx), nil)
	r.want(devicewire.Bcast[byte](r.ctx, r.Group, r.stream, b, 0), devicewire.ErrFailed)
}

func (r *rank) wantText(err error, text string) {
	if err == nil || !strings.Contains(err.Error(), text) {
		r.must(fmt.Errorf("wanted an error that mentions %q, but it is: %v", text, fmt.Sprint(err)))
	}
}

func abort(r *rank) {
	b := r.alloc(poolBytes)
	r.must(devicewire.Bcast[byte](r.ctx, r.Group, r.stream, b, 0))
	r.must(r.Sync(r.ctx, r.stream))
	r.must(r.Comm().Barrier(r.ctx))
	if r.Rank() == 0 {
		r.Abort(errors.New("changed its mind"))
	}
	err := devicewire.Recv[byte](r.ctx, r.Group, r.stream, b, 0)
	r.want(err, devicewire.ErrFailed)
	r.wantText(err, "changed its mind")
	r.want(r.Sync(r.ctx, r.stream), devicewire.ErrFailed)
}

// abortAfterQueuing has rank 0 give up on a broadcast that may be under way. The
// others may fail or succeed, but must not succeed with the wrong bytes.
func abortAfterQueuing(r *rank) {
	const n = 16 * poolBytes
	b := r.alloc(n)
	r.must(r.stream.Fill(b, byte(1+r.Rank())))
	err := devicewire.Bcast[byte](r.ctx, r.Group, r.stream, b, 0)
	if r.Rank() == 0 {
		r.Abort(errors.New("changed its mind"))
	}
	if err != nil || r.Sync(r.ctx, r.stream) != nil {
		return
	}
	got := make([]byte, n)
	r.must(r.stream.Download(got, b))
	if right := bytes.Count(got, []byte{1}); right != n {
		r.must(fmt.Errorf("the wait succeeded, but only %d of %d bytes arrived", right, n))
	}
}

func cancellation(r *rank) {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	want := devicewire.ErrFailed
	if r.Rank() == 0 {
		want = context.Canceled
		go cancel()
	}
	// Every rank waits for one that is not sending. With two they would disagree instead.
	if r.Size() == 2 && r.Rank() == 1 {
		r.want(devicewire.Bcast[byte](ctx, r.Group, r.stream, r.alloc(8), 0), want)
		return
	}
	r.want(devicewire.Recv[byte](ctx, r.Group, r.stream, r.alloc(8), (r.Rank()+1)%r.Size()), want)
}
