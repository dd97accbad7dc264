// Package nccl is the wire between different GPUs. It loads NVIDIA's NCCL, 2.17
// or later, at run time, so building needs neither it nor a C compiler.
//
// Give [Driver] to [devicewire.Open]. The communicator's id travels over the
// job's control plane. NCCL opens its own connections, and reads its usual
// NCCL_* variables.
//
// NCCL's kernels wait for their peers for ever. So each wire has a goroutine
// that aborts its communicator, and thereby frees its streams, when a rank
// dies, the group is aborted or NCCL reports an error. It first makes sure that
// the live ranks know, because their kernels may then end as if all were well. If even the abort
// hangs, the process cannot use the GPU again, and by default it exits.
package nccl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

const (
	// minFreeBytes is well under what a communicator takes. It turns the
	// hopeless case into a clear vote, before any rank enters NCCL.
	minFreeBytes        = 32 << 20
	defaultAbortTimeout = 30 * time.Second
	exitStuck           = 70
)

// Driver opens the wire. Its zero value is ready to use.
//
// NCCL refuses ranks that share a GPU, and so does the driver, unless
// NCCL_HOSTID or NCCL_MULTI_RANK_GPU_ENABLE is set to get around that.
type Driver struct {
	// Library is the file to load. Empty means libnccl.so.2 on the loader's path.
	Library string
	// AbortTimeout bounds the abort of a communicator. Zero means 30 seconds.
	AbortTimeout time.Duration
	// OnStuck is called when an abort outlasts AbortTimeout. Nil prints the
	// error and exits with status 70.
	OnStuck func(error)
}

// Name implements [devicewire.Driver].
func (Driver) Name() string { return "nccl" }

// Probe implements [devicewire.Driver].
func (d Driver) Probe(site devicewire.Site) (devicewire.Offer, error) {
	if kind := site.Device.Info().Kind; kind != device.CUDA {
		return devicewire.Offer{}, fmt.Errorf("NCCL needs a GPU, not a %s device", kind)
	}
	reason := "every rank has a GPU of its own"
	if err := sharedGPU(site.Members); err != nil {
		if os.Getenv("NCCL_HOSTID") == "" && os.Getenv("NCCL_MULTI_RANK_GPU_ENABLE") != "1" {
			return devicewire.Offer{}, err
		}
		reason = "the environment lets ranks share a GPU"
	}
	g := gpuOf(site.Device.Info().UUID)
	g.mu.Lock()
	err := g.admits(site.Concurrent)
	g.mu.Unlock()
	if err != nil {
		return devicewire.Offer{}, err
	}
	free, err := site.Device.Available()
	if err != nil {
		return devicewire.Offer{}, err
	}
	if free < minFreeBytes {
		return devicewire.Offer{}, fmt.Errorf("only %d bytes of device memory are free, and NCCL needs over %d", free, minFreeBytes)
	}
	l, err := load(cmp.Or(d.Library, defaultLibrary))
	if err != nil {
		return devicewire.Offer{}, err
	}
	version := "NCCL " + versionText(l.version)
	return devicewire.Offer{Reason: reason + ", and " + version, Version: version}, nil
}

func sharedGPU(members []devicewire.Member) error {
	owners := map[string]int{}
	for rank, m := range members {
		if other, shared := owners[m.UUID]; shared {
			return fmt.Errorf("ranks %d and %d share GPU %s, which NCCL refuses", other, rank, m.UUID)
		}
		owners[m.UUID] = rank
	}
	return nil
}

// Open implements [devicewire.Driver].
func (d Driver) Open(ctx context.Context, site devicewire.Site) (devicewire.Wire, error) {
	l, err := load(cmp.Or(d.Library, defaultLibrary))
	if err != nil {
		return nil, err
	}
	id, err := shareID(ctx, site, l)
	if err != nil {
		return nil, err
	}
	acks, err := site.Link.DupTolerant(ctx)
	if err != nil {
		return nil, err
	}
	c, err := newCommunicator(ctx, d, site, acks, l, id)
	if err != nil {
		return nil, err
	}
	w := newWire(c, site, id)
	if err := w.open(ctx); err != nil {
		w.stop(err)
		return nil, errors.Join(err, w.Close(context.WithoutCancel(ctx)))
	}
	return w, nil
}

// shareID has rank 0 make the id, because its maker must be a member.
func shareID(ctx context.Context, site devicewire.Site, l *library) (id uniqueID, err error) {
	own := []byte{0}
	if site.Link.Rank() == 0 {
		c := caller{library: l}
		err = site.Device.Do(func() error { return c.call(getUniqueID, uintptr(unsafe.Pointer(&id))) })
		if err == nil {
			own = id.bytes[:]
		}
	}
	values, unmet := site.Link.Meet(ctx, own)
	if err := cmp.Or(err, unmet, site.Link.Err()); err != nil {
		return id, err
	}
	for rank, v := range values {
		if v == nil {
			return id, fmt.Errorf("rank %d on %s has died", rank, site.Members[rank].Host)
		}
	}
	if len(values[0]) != len(id.bytes) {
		return id, errors.New("rank 0 could not make an id")
	}
	copy(id.bytes[:], values[0])
	return id, nil
}

func (d Driver) stuck(err error) {
	if d.OnStuck != nil {
		d.OnStuck(err)
		return
	}
	fmt.Fprintln(os.Stderr, "rankwire:", err)
	os.Exit(exitStuck)
}
