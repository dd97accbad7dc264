package devicewire

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
)

const (
	defaultPieceBytes = 1 << 20
	maxPieceBytes     = 1 << 30
	stagedTag         = 1
	// stagedDepth slots each way let one piece be copied from the device, one
	// cross the link and one be copied to the device, all at once.
	stagedDepth = 3
)

// Staged is the driver of a wire that works on every device and between any
// ranks. It pipelines pieces through pinned memory and the communicator, and
// packs small messages into one piece.
type Staged struct {
	// PieceBytes is the size of a piece, the same on all ranks. The wire pins
	// six of them. Zero means 1 MiB.
	PieceBytes int
}

// Name implements [Driver].
func (Staged) Name() string { return "staged" }

func (d Staged) piece() int { return cmp.Or(d.PieceBytes, defaultPieceBytes) }

// Probe implements [Driver].
func (d Staged) Probe(Site) (Offer, error) {
	if d.PieceBytes < 0 || d.PieceBytes > maxPieceBytes {
		return Offer{}, fmt.Errorf("PieceBytes is %d, outside the limit of 0 to %d", d.PieceBytes, maxPieceBytes)
	}
	return Offer{Reason: "pinned host memory reaches every rank", Version: fmt.Sprintf("1 with %d-byte pieces", d.piece())}, nil
}

// Open implements [Driver].
func (d Staged) Open(ctx context.Context, site Site) (Wire, error) {
	w := &stagedWire{link: site.Link, device: site.Device}
	if site.Link.Size() == 1 {
		return w, nil
	}
	var err error
	w.pinned, err = w.device.AllocPinned(len(w.slots) * d.piece())
	if err != nil {
		return nil, err
	}
	for i := range w.slots {
		w.slots[i].memory = w.pinned[i*d.piece():][:d.piece()]
		w.slots[i].copied, err = w.device.NewEvent(device.Plain)
		if err != nil {
			return nil, errors.Join(err, w.Close(ctx))
		}
	}
	return w, nil
}

type stagedWire struct {
	link   *collective.Comm
	device device.Device
	pinned []byte
	slots  [2 * stagedDepth]slot // outgoing, then incoming
}

// A slot holds one piece.
type slot struct {
	memory  []byte
	size    int
	peer    int
	copied  device.Event // the latest copy from or to the device
	request collective.Request
	posted  bool
}

func (w *stagedWire) outgoing(piece int) *slot { return &w.slots[piece%stagedDepth] }
func (w *stagedWire) incoming(piece int) *slot { return &w.slots[stagedDepth+piece%stagedDepth] }

// Transfer goes in rounds, sending to the rank d above and receiving from the
// rank d below. Each round waits only for peers' same or earlier rounds.
func (w *stagedWire) Transfer(ctx context.Context, s device.Stream, sends, recvs []Message) error {
	rank, size := w.link.Rank(), w.link.Size()
	var err error
	for d := 1; d < size && err == nil; d++ {
		err = w.round(ctx, s, withPeer(sends, (rank+d)%size), withPeer(recvs, (rank+size-d)%size))
	}
	if err != nil {
		w.link.Revoke(err)
	}
	for i := range w.slots {
		err = cmp.Or(err, w.slots[i].finish(ctx))
	}
	return err
}

func (w *stagedWire) round(ctx context.Context, s device.Stream, sends, recvs []Message) error {
	piece := len(w.slots[0].memory)
	toSend, toReceive := totalBytes(sends), totalBytes(recvs)
	sendPieces, recvPieces := (toSend+piece-1)/piece, (toReceive+piece-1)/piece
	from, into := Cursor{Messages: sends}, Cursor{Messages: recvs}

	// In turn i piece i leaves the device, and piece i-1 crosses. From this host it lands in
	// the same turn, and from another in the next.
	lag := 1
	if len(recvs) > 0 && w.isRemote(recvs[0].Peer) {
		lag = 2
	}
	for i := range max(sendPieces+1, recvPieces+lag) {
		if i < sendPieces {
			if err := w.outgoing(i).download(ctx, s, &from, min(piece, toSend-i*piece)); err != nil {
				return err
			}
		}
		var out, in *slot
		if k := i - 1; k >= 0 && k < sendPieces {
			out = w.outgoing(k)
			out.peer = sends[0].Peer
			if err := out.claim(ctx, w.device, device.Read); err != nil {
				return err
			}
		}
		if k := i - 1; k >= 0 && k < recvPieces {
			in = w.incoming(k)
			in.peer, in.size = recvs[0].Peer, min(piece, toReceive-k*piece)
			if err := in.claim(ctx, w.device, device.Write); err != nil {
				return err
			}
		}
		if err := w.cross(ctx, out, in); err != nil {
			return err
		}
		if k := i - lag; k >= 0 && k < recvPieces {
			if err := w.incoming(k).upload(ctx, s, &into); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *stagedWire) isRemote(peer int) bool { return w.link.Host(peer) != w.link.Host(w.link.Rank()) }

// cross sends one slot and receives into another; either may be nil. Between hosts it
// only starts them, which hides the network's latency. Within a host it finishes them:
// the ranks' own cores make that copy, and a request that stayed open during a wait for
// the device would move it to a background thread, at the cost of many wake-ups.
func (w *stagedWire) cross(ctx context.Context, out, in *slot) (err error) {
	if out != nil && w.isRemote(out.peer) {
		out.request, out.posted = collective.Isend(w.link, out.piece(), out.peer, stagedTag), true
		out = nil
	}
	if in != nil && w.isRemote(in.peer) {
		in.request, in.posted = collective.Irecv(w.link, in.piece(), in.peer, stagedTag), true
		in = nil
	}
	switch {
	case out != nil && in != nil:
		_, err = collective.Sendrecv(ctx, w.link, in.piece(), in.peer, stagedTag, out.piece(), out.peer, stagedTag)
	case out != nil:
		err = collective.Send(ctx, w.link, out.piece(), out.peer, stagedTag)
	case in != nil:
		_, err = collective.Recv(ctx, w.link, in.piece(), in.peer, stagedTag)
	}
	return err
}

func totalBytes(messages []Message) (n int) {
	for _, m := range messages {
		n += m.Buffer.Len
	}
	return n
}

func (p *slot) piece() []byte { return p.memory[:p.size] }

// finish waits until the communicator has let go of the slot.
func (p *slot) finish(ctx context.Context) error {
	if !p.posted {
		return nil
	}
	p.posted = false
	_, err := p.request.Wait(ctx)
	return err
}

// claim waits until the device has let go of the slot.
func (p *slot) claim(ctx context.Context, d device.Device, mode device.Mode) error {
	if err := p.copied.Sync(ctx); err != nil {
		return err
	}
	return d.Touch(p.memory, mode)
}

func (p *slot) download(ctx context.Context, s device.Stream, from *Cursor, size int) error {
	err := p.finish(ctx)
	for p.size = 0; p.size < size && err == nil; {
		b := from.Next(size - p.size)
		err = s.Download(p.memory[p.size:][:b.Len], b)
		p.size += b.Len
	}
	return cmp.Or(err, s.Record(p.copied))
}

func (p *slot) upload(ctx context.Context, s device.Stream, into *Cursor) error {
	err := p.finish(ctx)
	for done := 0; done < p.size && err == nil; {
		b := into.Next(p.size - done)
		err = s.Upload(b, p.memory[done:][:b.Len])
		done += b.Len
	}
	return cmp.Or(err, s.Record(p.copied))
}

func (w *stagedWire) Err() error { return nil }

func (w *stagedWire) Close(ctx context.Context) error {
	var errs []error
	for _, p := range w.slots {
		if p.copied != nil {
			errs = append(errs, p.copied.Sync(context.WithoutCancel(ctx)), p.copied.Close())
		}
	}
	if w.pinned != nil {
		errs = append(errs, w.device.FreePinned(w.pinned))
	}
	return errors.Join(errs...)
}
