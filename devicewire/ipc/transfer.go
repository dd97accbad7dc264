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
)

// A span is memory for the receiver to read, at its address on the sender. An
// empty one announces a new mailbox, whose offer follows.
type span = device.Buffer

// Transfer goes in rounds. In each, senders list spans that are ready, and
// receivers copy them and answer. A round costs two waits for the device,
// however many peers there are.
func (w *wire) Transfer(ctx context.Context, s device.Stream, sends, recvs []devicewire.Message) error {
	w.active = w.active[:0]
	for len(sends)+len(recvs) > 0 {
		rank, to, from := devicewire.NextPeer(&sends, &recvs)
		p := &w.peers[rank]
		p.rank, p.sends, p.recvs = rank, devicewire.Cursor{Messages: to}, devicewire.Cursor{Messages: from}
		p.inPlace, p.readPlace = false, false
		w.active = append(w.active, p)
		if err := w.growMailbox(p); err != nil {
			return err
		}
	}
	unfinished := func(p *peer) bool { return len(p.sends.Messages)+len(p.recvs.Messages) > 0 }
	var err error
	for err == nil && slices.ContainsFunc(w.active, unfinished) {
		err = w.round(ctx, s)
	}
	if err == nil {
		err = w.confirm(ctx)
	}
	if err != nil {
		w.link.Revoke(err)
		// Close may come next, and must find nothing in use. These can only repeat err.
		_, _ = w.wait(ctx), s.Sync(context.WithoutCancel(ctx))
	}
	return err
}

func (w *wire) round(ctx context.Context, s device.Stream) error {
	sending, receiving := false, false
	for _, p := range w.active {
		p.sending, p.receiving = len(p.sends.Messages) > 0, len(p.recvs.Messages) > 0
		sending, receiving = sending || p.sending, receiving || p.receiving
		if err := w.pack(s, p); err != nil {
			return err
		}
	}
	if sending {
		if err := s.Sync(ctx); err != nil {
			return err
		}
	}
	for _, p := range w.active {
		if p.sending {
			w.requests = append(w.requests, collective.Isend(w.link, p.out, p.rank, tagSpans))
			if p.offer != nil {
				w.requests = append(w.requests, collective.Isend(w.link, p.offer, p.rank, tagMailbox))
				p.offer = nil
			}
		}
	}
	for _, p := range w.active {
		if err := w.pull(ctx, s, p); err != nil {
			return err
		}
	}
	if receiving {
		if err := s.Sync(ctx); err != nil {
			return err
		}
	}
	for _, p := range w.active {
		w.signal(p, p.receiving, p.sending, tagRead)
	}
	err := w.wait(ctx)
	for _, p := range w.active {
		if err == nil {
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

// pack lists the spans of this round for p, and fills its mailbox.
func (w *wire) pack(s device.Stream, p *peer) error {
	if p.out = p.out[:0]; p.offer != nil {
		p.out = append(p.out, span{})
	}
	for used := 0; len(p.sends.Messages) > 0 && len(p.out) < maxSpans; {
		if next := p.sends.Peek(); w.isRegistered(p.sends.Messages[0].Buffer) {
			p.out, p.inPlace = append(p.out, p.sends.Next(next.Len)), true
			continue
		}
		if used >= p.mailbox.Len {
			break
		}
		from := p.sends.Next(p.mailbox.Len - used)
		to := p.mailbox.Slice(used, from.Len)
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

// pull queues the copies of the spans that p lists in this round.
func (w *wire) pull(ctx context.Context, s device.Stream, p *peer) error {
	if !p.receiving {
		return nil
	}
	p.in = slices.Grow(p.in[:0], maxSpans)[:maxSpans]
	status, err := collective.Recv(ctx, w.link, p.in, p.rank, tagSpans)
	if err != nil {
		return err
	}
	for _, remote := range p.in[:status.Count] {
		if remote.Len == 0 {
			err = w.replaceInbox(ctx, p)
		} else {
			err = p.read(s, remote)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *wire) replaceInbox(ctx context.Context, p *peer) error {
	offer, _, err := collective.RecvSlice[byte](ctx, w.link, p.rank, tagMailbox)
	if err = cmp.Or(err, w.unmap(&p.inbox)); err == nil {
		p.inbox, err = w.mapOffer(offer)
	}
	return err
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
