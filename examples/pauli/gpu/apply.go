package gpu

import (
	"context"
	"errors"
	"math"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A burst is the passes that are queued between two waits for the device. Its
// page holds the control block, a tally for each pass, and then their code.
const (
	burstPasses = 32
	tallyBytes  = int(unsafe.Sizeof(tally{}))
	codeOffset  = controlBytes + burstPasses*tallyBytes
)

// burstBytes returns a size of page that holds any one pass, and a whole burst of branches.
func burstBytes(words int) int {
	largestSweep := int(unsafe.Sizeof(sweep{})) + 8*(program.MaxProbes*2*words+1<<program.MaxProbes)
	return codeOffset + max(largestSweep, burstPasses*(int(unsafe.Sizeof(branch{}))+8*4*words))
}

// A pass is an operation as the kernels take it. A Damp is two.
type pass struct {
	op       int
	branches bool
	from, to int // its words in script.code
}

type script struct {
	passes []pass
	code   []uint64
}

func (s *script) compile(ops []program.Op, limits propagate.Limits) {
	s.passes, s.code = s.passes[:0], s.code[:0]
	for i := range ops {
		switch op := &ops[i]; op.Kind {
		case program.Rotate:
			b := branch{keep: [2]float64{op.Cos}, give: [2]float64{op.Sin}, parity: 1, turn: 1}
			if op.Cut {
				b.threshold = limits.Threshold
			}
			s.branch(i, limits, b, op.Axis, nil)
		case program.Damp:
			// The terms that commute with the axis mix, and the others only shrink.
			f := op.Channel.Factors
			s.branch(i, limits, branch{keep: [2]float64{1, f[2]}, give: [2]float64{0, op.Sin}}, op.Axis, op.Channel.Probes[1])
			s.sweep(i, sweep{}, op.Channel.Probes, 1, f[1], 1, f[3])
		case program.Scale:
			s.sweep(i, sweep{}, op.Channel.Probes, op.Channel.Factors...)
		case program.Truncate:
			s.sweep(i, sweep{threshold: limits.Threshold, maxWeight: uint64(limits.MaxWeight)}, nil, 1)
		case program.Prune:
			s.sweep(i, sweep{}, []program.String{op.Axis}, 1, 0)
		}
	}
}

func wordsOf[T any](v T) []uint64 { return device.View[uint64](device.Bytes([]T{v})) }

func (s *script) branch(op int, limits propagate.Limits, b branch, axis, probe program.String) {
	b.cancellation, b.rounding = propagate.Cancellation, limits.Rounding
	b.turn += uint64(axis.Ys())
	for bit := range axis.Bits {
		b.pivotWord, b.pivotBit = uint64(bit/64), 1<<(bit%64)
		break
	}
	from := len(s.code)
	s.code = append(append(append(s.code, wordsOf(b)...), axis...), probe...)
	s.code = append(s.code, make([]uint64, len(axis)-len(probe))...)
	s.passes = append(s.passes, pass{op, true, from, len(s.code)})
}

func (s *script) sweep(op int, w sweep, probes []program.String, factors ...float64) {
	w.probes = uint64(len(probes))
	from := len(s.code)
	s.code = append(s.code, wordsOf(w)...)
	for _, probe := range probes {
		s.code = append(s.code, probe...)
	}
	for _, f := range factors {
		s.code = append(s.code, math.Float64bits(f))
	}
	s.passes = append(s.passes, pass{op, false, from, len(s.code)})
}

// Each launch of a burst has a stamp, by which a halt says where it happened.
const (
	selecting = iota + 1
	pairing
	spawning
	phases
)

// apply takes the terms through a script. Unless limit is 0, it gives up once
// they are more than that.
func (s *store) apply(ctx context.Context, script *script, limit int, total *propagate.Tally) error {
	tallies := device.View[tally](s.page.host[controlBytes:codeOffset])
	var unfinished uint64 // the length of the list of a pass that halted while spawning
	for passes := script.passes; len(passes) > 0 && s.live > 0; {
		if unfinished == 0 {
			if err := s.compactIfSparse(ctx); err != nil {
				return err
			}
		}
		burst, room := passes[:min(len(passes), burstPasses)], (len(s.page.host)-codeOffset)/8
		for burst[len(burst)-1].to-burst[0].from > room {
			burst = burst[:len(burst)-1]
		}
		clear(tallies)
		tallies[0].listed = unfinished
		sent := codeOffset + copy(s.page.host[codeOffset:], device.Bytes(script.code[burst[0].from:burst[len(burst)-1].to]))
		if err := s.round(ctx, sent, codeOffset, func() error { return s.queue(burst, unfinished > 0) }); err != nil {
			return err
		}

		for i, p := range burst {
			total.Growth[p.op] += tallies[i].growth
			total.Discarded.Abs += tallies[i].abs
			total.Discarded.Squared += tallies[i].squared
			s.live += int(tallies[i].growth)
			total.Overflow = total.Overflow || limit > 0 && s.live > limit
		}
		halt, unplaced := int(s.control.halt), max(0, s.rows()-s.capacity())
		s.control.halt, s.control.rows = 0, uint64(s.rows()-unplaced)
		if total.Overflow = total.Overflow || limit > 0 && s.live+unplaced > limit; total.Overflow {
			return nil
		}

		var err error
		switch unfinished = 0; halt % phases {
		case 0:
			passes = passes[len(burst):]
		case pairing:
			passes, err = passes[halt/phases:], s.growScratch(int(tallies[halt/phases].listed))
		case spawning:
			passes, unfinished, err = passes[halt/phases:], tallies[halt/phases].listed, s.makeRoom(ctx, unplaced)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// queue launches a burst. To resume it skips to the spawning of the first pass.
func (s *store) queue(burst []pass, resume bool) error {
	// Grids are sized for the most that there can be, since only the device knows more.
	scan, join := s.grid(s.capacity(), tile), s.grid(s.list.Len/4, threads)
	for i, p := range burst {
		launch := func(k *device.Kernel, grid device.Grid, phase int) error {
			if resume && i == 0 && phase != spawning {
				return nil
			}
			return s.launch(k, grid, device.InOut(s.page.Slice(controlBytes+i*tallyBytes, tallyBytes)),
				device.In(s.page.Slice(codeOffset+8*(p.from-burst[0].from), 8*(p.to-p.from))), device.Int(i*phases+phase))
		}
		var err error
		if p.branches {
			err = launch(selectKernel, scan, selecting)
			if err == nil {
				err = errors.Join(launch(pairKernel, join, pairing), launch(spawnKernel, join, spawning))
			}
		} else {
			err = launch(sweepKernel, scan, selecting)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
