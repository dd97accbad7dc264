package kv

import (
	"time"

	"github.com/rankwire/rankwire/devicewire/kv/internal/pack"
	"github.com/rankwire/rankwire/internal/threads"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// A leg is a request on one edge.
type leg struct {
	transfer *Transfer
	link     *link
	index    int // in the transfer's path

	// Guarded by the engine's mutex.
	wanted  bool // the receiver has pulled
	offered bool // the sender has said that it waits
	queued  bool // the link's sending goroutine has it
	sealed  bool

	// The rest belongs to the goroutine that moves the link's data.
	src, dst kvplan.Manifest
	checksum bool
	plan     *kvplan.Plan // of the two manifests
	table    *pack.Table  // of the step under way
	sum      uint64
	offset   int           // sender: how far the step has got
	steps    int           // sender: how many have begun
	drained  bool          // sender: finish is sent
	tally    *kvplan.Tally // receiver
}

func (l *leg) edge() *kvplan.Edge { return l.transfer.path.edges[l.index] }

// derive plans a part, as both ends do.
func (l *leg) derive(part Part) (_ kvplan.Step, err error) {
	plan := l.plan
	if len(part.Selection) > 0 {
		plan, err = l.edge().PlanSelection(part.Selection, l.dst)
	} else if plan == nil {
		plan, err = l.edge().Plan(l.src, l.dst)
		l.plan = plan
	}
	if err != nil {
		return kvplan.Step{}, err
	}
	if len(part.Fields) == 0 {
		return plan.All(), nil
	}
	return plan.Step(part.Fields...)
}

// begin makes a step the one under way.
func (l *leg) begin(step kvplan.Step, d pack.Direction) {
	l.table, l.offset = pack.NewTable(step, d), 0
	bytes, pieces := l.table.Bytes(), step.Pieces()
	t := l.transfer
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.stats.Bytes += bytes
	t.stats.Pieces += pieces
	t.stats.Messages += (bytes + l.link.channel.slotBytes - 1) / l.link.channel.slotBytes
}

// copy moves n bytes of the step between the blocks and a slot. Once the
// transfer has halted it does nothing, and the channel moves the slot all the same:
// that keeps its ends in step, and the request can no longer succeed.
func (l *leg) copy(slot, from, n int) {
	defer threads.CountChore(time.Now())
	l.transfer.touch(func() error {
		sum, err := l.link.channel.carrier.copy(l.table, from, slot, n, l.checksum)
		l.sum = l.sum*0x100000001b3 + sum
		l.transfer.engine.moved[l.link.direction].Add(int64(n))
		return err
	})
}
