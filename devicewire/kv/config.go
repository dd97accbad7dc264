package kv

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// DefaultStagingBytes is the default of [Config.StagingBytes].
const DefaultStagingBytes = 256 << 20

// A Path is the routes that carry a request from one set of prefill ranks to
// one set of decode ranks. From and To are ranks of the engine's communicator.
type Path []kvplan.Route

// Config describes one rank's cache and the ranks that it works with.
type Config struct {
	// Paths is the same on all ranks. A job with one prefill group and one decode
	// group has one path; with more, it has one for each pair of groups. No rank
	// may both send and receive.
	Paths []Path

	// Contract is the layout of this rank's cache. A rank on no route needs none.
	Contract kvplan.Contract
	// Memory holds the contract's buffers, if the cache is in host memory.
	Memory [][]byte
	// Device and Buffers hold them otherwise. Both ends of a route must have the
	// same kind of memory.
	Device  device.Device
	Buffers []device.Buffer
	// Wire chooses the wire between devices; see package wires.
	Wire devicewire.Config

	// StagingBytes is the most memory that this rank uses for packed bytes,
	// however many requests are open. It is divided among the rank's peers. Zero
	// means DefaultStagingBytes, of which host memory needs 4 MiB for each peer.
	StagingBytes int
}

// A card is what the other ranks learn of a rank's Config.
type card struct {
	Paths    []byte          `msgpack:"paths"` // a digest
	Contract kvplan.Contract `msgpack:"contract"`
	OnDevice bool            `msgpack:"on_device"`
	Staging  int             `msgpack:"staging"`
}

func (cfg *Config) card() (card, error) {
	text, err := json.Marshal(cfg.Paths)
	digest := sha256.Sum256(text)
	return card{digest[:], cfg.Contract, cfg.Device != nil, cmp.Or(cfg.StagingBytes, DefaultStagingBytes)}, cmp.Or(err, cfg.check())
}

func (cfg *Config) check() error {
	switch {
	case len(cfg.Paths) == 0:
		return argumentf("there are no paths")
	case cfg.Wire.DeviceErr != nil:
		return cfg.Wire.DeviceErr
	case cfg.Device == nil && len(cfg.Buffers) > 0, cfg.Device != nil && len(cfg.Memory) > 0:
		return argumentf("a cache is either Memory, or Device and Buffers")
	case cfg.Device == nil && len(cfg.Wire.Drivers) > 0:
		return argumentf("a wire is chosen, but there is no Device")
	}
	buffers := slices.Clone(cfg.Buffers)
	for _, m := range cfg.Memory {
		buffers = append(buffers, device.Buffer{Ptr: device.Ptr(uintptr(unsafe.Pointer(unsafe.SliceData(m)))), Len: len(m)})
	}
	if len(buffers) != len(cfg.Contract.Buffers) {
		return fmt.Errorf("%w: the contract has %d buffers, and %d are given", kvplan.ErrAddress, len(cfg.Contract.Buffers), len(buffers))
	}
	for i, size := range cfg.Contract.Buffers {
		if size < 0 || buffers[i].Len < size {
			return fmt.Errorf("%w: buffer %d has %d bytes, and the contract needs %d", kvplan.ErrAddress, i, buffers[i].Len, size)
		}
		buffers[i].Len = size
		if k := slices.IndexFunc(buffers[:i], buffers[i].Overlaps); k >= 0 {
			return fmt.Errorf("%w: buffers %d and %d share memory; describe it as one buffer", kvplan.ErrOverlap, k, i)
		}
	}
	return cfg.Contract.Check()
}
