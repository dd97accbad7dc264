package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/launcher"
)

// programFlags are the flags that each of a job's programs can have.
type programFlags struct {
	hostListFlags
	ranks, perHost int
	env            []string
	dir            string
}

func (p *programFlags) register(f *pflag.FlagSet) {
	f.IntVarP(&p.ranks, "ranks", "n", 0, "`number` of ranks (default: the hosts' slots, or one per GPU, or one per core)")
	p.hostListFlags.register(f)
	f.IntVarP(&p.perHost, "npernode", "N", 0, "`number` of ranks on each host")
	f.StringArrayVarP(&p.env, "env", "x", nil, "give the ranks a variable: `NAME[=value]`")
	f.StringVar(&p.dir, "wdir", "", "working `directory` of the ranks")
}

// program returns what the flags say, without a command.
func (p *programFlags) program() (program launcher.Program, err error) {
	program = launcher.Program{Ranks: p.ranks, PerHost: p.perHost, Dir: p.dir}
	for name, n := range map[string]int{"ranks": p.ranks, "npernode": p.perHost} {
		if p.set.Changed(name) && (n < 1 || n > jobenv.MaxSize) {
			return program, fmt.Errorf("--%s %d: want 1 to %d ranks", name, n, jobenv.MaxSize)
		}
	}
	for _, entry := range p.env {
		if !strings.Contains(entry, "=") {
			value, set := os.LookupEnv(entry)
			if !set {
				return program, fmt.Errorf("-x %s: that variable is not set", entry)
			}
			entry += "=" + value
		}
		program.Env = append(program.Env, entry)
	}
	program.Hosts, err = p.read()
	return program, err
}

const colonHint = `to pass ":" to the program, put -- before the program's name`

// splitPrograms cuts mpirun's "a : -n 4 b" into the first command and the later
// programs. jobFlags are all the flags of `rankwire run`.
func splitPrograms(jobFlags *pflag.FlagSet, args []string) (first []string, more []launcher.Program, err error) {
	var parts [][]string
	start := 0
	for i := 1; i < len(args); i++ {
		if args[i] != ":" || i+1 == len(args) {
			continue
		}
		afterFlag := strings.HasPrefix(args[i-1], "-") // so it may be that flag's value, as in `cut -d :`
		switch rest := args[i+1:]; {
		case startsProgram(jobFlags, rest), !afterFlag && startsWithShortFlag(rest):
			parts = append(parts, args[start:i])
			start = i + 1
		case !afterFlag && namesProgram(rest[0]):
			return nil, nil, usagef("after \":\": %s may be another program or an argument; to run it, write \": -n N %[1]s\"\n%s", rest[0], colonHint)
		}
	}
	parts = append(parts, args[start:])
	for _, part := range parts[1:] {
		program, err := parseProgram(jobFlags, part)
		if err != nil {
			return nil, nil, usagef("after \":\": %w\n%s", err, colonHint)
		}
		more = append(more, program)
	}
	return parts[0], more, nil
}

// startsProgram reports whether the words after a colon start with a flag of ours.
// -f alone does not count, because of `cut -d : -f 1`.
func startsProgram(jobFlags *pflag.FlagSet, words []string) bool {
	if len(words) > 2 && words[0] == "-f" {
		words = words[2:]
	}
	if len(words) == 0 || !strings.HasPrefix(words[0], "-") {
		return false
	}
	name, _, _ := strings.Cut(strings.TrimLeft(words[0], "-"), "=")
	if short := strings.TrimRight(name, "0123456789"); len(short) == 1 { // -n 4 or -n4
		return short != "f" && short != "h" && jobFlags.ShorthandLookup(short) != nil
	}
	return name != "help" && jobFlags.Lookup(name) != nil
}

// startsWithShortFlag recognises -f FILE, -Hhost and -xNAME, which other programs
// have too, when a program can follow them.
func startsWithShortFlag(words []string) bool {
	if words[0] == "-f" {
		return len(words) > 2
	}
	return len(words) > 1 && (strings.HasPrefix(words[0], "-H") || strings.HasPrefix(words[0], "-x"))
}

// namesProgram reports whether a word is an executable, a Go file or a directory of Go files.
func namesProgram(word string) bool {
	if _, err := exec.LookPath(word); err == nil {
		return true
	}
	isGo := func(entry os.DirEntry) bool { return strings.HasSuffix(entry.Name(), ".go") }
	entries, _ := os.ReadDir(word) // most words are no directory
	return strings.HasSuffix(word, ".go") || strings.HasPrefix(word, "./") && slices.ContainsFunc(entries, isGo)
}

func parseProgram(jobFlags *pflag.FlagSet, words []string) (program launcher.Program, err error) {
	var p programFlags
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.SetOutput(io.Discard)
	f.SetInterspersed(false)
	p.register(f)
	if err := f.Parse(withTwoDashes(jobFlags, words)); err != nil {
		return program, fmt.Errorf("%w; a later program takes -n, -N, -H, --hostfile, -x and --wdir", plainNumberError(err))
	}
	if f.NArg() == 0 {
		return program, errors.New("no program to run")
	}
	if program, err = p.program(); err != nil {
		return program, err
	}
	if len(jobenv.Scrub(program.Env)) != len(program.Env) {
		return program, errors.New("a RANKWIRE_ setting is the whole job's; give it before the first program")
	}
	program.Program, program.Args = f.Arg(0), f.Args()[1:]
	return program, nil
}

// withTwoDashes lets long flags have one dash, as in mpirun's -np and -hostfile.
// It stops at the program, whose arguments are its own.
func withTwoDashes(flags *pflag.FlagSet, args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && strings.HasPrefix(args[i], "-") && args[i] != "--"; i++ {
		name, _, attached := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		flag := flags.Lookup(name)
		if len(name) == 1 {
			flag = flags.ShorthandLookup(name)
		} else if flag != nil && !strings.HasPrefix(args[i], "--") {
			args[i] = "-" + args[i]
		}
		if flag != nil && flag.NoOptDefVal == "" && !attached {
			i++ // its value
		}
	}
	return args
}
