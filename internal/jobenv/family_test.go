package jobenv

import (
	"fmt"
	"strings"
	"testing"
)

const (
	ours     = " RANKWIRE_RANK=1 RANKWIRE_SIZE=2 RANKWIRE_JOB=j RANKWIRE_LAUNCHER=present RANKWIRE_DEVICE=1 RANK=1 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=rankwire-j"
	openMPI  = " OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 PMIX_NAMESPACE=ns"
	step     = " SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4 SLURM_JOB_ID=7 SLURM_STEP_ID=0"
	torchrun = " RANK=4 WORLD_SIZE=5 TORCHELASTIC_RUN_ID=t"
	exported = " RANK=5 WORLD_SIZE=6"
)

// process has an environment, and ancestors with theirs.
func process(pid int, env string, ancestors ...string) Process {
	return Process{PID: pid, Getenv: environment(strings.Fields(env + meeting)...), Ancestors: func() (all []func(string) string) {
		for _, env := range ancestors {
			all = append(all, environment(strings.Fields(env)...))
		}
		return all
	}}
}

func world(p Process) string {
	var r Rank
	if err := r.Fill(p); err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%d of %d in %s", r.Rank, r.Size, r.Job)
}

func TestTheInnermostLauncherWins(t *testing.T) {
	for name, c := range map[string]struct {
		p    Process
		want string
	}{
		"mpirun under an image's defaults": {process(1, "RANK=0 WORLD_SIZE=1"+openMPI), "2 of 3 in ns"},
		"defaults that a wrapper sets":     {process(1, "RANK=0 WORLD_SIZE=1"+openMPI, openMPI, ""), "2 of 3 in ns"},
		"half of those defaults":           {process(1, "RANK=0"+openMPI), "2 of 3 in ns"},
		"mpirun in a pod":                  {process(1, exported+openMPI, exported), "2 of 3 in ns"},
		"srun from such a shell":           {process(1, exported+step), "3 of 4 in 7.0"},
		"a script's own ranks in a step":   {process(1, exported+step, step), "5 of 6 in default"},
		"torchrun in a step":               {process(1, torchrun+step, step), "4 of 5 in t"},
		"mpirun under torchrun":            {process(1, torchrun+openMPI, torchrun, ""), "2 of 3 in ns"},
		"ours in a step":                   {process(1, ours+step, ours+step, step), "1 of 2 in j"},
		"ours with RANK changed":           {process(1, ours+" RANK=0 MASTER_PORT=1", ours, ""), "1 of 2 in j"},
		"mpirun in a rank of ours":         {process(1, ours+openMPI, ours, ""), "2 of 3 in j.ns"},
		"torchrun in a rank of ours":       {process(1, ours+torchrun, ours, ""), "4 of 5 in j.t"},
		"only torchrun's part of ours":     {process(1, "RANK=1 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=rankwire-j"), "0 of 1 in default"},
	} {
		if got := world(c.p); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestWhatARankStartsIsNoRank(t *testing.T) {
	for _, env := range []string{ours + step, torchrun + step, openMPI + " RANK=0", "JOB_COMPLETION_INDEX=1 RANKWIRE_SIZE=2"} {
		before := world(process(10, env))
		env += " " + JoinedVar + "=" + process(10, env).claims()
		if got := world(process(10, env)); got != before {
			t.Errorf("%s: a second join is %s, and the first %s", env, got, before)
		}
		env += " " + JoinedVar + "=" + process(11, env).claims()
		for pid := 11; pid <= 12; pid++ { // the child's second join, and a grandchild
			if got := world(process(pid, env)); !strings.HasPrefix(got, "0 of 1 ") {
				t.Errorf("%s: process %d is %s", env, pid, got)
			}
		}
		if got := world(process(12, env+" PMI_RANK=6 PMI_SIZE=7")); !strings.HasPrefix(got, "6 of 7 ") {
			t.Errorf("%s: a rank of the child's mpiexec is %s", env, got)
		}
	}
}

func TestTorchrunsNodesMeetWithDifferentRestartCounts(t *testing.T) {
	if a, b := world(process(1, torchrun+" TORCHELASTIC_RESTART_COUNT=1")), world(process(1, torchrun+" TORCHELASTIC_RESTART_COUNT=0")); a != b {
		t.Errorf("one is %s, and the other %s", a, b)
	}
}
