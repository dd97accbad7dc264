package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/examples/pauli/internal/outfile"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// checkFiles refuses a command line on which one file would overwrite another.
func (s *settings) checkFiles() error {
	if s.plotFile != "" && !slices.Contains([]string{"svg", "png", "pdf"}, plotFormat(s.plotFile)) {
		return usagef("--plot %s: the name must end in .svg, .png or .pdf", s.plotFile)
	}
	seen := make(map[string]bool)
	for _, path := range append(s.inputFiles(), s.run.Checkpoint, s.operatorFile, s.plotFile) {
		if path == "" {
			continue
		}
		full, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		if target, err := filepath.EvalSymlinks(full); err == nil {
			full = target
		}
		if seen[full] {
			return usagef("%s is given for two different files", path)
		}
		seen[full] = true
	}
	return nil
}

func plotFormat(path string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
}

// drafts are rank 0's result files. They are opened before the run, so that a
// bad path does not cost its result.
type drafts struct {
	operator, plot *outfile.File
	plotFormat     string
}

func (d *drafts) create(ctx context.Context, c *collective.Comm, s *settings) (err error) {
	open := func(path string) (file *outfile.File) {
		if path != "" && c.Rank() == 0 && err == nil {
			if file, err = outfile.Create(path); err != nil {
				err = fmt.Errorf("cannot write %s: %w", path, err)
			}
		}
		return file
	}
	d.operator, d.plot, d.plotFormat = open(s.operatorFile), open(s.plotFile), plotFormat(s.plotFile)
	return propagate.ShareError(ctx, c, err)
}

func (d *drafts) discard() {
	for _, file := range []*outfile.File{d.operator, d.plot} {
		if file != nil {
			file.Discard()
		}
	}
}

// writeOperator writes the final sum in the form that --observable-file reads.
func (d *drafts) writeOperator(ctx context.Context, c *collective.Comm, b backend, p *program.Program) error {
	var term operator.Term
	var text []byte
	err := propagate.Gather(ctx, c, b, p.Words, func(terms program.Terms) error {
		text = text[:0]
		for i, coeff := range terms.Coeffs {
			term.Coeff, term.Factors = coeff, p.AppendFactors(term.Factors[:0], terms.Key(i))
			text = append(term.AppendTo(text), '\n')
		}
		_, err := d.operator.Write(text)
		return err
	})
	if err != nil {
		return err
	}
	if c.Rank() == 0 {
		if len(text) == 0 {
			_, err = fmt.Fprintln(d.operator, operator.Term{})
		}
		if err == nil {
			err = d.operator.Commit()
		}
	}
	return propagate.ShareError(ctx, c, err)
}

func (d *drafts) drawPlot(s *settings, runs []run) error {
	if d.plot == nil {
		return nil
	}
	if err := draw(d.plot, d.plotFormat, s, runs); err != nil {
		return fmt.Errorf("drawing the plot: %w", err)
	}
	return d.plot.Commit()
}
