package gpu

import (
	"fmt"
	"math"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A pass is an operation as the kernels take it. A Damp is two.
type pass struct {
	op   int
	axis program.String // of a branch; nil for a sweep
	// trigger, unless nil, says that the pass does nothing to terms that commute with it.
	trigger  program.String
	from, to int // its words in script.code
}

type script struct {
	passes []pass
	code   []uint64
}

func (s *script) compile(ops []program.Op, limits propagate.Limits) error {
	s.passes, s.code = s.passes[:0], s.code[:0]
	for i := range ops {
		switch op := &ops[i]; op.Kind {
		case program.Rotate:
			b := branch{keep: [2]float64{op.Cos}, give: [2]float64{op.Sin}, parity: 1, turn: 1}
			if op.Cut {
				b.threshold = limits.Threshold
			}
			s.branch(i, limits, b, op.Axis, nil)
			s.passes[len(s.passes)-1].trigger = op.Axis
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
			s.passes[len(s.passes)-1].trigger = op.Axis
		default:
			return fmt.Errorf("gpu: no kernel runs an operation of kind %d", op.Kind)
		}
	}
	return nil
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
	s.passes = append(s.passes, pass{op: op, axis: axis, from: from, to: len(s.code)})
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
	s.passes = append(s.passes, pass{op: op, from: from, to: len(s.code)})
}
