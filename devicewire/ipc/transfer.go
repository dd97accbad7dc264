package ipc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

const (
	tagSpans = iota + 1
	tagMailbox
	tagRead
	tagKept

	maxSpans     = 1024 // in one round, for one peer
	mailboxAlign = 16
	// Processes take turns on a GPU, and a turn costs about as much as copying this
	// many bytes. A smaller transfer gains nothing from a further round.
	splitBytes = 64 << 20
)

// A span is memory for the receiver to read, at its address on the sender. An
// empty one announces a new mailbox, whose offer follows.
type span = device.Buffer

// Transfer goes in rounds. In round r a sender copies piece r into one half of
// its mailbox, while the receiver copies piece r-1 out of the other. Then the
// sender lists the spans that are ready, and the receiver says that it has read
// the previous ones. All peers share a round's waits for the device.
func (w *wire) Transfer(ctx context.Context, s device.Stream, sends, recvs []devicewire.Message) error {
	w.active = w.active[:0]
	for len(sends)+len(recvs) > 0 {
		rank, to, from := devicewire.NextPeer(&sends, &recvs)
		p := &w.peers[rank]
		p.rank, p.sends, p.recvs = rank, devicewire.Cursor{Messages: to}, devicewire.Cursor{Messages: from}
		p.inPlace, p.readPlace = false, false
		p.in, p.out = p.in[:0], p.out[:0]
		w.active = append(w.active, p)
		if err := w.growMailbox(p); err != nil {
			return err
		}
	}
	unfinished := func(p *peer) bool { return len(p.sends.Messages)+len(p.recvs.Messages)+len(p.out) > 0 }
	var err error
	// After a first round on s, the work before the transfer is done, and the
	// copies into mailboxes can have a stream of their own.
	packing := s
	for half := 0; err == nil && slices.ContainsFunc(w.active, unfinished); half ^= 1 {
		err = w.round(ctx, s, packing, half)
		packing = w.packing
	}
	if err == nil {
		err = w.confirm(ctx)
	}
	if err != nil {
		w.link.Revoke(err)
		// Close may come next, and must find nothing in use. These can only repeat err.
		_ = w.wait(ctx)
		_ = s.Sync(context.WithoutCancel(ctx))
		_ = w.packing.Sync(context.WithoutCancel(ctx))
	}
	return err
}

func (w *wire) round(ctx context.Context, s, packing device.Stream, half int) error {
	packed, pulled := false, false
	for _, p := range w.active {
		p.unread, p.pulled = len(p.out) > 0, len(p.in) > 0
		if err := p.pull(s); err != nil {
			return err
		}
		if err := w.pack(packing, p, half); err != nil {
			return err
		}
		packed, pulled = packed || len(p.out) > 0, pulled || p.pulled
	}
	if packed {
		if err := packing.Sync(ctx); err != nil {
			return err
		}
	}
	for _, p := range w.active {
		if len(p.out) > 0 {
			w.requests = append(w.requests, collective.Isend(w.link, p.out, p.rank, tagSpans))
		}
		if p.offer != nil {
			w.requests = append(w.requests, collective.Isend(w.link, p.offer, p.rank, tagMailbox))
			p.offer = nil
		}
	}
	if pulled {
		if err := s.Sync(ctx); err != nil {
			return err
		}
	}
	for _, p := range w.active {
		w.signal(p, p.pulled, p.unread, tagRead)
	}
	for _, p := range w.active {
		if err := w.receiveSpans(ctx, p); err != nil {
			return err
		}
	}
	err := w.wait(ctx)
	for _, p := range w.active {
		if err == nil && p.unread {
			err = w.free(&p.retired)
		}
	}
	return err
}

// confirm tells each rank that read memory in place that its owner kept it
// unchanged. An owner that had failed might have reused it during the copy.
func (w *wire) confirm(ctx context.Context) error {
	for _, p := range w.active {
		w.signal(p, p.inPlace, p.readPlace, tagKept)
	}
	return w.wait(ctx)
}

func (w *wire) signal(p *peer, send, receive bool, tag int) {
	if send {
		w.requests = append(w.requests, collective.Isend[byte](w.link, nil, p.rank, tag))
	}
	if receive {
		w.requests = append(w.requests, collective.Irecv[byte](w.link, nil, p.rank, tag))
	}
}

func (w *wire) wait(ctx context.Context) error {
	err := collective.WaitAll(ctx, w.requests)
	w.requests = w.requests[:0]
	return err
}

func (w *wire) isRegistered(b device.Buffer) bool {
	return slices.ContainsFunc(w.registered, func(r device.Buffer) bool { return r.Contains(b) })
}

// pack lists the spans of this round for p, and fills one half of its mailbox.
func (w *wire) pack(s device.Stream, p *peer, half int) error {
	size := p.mailbox.Len / 2 &^ (mailboxAlign - 1)
	room := p.mailbox.Slice(half*size, size)
	p.out = p.out[:0]
	if p.offer != nil {
		p.out = append(p.out, span{})
	}
	for used := 0; len(p.sends.Messages) > 0 && len(p.out) < maxSpans; {
		if next := p.sends.Peek(); w.isRegistered(p.sends.Messages[0].Buffer) {
			p.out, p.inPlace = append(p.out, p.sends.Next(next.Len)), true
			continue
		}
		if used >= room.Len {
			break
		}
		from := p.sends.Next(room.Len - used)
		to := room.Slice(used, from.Len)
		if err := s.Copy(to, from); err != nil {
			return err
		}
		p.out, used = append(p.out, to), alignUp(used+from.Len)
	}
	return nil
}

func alignUp(n int) int { return (n + mailboxAlign - 1) &^ (mailboxAlign - 1) }

// growMailbox tries to fit a transfer's sends. A full device only means a
// smaller mailbox and more rounds.
func (w *wire) growMailbox(p *peer) error {
	need := 0
	for _, m := range p.sends.Messages[:min(maxSpans, len(p.sends.Messages))] {
		if !w.isRegistered(m.Buffer) {
			need += alignUp(m.Buffer.Len)
		}
	}
	if need < splitBytes {
		need *= 2 // so that one half takes it all
	}
	need = 2 * alignUp(need/2)
	if need <= p.mailbox.Len {
		return nil
	}
	for size := min(w.limit, max(need, 2*p.mailbox.Len)); size > p.mailbox.Len; size /= 2 {
		mailbox, offer, err := w.newMailbox(size)
		if err == nil {
			p.retired, p.mailbox, p.offer = p.mailbox, mailbox, offer
		}
		if !errors.Is(err, device.ErrOutOfMemory) {
			return err
		}
	}
	return nil
}

// receiveSpans learns what p has ready for the next round.
func (w *wire) receiveSpans(ctx context.Context, p *peer) error {
	p.in = p.in[:0]
	if len(p.recvs.Messages) == 0 {
		return nil
	}
	p.in = slices.Grow(p.in, maxSpans)
	status, err := collective.Recv(ctx, w.link, p.in[:maxSpans], p.rank, tagSpans)
	if err != nil {
		return err
	}
	p.in = p.in[:status.Count]
	if p.in[0].Len > 0 {
		return nil
	}
	offer, _, err := collective.RecvSlice[byte](ctx, w.link, p.rank, tagMailbox)
	if err := cmp.Or(err, w.unmap(&p.inbox)); err != nil {
		return err
	}
	p.inbox, err = w.mapOffer(offer)
	return err
}

// pull queues the copies of the spans that p listed in the last round.
func (p *peer) pull(s device.Stream) error {
	for _, remote := range p.in {
		if remote.Len == 0 {
			continue
		}
		if err := p.read(s, remote); err != nil {
			return err
		}
	}
	return nil
}

func (p *peer) read(s device.Stream, remote span) error {
	m := p.inbox
	if i := slices.IndexFunc(p.mapped, func(m mapping) bool { return m.remote.Contains(remote) }); i >= 0 {
		m, p.readPlace = p.mapped[i], true
	}
	if !m.remote.Contains(remote) || remote.Len > p.recvs.Peek().Len {
		return fmt.Errorf("rank %d offered %v, which is not shared or was not expected", p.rank, remote)
	}
	return s.Copy(p.recvs.Next(remote.Len), m.local.Slice(int(remote.Ptr-m.remote.Ptr), remote.Len))
}
