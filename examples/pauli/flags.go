package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/rankwire/rankwire/examples/pauli/ising"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// settings holds the command line.
type settings struct {
	circuitFile string
	flatten     bool
	model       ising.Model // used without a circuit file
	params      parameters
	paramFile   string
	repeat      int
	eachStep    bool
	gradient    string

	observables []source
	overlap     string
	order       operator.Order
	state       string

	noiseRules       []string
	noiseFile        string
	allowUnusedNoise bool

	thresholds        []float64
	maxWeight         int
	noPrune, simplify bool
	run               propagate.Options

	device        string
	deviceBytes   int64
	wire          string
	exchangeBytes int64

	json, stats            bool
	plotFile, operatorFile string
}

// A source is an observable as it was given: its text, or the name of its file.
type source struct {
	name   string
	isFile bool
}

// These are the values of --gradient and --overlap when they are given alone.
const (
	allParameters = "all"
	sameOperator  = "self"
)

// A usageError is a fault in the command line.
type usageError struct{ error }

func (usageError) ExitCode() int { return 2 }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

const synopsis = `Usage: pauli (--circuit FILE | --kicked-ising STEPS) (--observable TEXT | --observable-file FILE) [flags]

Computes <state|U† O U|state> by Pauli propagation. Start it with "rankwire run -n N" to use N cores or GPUs.

Examples:
  rankwire run -n 2 pauli --circuit kicked_ising_20.qasm --observable Z62 --min-abs-coeff 1e-3
  pauli --circuit ansatz.qasm --param-file angles.txt --observable-file h2.txt --gradient
  pauli --kicked-ising 5 --kick 0:pi/2:5 --observable Z62 --min-abs-coeff 1e-4 --json

Flags:
`

func (s *settings) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("pauli", pflag.ContinueOnError)
	f.SortFlags = false
	f.StringVar(&s.circuitFile, "circuit", "", "OpenQASM 2 or 3 `file`, or - for standard input")
	f.Func("param", "set an input: `NAME=VALUE`; a list or FROM:TO:COUNT sweeps it; may be repeated", s.params.parseFlag)
	f.StringVar(&s.paramFile, "param-file", "", "read inputs from a `file`: NAME=VALUE on each line, or a JSON object")
	f.IntVar(&s.repeat, "repeat", 1, "run the circuit `n` times over, as a layer")
	f.BoolVar(&s.flatten, "flatten", false, "truncate and add noise after each standard gate, inside every defined gate")
	f.IntVar(&s.model.Steps, "kicked-ising", 0, "use the 127-qubit kicked Ising circuit with this many `steps`")
	f.Func("kick", "its rx `angles`: a list such as pi/8,pi/4, or FROM:TO:COUNT (default pi/4)", func(v string) error { return s.params.add("kick", v) })
	f.Func("bond", "its rzz `angles` (default -pi/2)", func(v string) error { return s.params.add("bond", v) })
	f.BoolVar(&s.model.FinalKick, "final-kick", false, "end it with one more layer of rx")

	f.Func("observable", "a `sum` of Pauli strings such as \"0.5*X13 Y9 - Z2\", or "+meanZ+" for the magnetisation; may be repeated", s.addObservable(false))
	f.Func("observable-file", "read an observable from a `file`; may be repeated", s.addObservable(true))
	f.StringVar(&s.overlap, "overlap", "", "compute Tr(B U†OU)/2^n in place of an expectation value; B is O, or this `sum`")
	f.Lookup("overlap").NoOptDefVal = sameOperator
	f.BoolVar(&s.eachStep, "each-step", false, "print the value after each layer of --repeat or --kicked-ising")
	f.StringVar(&s.gradient, "gradient", "", "print derivatives by all inputs, by a list of `names`, or by the gates' angles (=angles)")
	f.Lookup("gradient").NoOptDefVal = allParameters
	f.StringVar(&s.state, "initial-state", "", "a product `state` such as 01+-, or \"+ 3=1 5-9=THETA:PHI\" (default all 0)")
	f.Func("qubit0", "the `end` of a dense label that is qubit 0: left, or right as in Qiskit", s.setOrder)
	f.StringArrayVar(&s.noiseRules, "noise", nil, "a `rule` such as \"2q: depolarizing 0.01\"; may be repeated")
	f.StringVar(&s.noiseFile, "noise-file", "", "read noise rules from a `file`, one per line")
	f.BoolVar(&s.allowUnusedNoise, "allow-unused-noise", false, "accept noise rules that match nothing, as in a whole device's model")

	f.Func("min-abs-coeff", "after each gate, drop terms with |c| at or below this `threshold` (default 0, exact)", s.setThreshold)
	f.Func("sweep", "run once for each of these `thresholds`, such as 1e-3,1e-4,1e-5", s.setThresholds)
	f.IntVar(&s.maxWeight, "max-weight", 0, "after each gate, drop terms with more than `n` factors")
	f.Func("max-terms", "raise the threshold as needed to keep at most `n` terms", s.setMaxTerms)
	f.Func("max-memory", "raise the threshold as needed to keep each rank's terms within this `size`, such as 8GiB", setBytes(&s.run.RankBytes))
	f.BoolVar(&s.noPrune, "no-prune", false, "keep the terms that cannot add to the value")
	f.BoolVar(&s.simplify, "simplify", false, "cancel and merge rotations at any threshold, not only up to 1e-12")

	f.StringVar(&s.run.Checkpoint, "checkpoint", "", "save progress to this `file`, and resume from it if it exists")
	f.DurationVar(&s.run.CheckpointEvery, "checkpoint-every", 5*time.Minute, "time between checkpoints")
	f.StringVar(&s.operatorFile, "write-operator", "", "write the evolved operator to this `file`; implies --no-prune")
	f.StringVar(&s.plotFile, "plot", "", "draw the values in this .svg, .png or .pdf `file`")
	f.BoolVar(&s.json, "json", false, "print one JSON object")
	f.BoolVar(&s.stats, "stats", false, "print each rank's exchange statistics too")

	f.StringVar(&s.device, "device", "cpu", "cpu, cuda, or host for the device code on a simulated device")
	f.Func("device-memory", "let each rank use this `size` of device memory (default its share of the device)", setBytes(&s.deviceBytes))
	f.StringVar(&s.wire, "wire", "auto", "how terms move between devices: auto, nccl, ipc or staged")
	f.Func("exchange-bytes", "cap each rank's receive memory at this `size`", setBytes(&s.exchangeBytes))
	return f
}

func (s *settings) addObservable(isFile bool) func(string) error {
	return func(v string) error {
		if strings.TrimSpace(v) == "" {
			return errors.New("it is empty, so the observable has no terms")
		}
		s.observables = append(s.observables, source{v, isFile})
		return nil
	}
}

func parseFlags(args []string, help io.Writer) (*settings, error) {
	s := &settings{thresholds: []float64{0}}
	f := s.flags()
	f.VisitAll(func(flag *pflag.Flag) {
		repeatable := slices.Contains([]string{"param", "observable", "observable-file", "noise"}, flag.Name)
		if !repeatable {
			flag.Value = &singleValue{Value: flag.Value}
		}
	})
	f.Usage = func() { fmt.Fprint(help, synopsis, new(settings).flags().FlagUsages()) }
	if err := f.Parse(args); errors.Is(err, pflag.ErrHelp) {
		return nil, err
	} else if err != nil {
		return nil, usageError{err}
	}
	s.noPrune = s.noPrune || s.operatorFile != ""
	if err := s.checkInputs(f); err != nil {
		return nil, err
	}
	if err := s.checkRun(f.Changed); err != nil {
		return nil, err
	}
	return s, s.checkFiles()
}

func (s *settings) checkInputs(f *pflag.FlagSet) error {
	given := f.Changed
	switch {
	case f.NArg() > 0:
		return usagef("unexpected argument %q: put quotes around a value that has spaces, and = before one of --gradient or --overlap", f.Arg(0))
	case (s.circuitFile != "") == given("kicked-ising"):
		return usagef("give either --circuit or --kicked-ising; --help lists the flags")
	case s.circuitFile != "" && (given("kick") || given("bond") || given("final-kick")):
		return usagef("--kick, --bond and --final-kick belong to --kicked-ising, not to --circuit")
	case s.circuitFile == "" && given("repeat"):
		return usagef("--repeat belongs to --circuit; --kicked-ising takes the number of steps itself")
	case s.repeat < 1:
		return usagef("--repeat must be at least 1")
	case s.eachStep && !given("repeat") && s.model.Steps < 1:
		return usagef("--each-step needs --repeat, or --kicked-ising with at least one step")
	case len(s.observables) == 0:
		return usagef("give either --observable or --observable-file")
	case given("overlap") && (s.overlap == "" || given("initial-state")):
		return usagef("--overlap takes an operator, or none, in place of --initial-state")
	case given("gradient") && s.gradient == "":
		return usagef("--gradient= needs the names of parameters")
	}
	return nil
}

func (s *settings) checkRun(given func(string) bool) error {
	switch {
	case given("min-abs-coeff") && given("sweep"):
		return usagef("give --min-abs-coeff or --sweep, not both")
	case given("max-weight") && s.maxWeight < 1:
		return usagef("--max-weight must be at least 1")
	case given("max-weight") && s.simplify:
		return usagef("--simplify would move gates past the points where --max-weight acts; give one of them")
	case s.device == "cpu" && (given("wire") || given("device-memory")):
		return usagef("--wire and --device-memory need --device cuda or host")
	case s.isSweep() && (s.run.Checkpoint != "" || s.operatorFile != ""):
		return usagef("--checkpoint and --write-operator need a single run, not a sweep or several observables")
	case given("checkpoint-every") && (s.run.Checkpoint == "" || s.run.CheckpointEvery < 0):
		return usagef("--checkpoint-every needs --checkpoint, and a time that is not negative")
	case s.gradient != "" && s.device != "cpu":
		return usagef("--gradient runs on CPUs only, not with --device %s", s.device)
	case s.gradient != "" && (s.run.Checkpoint != "" || s.operatorFile != "" || s.eachStep):
		return usagef("--gradient does not go with --checkpoint, --write-operator or --each-step")
	}
	return nil
}

// isSweep reports whether the command makes more than one run.
func (s *settings) isSweep() bool {
	return len(s.params.swept) > 0 || len(s.observables)*len(s.thresholds) > 1
}

// many reports whether the command prints more than one value.
func (s *settings) many() bool { return s.isSweep() || s.eachStep }
