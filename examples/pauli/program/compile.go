package program

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/noise"
	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// Limits on what Compile accepts.
const (
	MaxConeQubits = 1 << 14 // qubits in the observable's light cone
	MaxBytes      = 4 << 30 // size of the operations
)

// Options are the optional inputs of Compile.
type Options struct {
	State operator.State // the initial state; nil is |0…0⟩

	// Overlap, unless nil, is an operator B that takes the state's place. The value
	// is then Tr(B·U†OU)/2ⁿ, on n qubits.
	Overlap operator.Sum

	// Noise is an error if one of its rules matches nothing, unless AllowUnusedNoise is set.
	Noise            noise.Model
	AllowUnusedNoise bool

	// MaxWeight, unless 0, makes truncation drop strings with more factors. Only
	// one-qubit Clifford gates are folded then, because others change weights.
	MaxWeight int

	// NoPrune keeps the terms that cannot add to the expectation value, so that
	// the final sum is the whole evolved operator.
	NoPrune bool

	// Simplify adds up rotations about one axis wherever all between them commutes
	// with it. The exact value stays the same, but a truncated one may not.
	Simplify bool

	// Steps lists gates in descending order. For each, the program has a Step with
	// the value of the circuit that starts at that gate.
	Steps []int

	// Bytes, unless 0, bounds the size of the operations in place of MaxBytes.
	Bytes int64
}

// Compile returns the program that evolves an observable O into U†·O·U.
func Compile(c *circuit.Circuit, observable operator.Sum, opts Options) (*Program, error) {
	compiler, err := NewCompiler(c, opts)
	if err != nil {
		return nil, err
	}
	return compiler.Compile(observable)
}

// A Compiler compiles any number of observables for one circuit.
type Compiler struct {
	wiring
	opts     Options
	matcher  *noise.Matcher
	noise    [][]noise.Placement // by gate, or nil without a model
	lastGate int                 // not counting markers without noise; -1 if there is none
}

// NewCompiler checks the options against the circuit, which must not change afterwards.
func NewCompiler(c *circuit.Circuit, opts Options) (_ *Compiler, err error) {
	k := &Compiler{wiring: wiring{circuit: c, last: slices.Repeat([]int32{-1}, c.Qubits())}, opts: opts, lastGate: -1}
	if err := k.checkOptions(); err != nil {
		return nil, err
	}
	if k.matcher, err = noise.NewMatcher(opts.Noise, c.Qubits()); err != nil {
		return nil, err
	}
	k.offsets = make([]int32, 0, c.Len())
	for g := range c.Len() {
		if err := k.link(g); err != nil {
			return nil, err
		}
	}
	if err := k.matcher.Unused(); err != nil && !opts.AllowUnusedNoise {
		return nil, err
	}
	return k, nil
}

// link finds a gate's noise and adds the gate to the wiring.
func (c *Compiler) link(g int) (err error) {
	t := c.circuit.Type(g)
	_, qubits := c.circuit.Gate(g)
	var channels []noise.Placement
	if len(c.opts.Noise) > 0 {
		channels, err = c.matcher.After(noise.Gate{Name: t.Name, Aliases: t.Aliases, Parts: t.Parts, Qubits: qubits, ByName: t.Kind != circuit.Unitary})
		c.noise = append(c.noise, channels)
	}
	skip := len(channels) == 0 && (t.Kind == circuit.Marker || c.resetsFreshQubit(t, qubits))
	if !skip {
		c.lastGate = g
	}
	wideMarker := t.Kind == circuit.Marker && len(qubits) != 1
	if !skip && wideMarker || slices.ContainsFunc(channels, func(p noise.Placement) bool { return p.Channel.Generators() != nil }) {
		c.acting = append(c.acting, int32(g))
	}
	c.add(qubits, skip || wideMarker)
	return err
}

// resetsFreshQubit reports whether a gate is a reset that changes nothing. Only a
// value in the initial state allows that: an overlap or the whole operator shows it.
func (c *Compiler) resetsFreshQubit(t *circuit.Type, qubits []int32) bool {
	if c.opts.Overlap != nil || c.opts.NoPrune {
		return false
	}
	return t.Kind == circuit.Channel && c.last[qubits[0]] < 0 && len(c.acting) == 0 &&
		t.IsReset() && c.opts.State.At(int(qubits[0])) == operator.Bloch{Z: 1}
}

// NoiseRepeats reports whether every gate has the same noise as the one that is
// period gates before it.
func (c *Compiler) NoiseRepeats(period int) bool {
	same := func(a, b noise.Placement) bool {
		return a.Channel == b.Channel && slices.Equal(a.Positions, b.Positions)
	}
	for g := period; g < len(c.noise); g++ {
		if !slices.EqualFunc(c.noise[g], c.noise[g-period], same) {
			return false
		}
	}
	return true
}

func (c *Compiler) checkTerms(sum operator.Sum) error {
	for _, t := range sum {
		if err := t.Check(c.circuit.Qubits()); err != nil {
			return err
		}
	}
	return nil
}

func (c *Compiler) checkOptions() error {
	o := c.opts
	if o.MaxWeight < 0 {
		return fmt.Errorf("the weight limit %d is negative", o.MaxWeight)
	}
	if len(o.State) > c.circuit.Qubits() {
		return fmt.Errorf("the initial state has %d qubits, but the circuit has %d", len(o.State), c.circuit.Qubits())
	}
	for q, b := range o.State {
		if !(b.X*b.X+b.Y*b.Y+b.Z*b.Z <= 1+1e-9) {
			return fmt.Errorf("the initial state of qubit %d lies outside the Bloch sphere", q)
		}
	}
	for i, g := range o.Steps {
		if g < 0 || g > c.circuit.Len() || i > 0 && g > o.Steps[i-1] {
			return fmt.Errorf("the steps must be gates of the circuit in descending order, and %d is not", g)
		}
	}
	return c.checkTerms(o.Overlap)
}

// Compile returns the program that evolves an observable O into U†·O·U.
func (c *Compiler) Compile(observable operator.Sum) (*Program, error) {
	if err := c.checkTerms(observable); err != nil {
		return nil, err
	}
	cone := c.coneOf(observable)
	if len(cone.qubits) > MaxConeQubits {
		return nil, fmt.Errorf("the observable's light cone has %d qubits; the limit is %d", len(cone.qubits), MaxConeQubits)
	}
	cone.number()
	p := &Program{Words: max(1, (len(cone.qubits)+63)/64), MaxWeight: c.opts.MaxWeight, Params: len(c.circuit.Params), qubits: cone.qubits}
	for _, q := range cone.qubits {
		p.state = append(p.state, c.opts.State.At(int(q)))
	}
	b := builder{Program: p, compiler: c, cone: cone, frame: newFrame(len(cone.qubits), p.Words), room: cmp.Or(c.opts.Bytes, MaxBytes)}
	if c.opts.Simplify && c.opts.MaxWeight == 0 {
		b.merger = newMerger()
	}
	p.overlap = b.overlapInFrame()
	if err := b.gates(); err != nil {
		return nil, err
	}
	b.readout(observable)
	b.start(observable)
	slices.Reverse(p.Ops)
	p.dropIdle()
	p.fuseTruncation()
	p.placeSteps()
	if !c.opts.NoPrune {
		p.addPruning()
	}
	return p, nil
}
