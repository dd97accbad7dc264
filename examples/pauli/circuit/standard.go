package circuit

import (
	"math"
	"math/bits"

	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// A Signature describes a standard gate.
type Signature struct {
	Params, Qubits int
	Rotations      int // how many it expands to
}

// Standard looks up a gate that Append knows: U, CX, gphase, and those of Qiskit's
// qelib1.inc, OpenQASM 3's stdgates.inc and Amazon Braket.
func Standard(name string) (Signature, bool) {
	def, ok := standard[name]
	return def.Signature, ok
}

type definition struct {
	Signature
	expand func(e expansion, params []float64)
}

// An expansion adds the rotations of one gate. Its methods number the gate's
// qubits from 0.
type expansion struct {
	c      *Circuit
	qubits []int
}

// turn rotates about a dense label; a short label leaves the last qubits alone.
func (e expansion) turn(angle float64, label string) {
	for i := range len(label) {
		if p, _ := operator.ParsePauli(label[i]); p != operator.I {
			e.c.factors = append(e.c.factors, p.On(e.qubits[i]))
		}
	}
	e.c.endRotation(angle)
}

// global multiplies by exp(i·angle). Only Expand keeps such a phase, as a
// rotation about the identity.
func (e expansion) global(angle float64) {
	if e.c.keepPhase {
		e.c.endRotation(-2 * angle)
	}
}

// on returns the expansion for qubits from up to but excluding to.
func (e expansion) on(from, to int) expansion { return expansion{e.c, e.qubits[from:to]} }

// phase multiplies by exp(i·angle) the states in which the last qubit has
// eigenvalue -1 of target and all others are 1. The projector on them is a sum
// of commuting strings, one for each subset of the qubits.
func (e expansion) phase(angle float64, target operator.Pauli) {
	last := len(e.qubits) - 1
	e.global(math.Ldexp(angle, -last-1))
	for subset := uint(1); subset < 2<<last; subset++ {
		for i, q := range e.qubits {
			if p := operator.Z; subset>>i&1 != 0 {
				if i == last {
					p = target
				}
				e.c.factors = append(e.c.factors, p.On(q))
			}
		}
		e.c.endRotation(math.Ldexp(angle, -last) * float64(bits.OnesCount(subset)&1*2-1))
	}
}

// controlled rotates qubit 1 about an axis if qubit 0 is 1.
func (e expansion) controlled(angle float64, axis string) {
	e.on(1, 2).turn(angle/2, axis)
	e.turn(-angle/2, "Z"+axis)
}

func (e expansion) euler(theta, phi, lambda float64) {
	e.global((phi + lambda) / 2)
	e.turn(lambda, "Z")
	e.turn(theta, "Y")
	e.turn(phi, "Z")
}

func (e expansion) controlledEuler(theta, phi, lambda, gamma float64) {
	e.global((gamma + (phi+lambda)/2) / 2)
	e.turn(gamma+(phi+lambda)/2, "Z")
	e.controlled(lambda, "Z")
	e.controlled(theta, "Y")
	e.controlled(phi, "Z")
}

// A fixed is a rotation by a constant multiple of π.
type fixed struct {
	halfTurns float64
	label     string
}

// sequence is a gate without parameters, whose global phase is a multiple of π.
func sequence(phase float64, steps ...fixed) func(expansion, []float64) {
	return func(e expansion, _ []float64) {
		e.global(phase * math.Pi)
		for _, s := range steps {
			e.turn(s.halfTurns*math.Pi, s.label)
		}
	}
}

func about(label string) func(expansion, []float64) {
	return func(e expansion, p []float64) { e.turn(p[0], label) }
}

func controlledAbout(axis string) func(expansion, []float64) {
	return func(e expansion, p []float64) { e.controlled(p[0], axis) }
}

func controlledPower(power float64, target operator.Pauli) func(expansion, []float64) {
	return func(e expansion, _ []float64) { e.phase(power*math.Pi, target) }
}

// relativeToffoli is rccx: if the first control is 1, the target gets Z when the
// second is 0 and Y when it is 1. That is a controlled Z, then iX under both controls.
var relativeToffoli = sequence(.25,
	fixed{.5, "Z"}, fixed{.5, "IIZ"}, fixed{-.5, "ZIZ"},
	fixed{-.25, "IIX"}, fixed{.25, "IZX"}, fixed{.25, "ZIX"}, fixed{-.25, "ZZX"})

// relativeC3X is rc3x: if the first two controls are 1, the target gets iZ when
// the third is 0 and iY when it is 1.
func relativeC3X(e expansion, _ []float64) {
	for _, part := range []fixed{{1, "IZ"}, {1, "ZZ"}, {1, "IY"}, {-1, "ZY"}} {
		for _, controls := range []fixed{{-1, "II"}, {1, "ZI"}, {1, "IZ"}, {-1, "ZZ"}} {
			e.turn(part.halfTurns*controls.halfTurns*math.Pi/8, controls.label+part.label)
		}
	}
}

// controlledSwap puts a phase of π on the singlet, (1-XX-YY-ZZ)/4, if qubit 0 is 1.
func controlledSwap(e expansion, _ []float64) {
	e.global(math.Pi / 8)
	e.turn(math.Pi/4, "Z")
	for _, pair := range []string{"XX", "YY", "ZZ"} {
		e.on(1, 3).turn(math.Pi/4, pair)
		e.turn(-math.Pi/4, "Z"+pair)
	}
}

// phaseOn multiplies one basis state of two qubits by exp(i·angle). Each sign is
// the eigenvalue of Z in that state.
func phaseOn(first, second float64) func(expansion, []float64) {
	return func(e expansion, p []float64) {
		e.global(p[0] / 4)
		e.turn(-first*p[0]/2, "Z")
		e.turn(-second*p[0]/2, "IZ")
		e.turn(-first*second*p[0]/2, "ZZ")
	}
}

// inPlane rotates by theta about cos(phi)·X + sin(phi)·Y.
func (e expansion) inPlane(theta, phi float64) {
	e.turn(-phi, "Z")
	e.turn(theta, "X")
	e.turn(phi, "Z")
}

func (e expansion) exchange(angle float64) {
	e.turn(-angle/2, "XX")
	e.turn(-angle/2, "YY")
}

func molmerSorensen(e expansion, p []float64) {
	e.turn(-p[0], "Z")
	e.turn(-p[1], "IZ")
	e.turn(p[2], "XX")
	e.turn(p[0], "Z")
	e.turn(p[1], "IZ")
}

var swap = sequence(.25, fixed{.5, "XX"}, fixed{.5, "YY"}, fixed{.5, "ZZ"})

var standard = func() map[string]definition {
	table := make(map[string]definition)
	add := func(params, qubits int, expand func(expansion, []float64), names ...string) {
		var scratch Circuit
		expand(expansion{&scratch, make([]int, qubits)}, make([]float64, params))
		for _, name := range names {
			table[name] = definition{Signature{params, qubits, len(scratch.rotations)}, expand}
		}
	}
	add(1, 0, func(e expansion, p []float64) { e.global(p[0]) }, "gphase")

	add(0, 1, sequence(0), "id", "i")
	add(1, 1, sequence(0), "u0")
	add(0, 1, sequence(.5, fixed{1, "X"}), "x")
	add(0, 1, sequence(.5, fixed{1, "Y"}), "y")
	add(0, 1, sequence(.5, fixed{1, "Z"}), "z")
	add(0, 1, sequence(.5, fixed{1, "Z"}, fixed{.5, "Y"}), "h")
	add(0, 1, sequence(.25, fixed{.5, "Z"}), "s")
	add(0, 1, sequence(-.25, fixed{-.5, "Z"}), "sdg", "si")
	add(0, 1, sequence(.125, fixed{.25, "Z"}), "t")
	add(0, 1, sequence(-.125, fixed{-.25, "Z"}), "tdg", "ti")
	add(0, 1, sequence(.25, fixed{.5, "X"}), "sx", "v")
	add(0, 1, sequence(-.25, fixed{-.5, "X"}), "sxdg", "vi")
	add(1, 1, about("X"), "rx")
	add(1, 1, about("Y"), "ry")
	add(1, 1, about("Z"), "rz")
	add(1, 1, func(e expansion, p []float64) { e.phase(p[0], operator.Z) }, "p", "u1", "phase", "phaseshift")
	add(2, 1, func(e expansion, p []float64) { e.euler(math.Pi/2, p[0], p[1]) }, "u2")
	add(3, 1, func(e expansion, p []float64) { e.euler(p[0], p[1], p[2]) }, "U", "u", "u3")
	add(2, 1, func(e expansion, p []float64) { e.inPlane(p[0], p[1]) }, "r", "prx")
	add(1, 1, func(e expansion, p []float64) { e.inPlane(math.Pi/2, p[0]) }, "gpi2")
	add(1, 1, func(e expansion, p []float64) {
		e.global(math.Pi / 2)
		e.inPlane(math.Pi, p[0])
	}, "gpi")

	add(0, 2, controlledPower(1, operator.X), "CX", "cx", "cnot")
	add(0, 2, controlledPower(1, operator.Y), "cy")
	add(0, 2, controlledPower(1, operator.Z), "cz")
	add(0, 2, controlledPower(.5, operator.X), "csx", "cv")
	add(0, 2, sequence(.25, fixed{-.25, "IY"}, fixed{.5, "Z"}, fixed{.5, "IZ"}, fixed{-.5, "ZZ"}, fixed{.25, "IY"}), "ch")
	add(0, 2, swap, "swap")
	add(0, 2, sequence(0, fixed{-.5, "XX"}, fixed{-.5, "YY"}), "iswap")
	add(0, 2, sequence(.5, fixed{.5, "ZX"}, fixed{1, "X"}), "ecr")
	add(1, 2, about("XX"), "rxx", "xx")
	add(1, 2, about("YY"), "ryy", "yy")
	add(1, 2, about("ZZ"), "rzz", "zz")
	add(1, 2, about("ZX"), "rzx")
	add(1, 2, func(e expansion, p []float64) { e.exchange(p[0]) }, "xy")
	add(1, 2, func(e expansion, p []float64) {
		swap(e, nil)
		e.global(p[0] / 2)
		e.turn(p[0], "ZZ")
	}, "pswap")
	add(3, 2, molmerSorensen, "ms")
	add(1, 2, controlledAbout("X"), "crx")
	add(1, 2, controlledAbout("Y"), "cry")
	add(1, 2, controlledAbout("Z"), "crz")
	add(1, 2, func(e expansion, p []float64) { e.phase(p[0], operator.Z) }, "cp", "cu1", "cphase", "cphaseshift")
	add(1, 2, phaseOn(1, 1), "cphaseshift00")
	add(1, 2, phaseOn(1, -1), "cphaseshift01")
	add(1, 2, phaseOn(-1, 1), "cphaseshift10")
	add(3, 2, func(e expansion, p []float64) { e.controlledEuler(p[0], p[1], p[2], 0) }, "cu3")
	add(4, 2, func(e expansion, p []float64) { e.controlledEuler(p[0], p[1], p[2], p[3]) }, "cu")

	add(0, 3, controlledPower(1, operator.X), "ccx", "ccnot")
	add(0, 3, controlledSwap, "cswap")
	add(0, 3, relativeToffoli, "rccx")
	add(0, 4, controlledPower(1, operator.X), "c3x")
	add(0, 4, controlledPower(.5, operator.X), "c3sqrtx")
	add(0, 4, relativeC3X, "rc3x")
	add(0, 5, controlledPower(1, operator.X), "c4x")
	return table
}()
