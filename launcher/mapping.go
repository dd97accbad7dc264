package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/launcher/internal/binding"
)

// A mapping is what MapBy, BindTo and CPUsPerRank ask for together.
type mapping struct {
	byNode  bool // deal the ranks to the hosts in turn
	perHost int
	policy  binding.Policy
}

func newMapping(cfg *Config) (m mapping, err error) {
	m.policy = binding.Policy{BindTo: level(cfg.BindTo), PerRank: cfg.CPUsPerRank}
	if err := m.parseMapBy(cfg.MapBy); err != nil {
		return m, fmt.Errorf("map-by %q: %w", cfg.MapBy, err)
	}
	p := &m.policy
	if p.PerRank > 0 {
		p.BindTo = cmp.Or(p.BindTo, "core")
	}
	p.BindTo = cmp.Or(p.BindTo, p.Spread, "none") // without binding, a place within a host means nothing
	switch {
	case p.BindTo != "none" && !slices.Contains(binding.Levels, p.BindTo):
		return m, fmt.Errorf("bind-to %q: want none, %s", cfg.BindTo, strings.Join(binding.Levels, ", "))
	case p.PerRank < 0:
		return m, fmt.Errorf("cpus-per-rank %d: want 1 or more", p.PerRank)
	case p.PerRank > 0 && p.BindTo != "core" && p.BindTo != "hwthread":
		return m, fmt.Errorf("%d CPUs for each rank need bind-to core or hwthread, not %s", p.PerRank, p.BindTo)
	case p.BindTo == "none":
		p.BindTo = ""
	}
	return m, nil
}

// level spells a part of a machine as [binding.Levels] does.
func level(text string) string {
	return strings.Replace(strings.ToLower(strings.TrimSpace(text)), "package", "socket", 1) // Open MPI 5's name
}

func (m *mapping) parseMapBy(text string) (err error) {
	parts := strings.Split(level(text), ":")
	switch parts[0] {
	case "", "slot":
	case "node":
		m.byNode = true
	case "numa", "socket":
		m.policy.Spread = parts[0]
	case "core", "hwthread":
		m.policy.BindTo = cmp.Or(m.policy.BindTo, parts[0])
	case "ppr":
		if len(parts) < 3 || parts[2] != "node" {
			return errors.New("want ppr:N:node; to deal a host's ranks over its parts, give --npernode with numa or socket")
		}
		if m.perHost, err = jobenv.ParseCount(parts[1]); err != nil {
			return err
		}
		parts = parts[2:]
	default:
		return errors.New("want slot, node, numa, socket, core, hwthread or ppr:N:node")
	}
	for _, modifier := range parts[1:] {
		if modifier == "oversubscribe" { // always allowed
			continue
		}
		count, isCount := strings.CutPrefix(modifier, "pe=")
		if !isCount {
			return fmt.Errorf("unknown modifier %q; want PE=N", modifier)
		}
		n, err := jobenv.ParseCount(count)
		if err != nil {
			return err
		}
		if m.policy.PerRank != 0 && m.policy.PerRank != n {
			return fmt.Errorf("each rank already has %d CPUs", m.policy.PerRank)
		}
		m.policy.PerRank = n
	}
	return nil
}
