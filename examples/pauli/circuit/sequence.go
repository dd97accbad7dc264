package circuit

import (
	"fmt"
	"math"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// A Rotation is exp(-i·Angle·P/2) for the product P of the factors of Axis.
// Without factors it is a global phase.
type Rotation struct {
	Angle Angle
	Axis  []operator.Factor
}

// A Sequence is a unitary as rotations, in the order in which they act on a
// state. It keeps the global phase, which a control turns into a relative one.
type Sequence []Rotation

// Expand returns a standard gate as a sequence, with the phase that Qiskit or
// Braket gives it.
func Expand(name string, qubits []int, params ...Angle) (Sequence, error) {
	def, err := lookup(name, len(params), len(qubits))
	if err != nil {
		return nil, err
	}
	at := func(values []float64) Sequence {
		return record(qubits, func(e expansion) { def.expand(e, values) })
	}
	values := make([]float64, len(params))
	for i, p := range params {
		values[i] = p.Value
	}
	s := at(values)
	// Every angle of a standard gate is an affine function of its parameters.
	for i, p := range params {
		if p.Slopes == nil {
			continue
		}
		clear(values)
		origin := at(values)
		values[i] = 1
		for r, moved := range at(values) {
			if rate := moved.Angle.Value - origin[r].Angle.Value; rate != 0 {
				s[r].Angle.Slopes = CombineSlopes(1, s[r].Angle.Slopes, rate, p.Slopes)
			}
		}
	}
	return s, nil
}

// record returns the rotations that add makes.
func record(qubits []int, add func(expansion)) (s Sequence) {
	scratch := Circuit{keepPhase: true}
	add(expansion{&scratch, qubits})
	for angle, axis := range scratch.rotationsIn(0, len(scratch.rotations)) {
		s = append(s, Rotation{Angle{Value: angle}, slices.Clip(axis)})
	}
	return s
}

// Inverse returns the sequence that undoes s.
func (s Sequence) Inverse() Sequence {
	inverse := make(Sequence, 0, len(s))
	for _, r := range slices.Backward(s) {
		inverse = append(inverse, Rotation{r.Angle.Times(-1), r.Axis})
	}
	return inverse
}

// Controlled returns the sequence that acts as s where a further qubit is 1, or
// where it is 0 if onZero is set. It is twice as long.
func (s Sequence) Controlled(control int, onZero bool) Sequence {
	half := -.5
	if onZero {
		half = .5
	}
	controlled := make(Sequence, 0, 2*len(s))
	for _, r := range s {
		wider := append(slices.Clip(r.Axis), operator.Z.On(control))
		controlled = append(controlled, Rotation{r.Angle.Times(.5), r.Axis}, Rotation{r.Angle.Times(half), wider})
	}
	return controlled
}

// AppendSequence adds s as one gate on the given qubits.
func (c *Circuit) AppendSequence(name string, qubits []int, s Sequence) error {
	if err := c.check(name, qubits); err != nil {
		return err
	}
	for _, r := range s {
		if err := c.checkRotation(r); err != nil {
			return fmt.Errorf("gate %s: %w", name, err)
		}
	}
	for _, r := range s {
		if len(r.Axis) == 0 {
			continue
		}
		if r.Angle.Slopes != nil {
			if c.slopes == nil {
				c.slopes = make(map[int][]Slope)
			}
			c.slopes[len(c.rotations)] = r.Angle.Slopes
		}
		c.factors = append(c.factors, r.Axis...)
		c.endRotation(r.Angle.Value)
	}
	c.endGate(name, qubits)
	return nil
}

// checkRotation checks a rotation of the gate whose qubits check has just seen.
func (c *Circuit) checkRotation(r Rotation) error {
	if !(math.Abs(r.Angle.Value) <= maxAngle) {
		return fmt.Errorf("parameter %v is not a usable angle", r.Angle.Value)
	}
	for _, slope := range r.Angle.Slopes {
		if slope.Param < 0 || slope.Param >= len(c.Params) {
			return fmt.Errorf("the circuit has no parameter %d", slope.Param)
		}
		if !(math.Abs(slope.Rate) <= maxAngle) {
			return fmt.Errorf("its angle has no finite derivative by %s", c.Params[slope.Param])
		}
	}
	for i, f := range r.Axis {
		own := f.Qubit >= 0 && int(f.Qubit) < len(c.marks) && c.marks[f.Qubit] == c.checks
		repeated := slices.ContainsFunc(r.Axis[:i], func(g operator.Factor) bool { return g.Qubit == f.Qubit })
		if !own || repeated || f.Pauli == operator.I || f.Pauli > operator.Y {
			return fmt.Errorf("factor %v is not X, Y or Z on a qubit of the gate, or uses one twice", f)
		}
	}
	return nil
}
