package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/noise"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
	"github.com/rankwire/rankwire/examples/pauli/qasm"
)

const (
	meanZ        = "mean-z"
	maxFileBytes = 1 << 30
)

// inputs holds the contents of the files that the command line names.
type inputs struct {
	*settings
	circuitText, observableText, noiseText []byte
}

// readInputs reads the files on rank 0, so that other hosts need not have them.
func readInputs(ctx context.Context, c *collective.Comm, s *settings) (*inputs, error) {
	in := &inputs{settings: s}
	texts := []*[]byte{&in.circuitText, &in.observableText, &in.noiseText}
	for i, path := range s.inputFiles() {
		var err error
		if path != "" && c.Rank() == 0 {
			*texts[i], err = readFile(path)
		}
		if err := propagate.ShareError(ctx, c, err); err != nil {
			return nil, err
		}
		if *texts[i], err = collective.BcastSlice(ctx, c, *texts[i], 0); err != nil {
			return nil, err
		}
	}
	return in, nil
}

func (s *settings) inputFiles() []string {
	return []string{s.circuitFile, s.observableFile, s.noiseFile}
}

func readFile(path string) (data []byte, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	tooLarge := fmt.Errorf("%s is larger than the limit of %d GiB", path, maxFileBytes>>30)
	if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
		return nil, tooLarge
	}
	if data, err = io.ReadAll(io.LimitReader(file, maxFileBytes+1)); len(data) > maxFileBytes {
		return nil, tooLarge
	}
	return data, err
}

// compile builds the program. The kick angle matters only without a circuit file.
func (in *inputs) compile(kick float64) (*program.Program, error) {
	c, err := in.parseCircuit(kick)
	if err != nil {
		return nil, err
	}
	observable, err := in.parseObservable(c.Qubits())
	if err != nil {
		return nil, err
	}
	opts := program.Options{MaxWeight: in.maxWeight, NoPrune: in.noPrune}
	if opts.State, err = operator.ParseState(in.state, c.Qubits(), in.order); err != nil {
		return nil, fmt.Errorf("--initial-state: %w", err)
	}
	if opts.Noise, err = noise.ParseFile(in.noiseFile, in.noiseText); err != nil {
		return nil, err
	}
	if in.noiseFile != "" && len(opts.Noise) == 0 {
		return nil, fmt.Errorf("%s: the file has no noise rules", in.noiseFile)
	}
	for _, text := range in.noiseRules {
		rule, err := noise.ParseRule(text)
		if err != nil {
			return nil, fmt.Errorf("--noise: %w", err)
		}
		opts.Noise = append(opts.Noise, rule)
	}
	return program.Compile(c, observable, opts)
}

func (in *inputs) parseCircuit(kick float64) (*circuit.Circuit, error) {
	if in.circuitFile != "" {
		return qasm.Parse(in.circuitFile, in.circuitText, qasm.Options{Flatten: in.flatten})
	}
	model := in.model
	model.Kick = kick
	return model.Circuit()
}

func (in *inputs) parseObservable(qubits int) (sum operator.Sum, err error) {
	switch {
	case in.observableFile != "":
		return operator.ParseFile(in.observableFile, in.observableText, qubits, in.order)
	case strings.EqualFold(in.observable, meanZ):
		for q := range qubits {
			sum = append(sum, operator.Term{Coeff: 1 / float64(qubits), Factors: []operator.Factor{operator.Z.On(q)}})
		}
	default:
		if sum, err = operator.Parse(in.observable, qubits, in.order); err != nil {
			return nil, fmt.Errorf("--observable: %w", err)
		}
	}
	return sum, nil
}
