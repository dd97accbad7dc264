package backendtest

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/internal/oracle"
	"github.com/rankwire/rankwire/examples/pauli/noise"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
)

// A problem is a random circuit, both for the simulator and as dense matrices.
type problem struct {
	t          *testing.T
	random     *rand.Rand
	qubits     int // that the oracle sees
	circuit    *circuit.Circuit
	gates      []denseGate
	observable operator.Sum
}

type denseGate struct {
	name   string
	matrix oracle.Matrix
	qubits []int
}

// newProblem returns a problem without gates, on a register that may be wider
// than the oracle's. A wider one starts with gates that leave |0…0⟩ alone but
// spread every string over all its words.
func newProblem(t *testing.T, seed uint64, qubits, width int) *problem {
	p := &problem{t: t, random: rand.New(rand.NewPCG(seed, 0)), qubits: qubits, circuit: circuit.New(width)}
	for i := 0; i < 12*width && width > qubits; i++ {
		pair := p.random.Perm(width)
		p.check(p.circuit.Append([]string{"cx", "cx", "cz", "cy"}[i%4], pair[:2]))
		p.check(p.circuit.Append("s", pair[2:3]))
	}
	for range 4 {
		p.observable = append(p.observable, operator.Term{Coeff: p.random.NormFloat64(), Factors: p.axis()})
	}
	return p
}

func (p *problem) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *problem) axis() (factors []operator.Factor) {
	for _, q := range p.random.Perm(p.qubits)[:1+p.random.IntN(3)] {
		factors = append(factors, operator.Pauli(1+p.random.IntN(3)).On(q))
	}
	return factors
}

// addGates adds standard gates on at most maxWidth qubits, rotations and unitaries.
func (p *problem) addGates(n, maxWidth int) *problem {
	names := slices.Sorted(maps.Keys(oracle.Gates([4]float64{})))
	for n += len(p.gates); len(p.gates) < n; {
		var params [4]float64
		for i := range params {
			params[i] = 7 * (p.random.Float64() - .5)
			if p.random.IntN(6) == 0 {
				params[i] = float64(p.random.IntN(9)-4) * math.Pi / 2
			}
		}
		g := denseGate{qubits: p.random.Perm(p.qubits)}
		switch p.random.IntN(8) {
		case 0:
			g.name, g.qubits = "unitary", g.qubits[:1+p.random.IntN(2)]
			g.matrix = oracle.RandomUnitary(p.random, len(g.qubits))
			p.check(p.circuit.Unitary(g.matrix, g.qubits...))
		case 1:
			axis := p.axis()
			g = denseGate{name: "rotation", matrix: oracle.Matrix{1}}
			for _, f := range axis {
				g.matrix, g.qubits = oracle.Kron(g.matrix, oracle.Paulis[f.Pauli]), append(g.qubits, int(f.Qubit))
			}
			g.matrix = oracle.Rotation(params[0], g.matrix)
			p.check(p.circuit.Rotate(params[0], axis...))
		default:
			g.name = names[p.random.IntN(len(names))]
			signature, _ := circuit.Standard(g.name)
			if signature.Qubits > maxWidth {
				continue
			}
			g.matrix, g.qubits = oracle.Gates(params)[g.name], g.qubits[:signature.Qubits]
			p.check(p.circuit.Append(g.name, g.qubits, params[:signature.Params]...))
		}
		p.gates = append(p.gates, g)
	}
	return p
}

func (p *problem) compile(opts program.Options) *program.Program {
	p.t.Helper()
	opts.AllowUnusedNoise = true // a random circuit need not have every gate of the model
	compiled, err := program.Compile(p.circuit, p.observable, opts)
	p.check(err)
	return compiled
}

// exact returns the state vector's answer.
func (p *problem) exact() float64 {
	v := oracle.NewVector(p.qubits)
	for _, g := range p.gates {
		v.Apply(g.matrix, g.qubits...)
	}
	return v.Expect(p.observable)
}

// model has every kind of channel. channels gives the same as Kraus matrices.
var model = noise.Model{
	{Gates: []string{"1q"}, Channel: noise.Depolarizing(.03)},
	{Gates: []string{"2q", "3q"}, Channel: noise.JointDepolarizing(.05)},
	{Gates: []string{"all"}, Channel: noise.AmplitudeDamping(.04)},
	{Gates: []string{"2q"}, Channel: noise.Pauli(map[string]float64{"XZ": .02, "IY": .03})},
	{Gates: []string{"unitary"}, Channel: noise.Dephasing(.1)},
	{Gates: []string{"ry", "cz"}, Channel: noise.AmplitudeDamping(1)},
}

type denseChannel struct {
	kraus  []oracle.Matrix
	qubits []int
}

func root(p float64) complex128 { return complex(math.Sqrt(p), 0) }

// onEach returns a channel of one qubit for each of the gate's.
func (g denseGate) onEach(kraus ...oracle.Matrix) (list []denseChannel) {
	for _, q := range g.qubits {
		list = append(list, denseChannel{kraus, []int{q}})
	}
	return list
}

func (g denseGate) damping(gamma float64) []denseChannel {
	return g.onEach(oracle.Matrix{1, 0, 0, root(1 - gamma)}, oracle.Matrix{0, root(gamma), 0, 0})
}

// channels returns a gate and, if noisy, the channels that model puts after it.
func (g denseGate) channels(noisy bool) []denseChannel {
	list := []denseChannel{{[]oracle.Matrix{g.matrix}, g.qubits}}
	if !noisy {
		return list
	}
	i, x, z, y := oracle.Paulis[0], oracle.Paulis[1], oracle.Paulis[2], oracle.Paulis[3]

	strings, p := []oracle.Matrix{{1}}, []float64{1: .03, .05, .05}[len(g.qubits)]
	for range g.qubits {
		var longer []oracle.Matrix
		for _, m := range strings {
			longer = append(longer, oracle.Kron(m, i), oracle.Kron(m, x), oracle.Kron(m, y), oracle.Kron(m, z))
		}
		strings = longer
	}
	depolarizing := []oracle.Matrix{strings[0].Scale(root(1 - p))}
	for _, m := range strings {
		depolarizing = append(depolarizing, m.Scale(root(p/float64(len(strings)))))
	}
	list = append(list, denseChannel{depolarizing, g.qubits})
	list = append(list, g.damping(.04)...)
	if len(g.qubits) == 2 {
		kraus := []oracle.Matrix{oracle.Kron(i, i).Scale(root(.95)), oracle.Kron(x, z).Scale(root(.02)), oracle.Kron(i, y).Scale(root(.03))}
		list = append(list, denseChannel{kraus, g.qubits})
	}
	switch g.name {
	case "unitary":
		list = append(list, g.onEach(i.Scale(root(.9)), z.Scale(root(.1)))...)
	case "ry", "cz":
		list = append(list, g.damping(1)...)
	}
	return list
}
