package kv

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// DefaultStagingBytes is the default of [Config.StagingBytes].
const DefaultStagingBytes = 256 << 20

const (
	defaultConnectTimeout = 10 * time.Second
	maxNameBytes          = 256
)

// A Path is the routes that carry a request from one set of prefill ranks to
// one set of decode ranks. From and To are ranks of the engine's communicator.
type Path []kvplan.Route

// Config describes one rank's cache and the ranks that it works with. Most
// programs set Name, Shape and the memory, and for other jobs Network and Secret.
type Config struct {
	// Name is the name of this rank's group: the ranks of the communicator that
	// give the same one, and hold one model's cache between them. It has 1 to 256
	// bytes of UTF-8 and no @. A rank with no name takes part in nothing.
	Name string
	// Shape is the layout of the group's cache. The group's ranks are its TP ranks
	// in order. In a pipeline each rank gives its stage's shape, and a stage's
	// ranks are consecutive. FirstRank is ignored.
	Shape kvplan.Shape

	// Memory holds the cache's buffers, if it is in host memory. A Shape has one
	// buffer, of [kvplan.Shape.Bytes].
	Memory [][]byte
	// Device and Buffers hold them otherwise.
	Device  device.Device
	Buffers []device.Buffer
	// Wire chooses the wire between two devices; see package wires. Bytes to or
	// from host memory use no wire.
	Wire devicewire.Config

	// Network says how to reach the groups of other jobs. Its NATS is the server at
	// which they meet, and Secret, or the text of SecretFile, is what they all hold.
	// Without NATS, the engine works with the groups of its own communicator only.
	//
	// Transport, Plaintext, Ports and HeartbeatTimeout apply to the links between
	// jobs. JoinTimeout, here 10 seconds by default, is how long a request waits
	// for its peer to answer. Nothing is read from the environment.
	Network            rankwire.Options
	Secret, SecretFile string

	// StagingBytes is the most memory that this rank uses for packed bytes,
	// however many requests and peers it has. Zero means DefaultStagingBytes.
	StagingBytes int

	// Contract, if it has any group, replaces the contract that Shape gives.
	Contract kvplan.Contract
	// Routes, if not nil, replaces the routes that two groups' shapes give. Ranks
	// count from 0 in each group. All ranks of both groups must compute the same.
	Routes func(from, to Group) ([]kvplan.Route, error)
	// Paths takes the place of Name and Shape in a job that fixes its routes when
	// it opens the engine. It is the same on all ranks, and each request gives a
	// position in it. Every rank on a route needs a Contract.
	Paths []Path
}

func (cfg *Config) hasShape() bool { return cfg.Shape != kvplan.Shape{} }

// check finds the mistakes that need no other rank's Config, and fills in defaults.
func (cfg *Config) check() error {
	cfg.StagingBytes = cmp.Or(cfg.StagingBytes, DefaultStagingBytes)
	cfg.Memory, cfg.Buffers = slices.Clone(cfg.Memory), slices.Clone(cfg.Buffers)
	switch {
	case cfg.Name != "" && len(cfg.Paths) > 0:
		return argumentf("an engine has either a Name or Paths")
	case cfg.Name == "" && (cfg.hasShape() || cfg.Routes != nil || cfg.Network.NATS != ""):
		return argumentf("Shape, Routes and Network need a Name")
	case len(cfg.Name) > maxNameBytes || strings.Contains(cfg.Name, "@") || !utf8.ValidString(cfg.Name):
		return argumentf("the name %.40q must have at most %d bytes of UTF-8, and no @", cfg.Name, maxNameBytes)
	case cfg.Name != "" && !cfg.hasShape() && (cfg.Routes == nil || len(cfg.Contract.Groups) == 0):
		return argumentf("a group needs a Shape, or a Contract and Routes")
	case cfg.Secret != "" && cfg.SecretFile != "", (cfg.Network.NATS == "") != (cfg.Secret+cfg.SecretFile == ""):
		return argumentf("to meet other jobs, give Network.NATS and one of Secret and SecretFile")
	case cfg.Wire.DeviceErr != nil:
		return cfg.Wire.DeviceErr
	case cfg.Device == nil && len(cfg.Buffers) > 0, cfg.Device != nil && len(cfg.Memory) > 0:
		return argumentf("a cache is either Memory, or Device and Buffers")
	case cfg.Device == nil && !allowsHostMemory(cfg.Wire):
		return argumentf("the wire %s is chosen, but there is no Device", cfg.Wire.Drivers[0].Name())
	}
	if cfg.hasShape() {
		cfg.Shape.FirstRank = 0
		if err := cfg.Shape.Check(); err != nil {
			return err
		}
	}
	if cfg.SecretFile != "" {
		secret, err := jobenv.ReadSecret(cfg.SecretFile)
		if err != nil {
			return err
		}
		cfg.Secret = secret
	}
	// A link outlives its peer long enough to release what the two share, and an
	// idle link is no stall.
	cfg.Network.OnFailure, cfg.Network.StallWarning, cfg.Network.StallTimeout = "continue", -1, -1
	cfg.Network.JoinTimeout = cmp.Or(cfg.Network.JoinTimeout, defaultConnectTimeout)
	cfg.Wire.Concurrent = true
	return jobenv.Normalize(&cfg.Network)
}

// allowsHostMemory reports whether the user lets bytes pass through host memory,
// as the wire "auto" does.
func allowsHostMemory(wire devicewire.Config) bool {
	staged := func(d devicewire.Driver) bool { return d.Name() == devicewire.Staged{}.Name() }
	return len(wire.Drivers) == 0 || slices.ContainsFunc(wire.Drivers, staged)
}

// checkBuffers reports whether the memory fits the contract.
func (cfg *Config) checkBuffers() error {
	buffers := slices.Clone(cfg.Buffers)
	for _, m := range cfg.Memory {
		buffers = append(buffers, device.Buffer{Ptr: device.Ptr(uintptr(unsafe.Pointer(unsafe.SliceData(m)))), Len: len(m)})
	}
	if len(buffers) != len(cfg.Contract.Buffers) {
		return fmt.Errorf("%w: the layout has %d buffers, and %d are given", kvplan.ErrAddress, len(cfg.Contract.Buffers), len(buffers))
	}
	for i, size := range cfg.Contract.Buffers {
		if size < 0 || buffers[i].Len < size {
			return fmt.Errorf("%w: buffer %d has %d bytes, and the layout needs %d", kvplan.ErrAddress, i, buffers[i].Len, size)
		}
		buffers[i].Len = size
		if k := slices.IndexFunc(buffers[:i], buffers[i].Overlaps); k >= 0 {
			return fmt.Errorf("%w: buffers %d and %d share memory; describe it as one buffer", kvplan.ErrOverlap, k, i)
		}
	}
	return cfg.Contract.Check()
}

// cloneContract returns a copy that the caller's later changes do not reach.
func cloneContract(c kvplan.Contract) kvplan.Contract {
	c.Buffers, c.Groups = slices.Clone(c.Buffers), slices.Clone(c.Groups)
	for i := range c.Groups {
		c.Groups[i].Fields = slices.Clone(c.Groups[i].Fields)
	}
	return c
}
