// Package ipc is the wire for ranks that share one GPU, which NCCL refuses.
// Receivers copy from their peers' device memory, so bytes never cross the host.
//
// It works with any device memory, an arena's included. A peer must unmap memory
// before its owner frees or moves it, so only buffers given to
// [devicewire.Group.Register] are read in place. Others first go into a mailbox
// on the device, which costs one more copy. For a large transfer the two copies
// overlap: the sender fills one half of the mailbox while the receiver empties the other.
//
// Processes that share a GPU take turns on it, so the wire makes few large
// copies and waits on the host, never in a kernel.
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
	firstMailboxBytes = 64 << 10
	maxMailboxBytes   = 256 << 20
	// Unless told otherwise, a rank's mailboxes take this fraction of the device.
	mailboxShare = 128
)

// Driver opens the wire. It needs all ranks on one device: as processes on a
// GPU, or in one process on the host device.
type Driver struct {
	// MailboxBytes caps the mailbox for each peer, which grows as transfers
	// need. Zero means 256 MiB, or less to keep all within 1/128 of the device.
	MailboxBytes int
}

// Name implements [devicewire.Driver].
func (Driver) Name() string { return "ipc" }

// Probe implements [devicewire.Driver].
func (d Driver) Probe(site devicewire.Site) (devicewire.Offer, error) {
	if d.MailboxBytes < 0 {
		return devicewire.Offer{}, fmt.Errorf("MailboxBytes is %d", d.MailboxBytes)
	}
	first := site.Members[0]
	for rank, m := range site.Members {
		if m.Kind != first.Kind || m.UUID != first.UUID {
			return devicewire.Offer{}, fmt.Errorf("ranks 0 and %d are on different devices", rank)
		}
	}
	return devicewire.Offer{Reason: fmt.Sprintf("all ranks share device %s", first.UUID), Version: "2"}, nil
}

// Open implements [devicewire.Driver]. It maps a mailbox from every peer, which
// proves that the ranks really can share memory.
func (d Driver) Open(ctx context.Context, site devicewire.Site) (devicewire.Wire, error) {
	w := &wire{link: site.Link, device: site.Device, limit: d.MailboxBytes, peers: make([]peer, site.Link.Size())}
	if w.limit == 0 {
		w.limit = site.Device.Info().Capacity / mailboxShare / max(1, len(w.peers)-1)
		w.limit = max(firstMailboxBytes, min(maxMailboxBytes, w.limit))
	}
	w.limit = max(w.limit, 2*mailboxAlign)
	var problem error
	w.packing, problem = w.device.NewStream()
	offers := make([][]byte, len(w.peers))
	for rank := range w.peers {
		if p := &w.peers[rank]; rank != w.link.Rank() && problem == nil {
			p.mailbox, offers[rank], problem = w.newMailbox(min(w.limit, firstMailboxBytes))
		}
	}
	offers, err := collective.AlltoallSlices(ctx, w.link, offers)
	for rank, offer := range offers {
		if len(offer) > 0 && problem == nil {
			w.peers[rank].inbox, problem = w.mapOffer(offer)
		}
	}
	// Every rank closes if any does, so that none frees what another still maps.
	ok, unsettled := w.link.Agree(ctx, problem == nil && err == nil)
	err = cmp.Or(problem, err, unsettled)
	if err == nil && !ok {
		err = fmt.Errorf("%w: another rank cannot share memory", collective.ErrRevoked)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close(ctx))
	}
	return w, nil
}

type wire struct {
	link       *collective.Comm
	device     device.Device
	packing    device.Stream // for copies into mailboxes
	limit      int
	registered []device.Buffer
	peers      []peer // by rank
	active     []*peer
	requests   []collective.Request
}

// A peer is this rank's state towards one other.
type peer struct {
	rank    int
	mailbox device.Buffer // this rank's, which the peer reads
	retired device.Buffer // the one before, until the peer has unmapped it
	inbox   mapping       // the peer's mailbox
	mapped  []mapping     // the peer's registered buffers

	sends, recvs       devicewire.Cursor
	unread             bool   // the peer is copying this rank's spans in this round
	pulled             bool   // this rank is copying the peer's
	inPlace, readPlace bool   // whether this transfer lends, or has read, registered memory
	offer              []byte // of a new mailbox, until it is sent
	out, in            []span
}

// A mapping is a peer's buffer as this rank reaches it.
type mapping struct{ remote, local device.Buffer }

// An offer is the address of a buffer on its owner, followed by its handle.
func (w *wire) offer(b device.Buffer) ([]byte, error) {
	handle, err := w.device.Export(b)
	if err != nil {
		return nil, err
	}
	return append(device.Bytes([]device.Buffer{b}), handle...), nil
}

func (w *wire) mapOffer(offer []byte) (m mapping, err error) {
	var remote [1]device.Buffer
	n := copy(device.Bytes(remote[:]), offer)
	m.local, err = w.device.Import(offer[n:])
	if err != nil {
		return mapping{}, err
	}
	m.remote = remote[0]
	return m, nil
}

func (w *wire) unmap(m *mapping) error {
	local := m.local
	*m = mapping{}
	if local.Len == 0 {
		return nil
	}
	return w.device.Unimport(local)
}

// footprint returns the size of a mailbox's allocation. CUDA packs small ones into
// shared granules, and a peer that opens one maps whatever else is in its granule.
func (w *wire) footprint(n int) int {
	if w.device.Info().Kind != device.CUDA {
		return n
	}
	return (n + device.Granule - 1) / device.Granule * device.Granule
}

func (w *wire) newMailbox(n int) (device.Buffer, []byte, error) {
	whole, err := w.device.Alloc(w.footprint(n))
	if err != nil {
		return device.Buffer{}, nil, err
	}
	b := whole.Slice(0, n)
	offer, err := w.offer(b)
	if err != nil {
		return device.Buffer{}, nil, errors.Join(err, w.free(&b))
	}
	return b, offer, nil
}

func (w *wire) free(b *device.Buffer) error {
	old := *b
	*b = device.Buffer{}
	if old.Len == 0 {
		return nil
	}
	return w.device.Free(device.Buffer{Ptr: old.Ptr, Len: w.footprint(old.Len)})
}

// Register implements [devicewire.Registrar].
func (w *wire) Register(ctx context.Context, b device.Buffer) (err error) {
	var own []byte
	if b.Len > 0 {
		own, err = w.offer(b)
		if err != nil {
			return err
		}
		w.registered = append(w.registered, b)
	}
	offers, err := collective.AllgatherSlices(ctx, w.link, own)
	if err != nil {
		return err
	}
	for rank, offer := range offers {
		if rank != w.link.Rank() && len(offer) > 0 {
			m, err := w.mapOffer(offer)
			if err != nil {
				return err
			}
			w.peers[rank].mapped = append(w.peers[rank].mapped, m)
		}
	}
	return w.link.Barrier(ctx)
}

// Deregister implements [devicewire.Registrar].
func (w *wire) Deregister(ctx context.Context, b device.Buffer) error {
	w.registered = slices.DeleteFunc(w.registered, func(r device.Buffer) bool { return r == b })
	leaving := make([]device.Buffer, len(w.peers))
	if err := collective.Allgather(ctx, w.link, leaving, []device.Buffer{b}); err != nil {
		return err
	}
	for rank, remote := range leaving {
		p := &w.peers[rank]
		if i := slices.IndexFunc(p.mapped, func(m mapping) bool { return m.remote == remote }); i >= 0 {
			if err := w.unmap(&p.mapped[i]); err != nil {
				return err
			}
			p.mapped = slices.Delete(p.mapped, i, i+1)
		}
	}
	return w.link.Barrier(ctx)
}

func (w *wire) Err() error { return nil }

func (w *wire) peersAreDead() bool {
	dead := w.link.Failed()
	return len(dead) == len(w.peers)-1 && !slices.Contains(dead, w.link.Rank())
}

// Close unmaps, meets the live ranks, and only then frees.
func (w *wire) Close(ctx context.Context) error {
	var errs []error
	if w.packing != nil {
		errs = append(errs, w.packing.Close())
	}
	for rank := range w.peers {
		p := &w.peers[rank]
		errs = append(errs, w.unmap(&p.inbox))
		for i := range p.mapped {
			errs = append(errs, w.unmap(&p.mapped[i]))
		}
	}
	// A meeting between two jobs can fail with the peer, which then maps nothing either.
	if _, err := w.link.Meet(ctx, []byte{1}); err != nil && !w.peersAreDead() {
		return errors.Join(append(errs, err)...)
	}
	for rank := range w.peers {
		errs = append(errs, w.free(&w.peers[rank].mailbox), w.free(&w.peers[rank].retired))
	}
	return errors.Join(errs...)
}
