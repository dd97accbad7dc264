//go:build linux && cluster

package integration

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func init() { packages = append(packages, "../examples/pauli") }

const (
	threeHosts = "-H 10.77.0.1:2,10.77.0.2,10.77.0.3 "
	circuit    = "../examples/pauli/circuits/kicked_ising_20.qasm"
)

// pauli runs the Pauli simulator under a launcher's command, and checks its
// answer against a run alone.
func pauli(t *testing.T, launch []string) {
	t.Helper()
	job := []string{filepath.Join(bin, "pauli"), "--circuit", must(filepath.Abs(circuit)), "--observable", "Z62", "--min-abs-coeff", "1e-3", "--no-prune", "--json"}
	var results [2]struct {
		Value float64
		Terms int `json:"final_terms"`
	}
	for i, args := range [][]string{job, slices.Concat(launch, job)} {
		p := start(t, args...).exits(0)
		if err := json.Unmarshal([]byte(p.stdout.String()), &results[i]); err != nil {
			p.fatalf("%v", err)
		}
	}
	if alone, got := results[0], results[1]; alone.Terms < 100 || got.Terms != alone.Terms || math.Abs(got.Value-alone.Value) > 1e-12 {
		t.Errorf("got %+v, and alone %+v", got, alone)
	}
}

// overSSH returns a lab of three hosts, and the command that launches on them.
func overSSH(t *testing.T) (*lab, func(flags string) []string) {
	l := newLab(t, 3)
	path := l.sshd(3)
	return l, func(flags string) []string {
		return l.on(head, append([]string{path, rankwire}, strings.Fields(flags)...)...)
	}
}

func TestClusterOverSSH(t *testing.T) {
	_, launch := overSSH(t)
	pauli(t, launch("run "+threeHosts))
	pauli(t, launch("run --transport nats "+threeHosts))
	pauli(t, launch("run --plaintext --ports 7000-7009 -H localhost "+threeHosts))
	doctor := start(t, launch("doctor "+threeHosts)...).exits(0)
	doctor.await(&doctor.stdout, 1, "each of 3 hosts reaches every other")
	start(t, launch("run -H 10.77.0.1,nobody@10.77.0.2 true")...).exits(1, "(?s)host 10.77.0.2: .*Permission denied")
	start(t, launch("run --listen 10.66.0.1 -H 10.77.0.1 true")...).exits(1, "(?s)cannot reach the launcher.*10.66.0.1.*unreachable")
}

func TestClusterReportsAPartition(t *testing.T) {
	l, launch := overSSH(t)
	p := start(t, launch("run --heartbeat-timeout 3 --grace 1 "+threeHosts+scenario+" sum -until /no/such")...)
	pids := p.ready(4)
	l.drop(3, "10.77.0.0/24")
	p.exits(1, "first cause: rank 3 on 10.77.0.3: unresponsive")
	allGone(t, pids[0], pids[1], pids[2], pids[3])
}

func TestClusterSurvivesAPartition(t *testing.T) {
	l, launch := overSSH(t)
	file := filepath.Join(l.dir, "stop")
	p := start(t, launch("run --heartbeat-timeout 3 --on-failure continue "+threeHosts+scenario+" resilient -until "+file)...)
	pids := p.ready(4)
	l.drop(1, "10.77.0.0/24")
	p.await(&p.stderr, 2, "the job continues")
	writeFile(t, file, "")
	p.exits(0, "ranks 0-1 on 10.77.0.1: unresponsive").await(&p.stdout, 2, "finished with 2")
	allGone(t, pids[0], pids[1])
}

func TestClusterDoctorFindsAFirewall(t *testing.T) {
	l, launch := overSSH(t)
	l.drop(2, "10.77.0.3")
	doctor := start(t, launch("doctor "+threeHosts)...).exits(1)
	doctor.await(&doctor.stdout, 1, `(?s)fail +network .*(0.2 hears nothing from 10.77.0.3|0.3 hears nothing from 10.77.0.2).*--ports`)
}

func TestClusterUnderMpirun(t *testing.T) {
	l := newLab(t, 0)
	meeting := l.serve()
	for _, mpirun := range []string{"mpirun.openmpi --allow-run-as-root --oversubscribe", "mpirun.mpich -launcher fork -iface lo"} {
		launch := l.on(head, slices.Concat(meeting, strings.Fields(mpirun+" -n 3"))...)
		pauli(t, launch)
		// An image may export a world of one, and a rank may start another program.
		launch = l.on(head, slices.Concat(meeting, strings.Fields("RANK=0 WORLD_SIZE=1 "+mpirun+" -n 3"))...)
		p := start(t, append(launch, scenario, "spawn", scenario, "where")...).exits(0)
		p.await(&p.stdout, 3, `0 of 1 on`)
		p = start(t, append(launch, scenario, "where")...).exits(0)
		p.await(&p.stdout, 3, `of 3 on \S+, local \d of 3, shm`)
	}
}

func TestClusterWithOnlyIPv6(t *testing.T) {
	l := newLab(t, 2)
	l.sh(head, "ip -4 addr flush dev hub; ip addr add fd77::100/64 dev hub nodad")
	for host := 1; host <= 2; host++ {
		l.sh(host, fmt.Sprintf("ip -4 addr flush dev eth0; ip addr add fd77::%d/64 dev eth0 nodad", host))
	}
	start(t, l.on(head, l.sshd(2), rankwire, "run", "-H", "localhost,[fd77::1],fd77::2", scenario, "sum", "-steps", "3")...).exits(0, "^$").ready(3)
}

func TestClusterContainersWithOneHostname(t *testing.T) {
	p := start(t, newLab(t, 0).on(head, rankwire, "run", "-H", "localhost:3", "unshare", "--pid", "--fork", "--mount-proc", scenario, "where")...)
	p.exits(0, "^rankwire: some ranks on localhost use TCP in place of shared memory: .*\n$").await(&p.stdout, 3, "of 3, tcp")
}

func TestClusterRunsAnMPIProgram(t *testing.T) {
	l := newLab(t, 2)
	hello := compile(t, "hello", "mpicc.mpich @")
	start(t, l.on(head, l.sshd(2), rankwire, "run", "-H", "10.77.0.1:2,10.77.0.2", hello)...).exits(0, "^$").prints("0 of 3", "1 of 3", "2 of 3")
}
