package jobenv

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Process is what a process can learn of how it was started.
type Process struct {
	PID    int
	Getenv func(string) string

	// Ancestors returns the environments that its parent, its parent's parent and
	// so on started with, as far as they can be read. It may be nil.
	Ancestors func() []func(string) string
}

// Load completes r from this process's environment, as [Rank.Fill] does. If the
// rank came from there, Load sets [JoinedVar], so that a program which this one
// starts does not take itself for the same rank.
func (r *Rank) Load() error {
	p := Process{PID: os.Getpid(), Getenv: os.Getenv, Ancestors: readAncestors}
	fromEnvironment := r.Size == 0
	if err := r.Fill(p); err != nil || !fromEnvironment {
		return err
	}
	if r.nested { // or all of that launcher's ranks would use one GPU
		os.Unsetenv(DeviceVar)
	}
	if claims := p.trimmed().claims(); claims != os.Getenv(JoinedVar) {
		return os.Setenv(JoinedVar, claims)
	}
	return nil
}

func (p Process) trimmed() Process {
	lookup := p.Getenv
	p.Getenv = func(name string) string { return strings.TrimSpace(lookup(name)) }
	return p
}

// claims returns the value of [JoinedVar] once p has joined: "FINGERPRINT:PID" for
// each family in its environment. The outer ones count too, or a child would fall back on them.
func (p Process) claims() string {
	var all []string
	for _, f := range families {
		if !f.present(p.Getenv) {
			continue
		}
		owner := p.owner(f)
		if owner == "" {
			owner = strconv.Itoa(p.PID)
		}
		all = append(all, f.fingerprint(p.Getenv)+":"+owner)
	}
	return strings.Join(all, ",")
}

// owner returns the id of the process that has joined by f's variables, or nothing.
func (p Process) owner(f family) string {
	prefix := f.fingerprint(p.Getenv) + ":"
	for claim := range strings.SplitSeq(p.Getenv(JoinedVar), ",") {
		if pid, found := strings.CutPrefix(claim, prefix); found {
			return pid
		}
	}
	return ""
}

func (p Process) takenByAnother(f family) bool {
	return !slices.Contains([]string{"", strconv.Itoa(p.PID)}, p.owner(f))
}

// UnderAnotherLauncher reports whether a running process has its rank from a launcher
// other than ours, such as an mpirun that one of our ranks started.
func UnderAnotherLauncher(pid int) bool {
	getenv, err := readEnviron(pid)
	if err != nil {
		return false
	}
	p := Process{PID: pid, Getenv: getenv, Ancestors: func() []func(string) string { return environsFrom(parentOf(pid)) }}
	f, _ := p.innermost()
	// A RANK that the user gave, or torchrun's, makes no MPI world.
	return !slices.Contains([]string{"", RankVar, "RANK"}, f.rank)
}

func readAncestors() []func(string) string { return environsFrom(os.Getppid()) }

// environsFrom reads a process and its ancestors. It needs Linux's /proc, and stops at the
// first process of another user.
func environsFrom(first int) (all []func(string) string) {
	const most = 64
	for pid := first; pid > 0 && len(all) < most; pid = parentOf(pid) {
		getenv, err := readEnviron(pid)
		if err != nil {
			break
		}
		all = append(all, getenv)
	}
	return all
}

func readEnviron(pid int) (getenv func(string) string, err error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	values := map[string]string{}
	for entry := range strings.SplitSeq(string(data), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = strings.TrimSpace(value)
	}
	return func(name string) string { return values[name] }, err
}

// parentOf returns 0 if it cannot tell.
func parentOf(pid int) (parent int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	_, _ = fmt.Sscan(rest, &parent)
	return parent
}
