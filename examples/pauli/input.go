package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/examples/pauli/noise"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

const maxFileBytes = 1 << 30

// inputs holds what the files that the command line names say.
type inputs struct {
	*settings
	files map[string][]byte
	noise noise.Model

	// format1 says that the checkpoint's run began in format 1. It resumes only if
	// the circuit is read and compiled as it was then.
	format1 bool
}

// readInputs reads the files on rank 0, so that other hosts need not have them.
func readInputs(ctx context.Context, c *collective.Comm, s *settings) (*inputs, error) {
	in := &inputs{settings: s, files: make(map[string][]byte)}
	for _, path := range s.inputFiles() {
		var data []byte
		var err error
		if c.Rank() == 0 {
			data, err = readFile(path)
		}
		if err := propagate.ShareError(ctx, c, err); err != nil {
			return nil, err
		}
		if in.files[path], err = collective.BcastSlice(ctx, c, data, 0); err != nil {
			return nil, err
		}
	}
	if s.run.Checkpoint != "" {
		format1 := []bool{c.Rank() == 0 && propagate.CheckpointOrigin(s.run.Checkpoint) == 1}
		if err := collective.Bcast(ctx, c, format1, 0); err != nil {
			return nil, err
		}
		in.format1 = format1[0]
	}
	if err := s.params.parseFile(s.paramFile, in.files[s.paramFile]); err != nil {
		return nil, err
	}
	return in, in.parseNoise()
}

func (s *settings) inputFiles() (paths []string) {
	for _, path := range []string{s.circuitFile, s.paramFile, s.noiseFile} {
		if path != "" {
			paths = append(paths, path)
		}
	}
	for _, o := range s.observables {
		if o.isFile {
			paths = append(paths, o.name)
		}
	}
	return paths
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

func (in *inputs) parseNoise() (err error) {
	if in.noise, err = noise.ParseFile(in.noiseFile, in.files[in.noiseFile]); err != nil {
		return err
	}
	if in.noiseFile != "" && len(in.noise) == 0 {
		return fmt.Errorf("%s: the file has no noise rules", in.noiseFile)
	}
	for _, text := range in.noiseRules {
		rule, err := noise.ParseRule(text)
		if err != nil {
			return fmt.Errorf("--noise: %w", err)
		}
		in.noise = append(in.noise, rule)
	}
	return nil
}
