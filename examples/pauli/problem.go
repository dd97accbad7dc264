package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/examples/pauli/ising"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/qasm"
)

const meanZ = "mean-z"

// A problem is the circuit at one point of a sweep, with its observables.
type problem struct {
	qasm.File
	point map[string]float64
	sums  []operator.Sum // by observable
	opts  program.Options

	layerGates int // gates in one repetition of the file, or in one step of the model
}

// problemAt builds the problem for one value of each parameter. It takes the
// observables from the previous one, unless that is nil.
func (in *inputs) problemAt(point map[string]float64, previous *problem) (p *problem, err error) {
	p = &problem{point: point, opts: program.Options{
		Noise: in.noise, AllowUnusedNoise: in.allowUnusedNoise || in.format1, MaxWeight: in.maxWeight, NoPrune: in.noPrune,
	}}
	layers := in.model.Steps
	p.layerGates = ising.StepGates
	if in.circuitFile == "" {
		err = in.buildModel(p)
	} else if err = in.readCircuit(p); err == nil {
		layers, p.layerGates = in.repeat, p.Len()/in.repeat
	}
	if err != nil {
		return nil, err
	}
	for layer := layers - 1; layer > 0 && in.eachStep; layer-- {
		p.opts.Steps = append(p.opts.Steps, layer*p.layerGates)
	}
	if err := in.checkParams(p); err != nil {
		return nil, err
	}
	if previous != nil && previous.Qubits() == p.Qubits() {
		p.sums, p.opts.State, p.opts.Overlap = previous.sums, previous.opts.State, previous.opts.Overlap
		return p, nil
	}
	return p, in.parseOperators(p)
}

// chosenParams returns the names that --gradient lists, or nil.
func (s *settings) chosenParams() (names []string) {
	if s.gradient == "" || s.gradient == allParameters || s.gradient == "angles" {
		return nil
	}
	for name := range strings.SplitSeq(s.gradient, ",") {
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

func (in *inputs) checkParams(p *problem) error {
	for _, name := range in.chosenParams() {
		if !slices.Contains(p.Params, name) {
			return fmt.Errorf("--gradient: %.40q is not a real input of the circuit", name)
		}
	}
	if in.gradient != "" && len(p.Params) == 0 {
		return errors.New("--gradient: the circuit has no parameters of that kind")
	}
	return nil
}

func (in *inputs) buildModel(p *problem) (err error) {
	model := in.model
	model.Kick, model.Bond = math.Pi/4, -math.Pi/2
	for name, value := range p.point {
		switch name {
		case "kick":
			model.Kick = value
		case "bond":
			model.Bond = value
		default:
			return usagef("the parameters of --kicked-ising are kick and bond")
		}
	}
	p.point["kick"] = model.Kick
	for _, name := range []string{"kick", "bond"} {
		if in.gradient == allParameters || slices.Contains(in.chosenParams(), name) {
			model.Params = append(model.Params, name)
		}
	}
	p.Circuit, err = model.Circuit()
	return err
}

func (in *inputs) readCircuit(p *problem) (err error) {
	opts := qasm.Options{Flatten: in.flatten, Noisy: len(in.noise) > 0 && !in.format1, Whole: in.format1, Inputs: p.point, Only: in.chosenParams()}
	if in.gradient == "angles" || in.gradient == allParameters && len(p.point) == 0 {
		opts.Differentiate = qasm.AngleParameters
	} else if in.gradient != "" {
		opts.Differentiate = qasm.InputParameters
	}
	if p.File, err = qasm.Read(in.circuitFile, in.files[in.circuitFile], opts); err != nil || in.repeat == 1 {
		return err
	}
	if p.MeasuredAt != 0 {
		return fmt.Errorf("%s:%d: a repeated layer cannot end in a measurement, which might be meant for every layer or only the last; remove it", in.circuitFile, p.MeasuredAt)
	}
	if in.repeat > qasm.MaxSize/max(1, p.Size()) {
		return fmt.Errorf("--repeat %d passes the limit of %d gates and rotations", in.repeat, qasm.MaxSize)
	}
	p.Repeat(in.repeat)
	return nil
}

// parseOperators reads the observables, and the state or the operator that they are measured against.
func (in *inputs) parseOperators(p *problem) (err error) {
	for _, o := range in.observables {
		sum, err := in.parseSum(p, o, "--observable")
		if err != nil {
			return err
		}
		p.sums = append(p.sums, sum)
	}
	if in.overlap != "" && in.overlap != sameOperator {
		if p.opts.Overlap, err = in.parseSum(p, source{name: in.overlap}, "--overlap"); err != nil {
			return err
		}
	}
	if p.opts.State, err = operator.ParseState(in.state, p.Qubits(), in.order); err != nil {
		return fmt.Errorf("--initial-state: %w", err)
	}
	p.widenForNoise()
	return nil
}

// widenForNoise adds the physical qubits that only a Pauli-Lindblad layer names.
func (p *problem) widenForNoise() {
	if len(p.Physical) == 0 {
		return
	}
	for _, rule := range p.opts.Noise {
		for _, generator := range rule.Channel.Generators() {
			for _, f := range generator.Factors {
				p.AddQubits(max(0, min(int(f.Qubit)+1, qasm.MaxQubits)-p.Qubits()))
			}
		}
	}
}

func (in *inputs) parseSum(p *problem, o source, flag string) (operator.Sum, error) {
	if !o.isFile && strings.EqualFold(o.name, meanZ) {
		return p.magnetisation(), nil
	}
	register := operator.Register{Qubits: p.Qubits(), Order: in.order, Names: p.Names}
	if len(p.Physical) > 0 {
		register.Qubits, register.Most = slices.Max(p.Physical)+1, qasm.MaxQubits
	}
	file, data := "", []byte(o.name)
	if o.isFile {
		file, data = o.name, in.files[o.name]
	}
	sum, qubits, err := register.Parse(file, data)
	if err != nil && !o.isFile {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	p.AddQubits(max(0, qubits-p.Qubits()))
	return sum, err
}

// magnetisation returns the mean of Z over all qubits, or over the physical ones that the file names.
func (p *problem) magnetisation() (sum operator.Sum) {
	qubits := p.Physical
	for q := 0; q < p.Qubits() && len(p.Physical) == 0; q++ {
		qubits = append(qubits, q)
	}
	for _, q := range qubits {
		sum = append(sum, operator.Term{Coeff: 1 / float64(len(qubits)), Factors: []operator.Factor{operator.Z.On(q)}})
	}
	return sum
}
