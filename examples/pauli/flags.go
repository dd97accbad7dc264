package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/rankwire/rankwire/examples/pauli/ising"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
	"github.com/rankwire/rankwire/examples/pauli/qasm"
)

// settings holds the command line.
type settings struct {
	circuitFile string
	flatten     bool
	model       ising.Model // used without a circuit file
	kicks       []float64   // one run, or one sweep, for each

	observable, observableFile string
	order                      operator.Order
	state                      string
	noiseRules                 []string
	noiseFile                  string

	thresholds []float64
	maxWeight  int
	noPrune    bool
	run        propagate.Options

	device        string
	deviceBytes   int64
	wire          string
	exchangeBytes int64

	json, stats            bool
	plotFile, operatorFile string
}

// A usageError is a fault in the command line.
type usageError struct{ error }

func (usageError) ExitCode() int { return 2 }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

const synopsis = `Usage: pauli (--circuit FILE | --kicked-ising STEPS) (--observable TEXT | --observable-file FILE) [flags]

Computes <state|U† O U|state> by Pauli propagation. Start it with "rankwire run -n N" to use N cores or GPUs.

Examples:
  rankwire run -n 2 pauli --circuit kicked_ising_20.qasm --observable Z62 --min-abs-coeff 1e-3
  pauli --kicked-ising 5 --kick 0:pi/2:5 --observable Z62 --min-abs-coeff 1e-4 --json

Flags:
`

func (s *settings) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("pauli", pflag.ContinueOnError)
	f.SortFlags = false
	f.StringVar(&s.circuitFile, "circuit", "", "OpenQASM 2.0 `file`, or - for standard input")
	f.BoolVar(&s.flatten, "flatten", false, "truncate and add noise after each gate inside a defined gate, not after the whole")
	f.IntVar(&s.model.Steps, "kicked-ising", 0, "use the 127-qubit kicked Ising circuit with this many `steps`")
	f.Func("kick", "its rx `angles`: a list such as pi/8,pi/4, or FROM:TO:COUNT (default pi/4)", func(v string) (err error) {
		s.kicks, err = parseAngles(v)
		return err
	})
	f.Func("bond", "its rzz `angle` (default -pi/2)", func(v string) (err error) {
		s.model.Bond, err = qasm.Evaluate(v)
		return err
	})
	f.BoolVar(&s.model.FinalKick, "final-kick", false, "end it with one more layer of rx")

	f.StringVar(&s.observable, "observable", "", "a sum of Pauli strings such as \"0.5*X13 Y9 - Z2\", or "+meanZ+" for the magnetisation")
	f.StringVar(&s.observableFile, "observable-file", "", "read the observable from a `file`")
	f.StringVar(&s.state, "initial-state", "", "a product `state` such as 01+-, or \"+ 3=1 5-9=THETA:PHI\" (default all 0)")
	f.Func("qubit0", "the `end` of a dense label that is qubit 0: left, or right as in Qiskit", s.setOrder)
	f.StringArrayVar(&s.noiseRules, "noise", nil, "a `rule` such as \"2q: depolarizing 0.01\"; may be repeated")
	f.StringVar(&s.noiseFile, "noise-file", "", "read noise rules from a `file`, one per line")

	f.Func("min-abs-coeff", "after each gate, drop terms with |c| at or below this `threshold` (default 0, exact)", s.setThreshold)
	f.Func("sweep", "run once for each of these `thresholds`, such as 1e-3,1e-4,1e-5", s.setThresholds)
	f.IntVar(&s.maxWeight, "max-weight", 0, "after each gate, drop terms with more than `n` factors")
	f.Func("max-terms", "raise the threshold as needed to keep at most `n` terms", s.setMaxTerms)
	f.Func("max-memory", "raise the threshold as needed to keep each rank's terms within this `size`, such as 8GiB", setBytes(&s.run.RankBytes))
	f.BoolVar(&s.noPrune, "no-prune", false, "keep the terms that cannot add to the value")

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

func parseFlags(args []string, help io.Writer) (*settings, error) {
	s := &settings{model: ising.Model{Bond: -math.Pi / 2}, kicks: []float64{math.Pi / 4}, thresholds: []float64{0}}
	f := s.flags()
	f.Usage = func() { fmt.Fprint(help, synopsis, f.FlagUsages()) }
	if err := f.Parse(args); errors.Is(err, pflag.ErrHelp) {
		return nil, err
	} else if err != nil {
		return nil, usageError{err}
	}
	s.noPrune = s.noPrune || s.operatorFile != ""
	switch given := f.Changed; {
	case f.NArg() > 0:
		return nil, usagef("unexpected argument %q: put quotes around a value that has spaces", f.Arg(0))
	case (s.circuitFile != "") == given("kicked-ising"):
		return nil, usagef("give either --circuit or --kicked-ising; --help lists the flags")
	case s.circuitFile != "" && (given("kick") || given("bond") || given("final-kick")):
		return nil, usagef("--kick, --bond and --final-kick belong to --kicked-ising, not to --circuit")
	case given("observable") == (s.observableFile != ""):
		return nil, usagef("give either --observable or --observable-file")
	case given("min-abs-coeff") && given("sweep"):
		return nil, usagef("give --min-abs-coeff or --sweep, not both")
	case given("max-weight") && s.maxWeight < 1:
		return nil, usagef("--max-weight must be at least 1")
	case s.device == "cpu" && (given("wire") || given("device-memory")):
		return nil, usagef("--wire and --device-memory need --device cuda or host")
	case s.many() && (s.run.Checkpoint != "" || s.operatorFile != ""):
		return nil, usagef("--checkpoint and --write-operator need a single run, not a sweep")
	case given("checkpoint-every") && (s.run.Checkpoint == "" || s.run.CheckpointEvery < 0):
		return nil, usagef("--checkpoint-every needs --checkpoint, and a time that is not negative")
	}
	return s, s.checkFiles()
}

// many reports whether the command makes more than one run.
func (s *settings) many() bool { return len(s.kicks)*len(s.thresholds) > 1 }

func (s *settings) setOrder(v string) error {
	if s.order = map[string]operator.Order{"left": operator.Left, "right": operator.Right}[strings.ToLower(v)]; s.order == operator.Unstated {
		return errors.New("it is left or right")
	}
	return nil
}

func (s *settings) setThresholds(v string) error {
	s.thresholds = nil
	for item := range strings.SplitSeq(v, ",") {
		threshold, err := qasm.Evaluate(item)
		if err != nil || threshold < 0 {
			return fmt.Errorf("%.40q is not a threshold: give 0 or more, such as 1e-4 or 2^-14", item)
		}
		s.thresholds = append(s.thresholds, threshold)
	}
	return nil
}

func (s *settings) setThreshold(v string) error {
	if strings.Contains(v, ",") {
		return errors.New("it takes one number; --sweep takes a list")
	}
	return s.setThresholds(v)
}

func (s *settings) setMaxTerms(v string) error {
	n, err := strconv.ParseFloat(v, 64)
	if err != nil || n != math.Trunc(n) || n < 1 || n > 1e18 {
		return errors.New("give a whole number from 1 up, such as 5000000 or 5e6")
	}
	s.run.MaxTerms = int64(n)
	return nil
}

func setBytes(target *int64) func(string) error {
	return func(v string) error {
		n, err := humanize.ParseBytes(v)
		if err != nil || n < 1 || n > math.MaxInt64 || strings.Contains(v, ",") {
			return errors.New("give a size such as 65536, 64KiB or 8GB")
		}
		*target = int64(n)
		return nil
	}
}

const maxAngles = 10_000

// parseAngles reads a list of expressions, or FROM:TO:COUNT.
func parseAngles(v string) (angles []float64, err error) {
	separator := ","
	if strings.Contains(v, ":") {
		separator = ":"
	}
	for item := range strings.SplitSeq(v, separator) {
		angle, err := qasm.Evaluate(item)
		if err != nil {
			return nil, err
		}
		angles = append(angles, angle)
	}
	if separator == "," {
		return angles, nil
	}
	if len(angles) != 3 || angles[2] != math.Trunc(angles[2]) || angles[2] < 2 || angles[2] > maxAngles {
		return nil, fmt.Errorf("a range is FROM:TO:COUNT, with 2 to %d angles", maxAngles)
	}
	from, to, count := angles[0], angles[1], angles[2]
	angles = nil
	for i := 0.0; i < count; i++ {
		angles = append(angles, from+(to-from)*i/(count-1))
	}
	return angles, nil
}
