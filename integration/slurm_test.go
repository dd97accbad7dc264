//go:build linux && cluster

package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A slurmLab submits jobs from the head of a lab that runs Slurm.
type slurmLab struct {
	*lab
	env []string
}

func newSlurmLab(t *testing.T, proctrack string) slurmLab {
	l := newLab(t, 2)
	return slurmLab{l, []string{l.slurm(proctrack), "XDG_CACHE_HOME=" + l.dir, "PATH=" + bin + ":" + os.Getenv("PATH")}}
}

// command splits line at spaces, and adds further arguments.
func (s slurmLab) command(line string, args ...string) []string {
	return s.on(head, slices.Concat(s.env, strings.Fields(line), args)...)
}

func (s slurmLab) run(line string, args ...string) *process {
	s.t.Helper()
	return start(s.t, s.command(line, args...)...)
}

// A batchJob is a job of sbatch, whose output goes to a file.
type batchJob struct {
	slurmLab
	id, file string
}

func (s slurmLab) sbatch(flags, script string) batchJob {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "output")
	id := s.run("sbatch --parsable -o "+file+" "+flags, "--wrap", script).exits(0).stdout.String()
	return batchJob{s, strings.TrimSpace(id), file}
}

func (j batchJob) output() string {
	data, _ := os.ReadFile(j.file) // absent until the job starts
	return string(data)
}

// await waits until the output has text n times.
func (j batchJob) await(n int, text string) {
	j.t.Helper()
	if !eventually(func() bool { return strings.Count(j.output(), text) >= n }) {
		j.t.Fatalf("job %s did not print %q %d times:\n%s", j.id, text, n, j.output())
	}
}

func TestClusterUnderSlurm(t *testing.T) {
	s := newSlurmLab(t, "linuxproc")
	srun := strings.Join(s.serve(), " ") + " srun -n 3 "
	pauli(t, s.command(srun))
	s.run(srun+"scenario exit -victim 1 -code 7").exits(7, `rank 0 on \S+: .*rank 1`)
	s.run("RANK=0 WORLD_SIZE=1 "+srun+"-w n1 scenario where").exits(0).
		prints("0 of 3 on n1, local 0 of 3, shm", "1 of 3 on n1, local 1 of 3, shm", "2 of 3 on n1, local 2 of 3, shm")

	pauli(t, s.command("salloc -Q -N2 -n3 rankwire run"))
	s.run("SLURM_LABELIO=1 SLURM_UNBUFFEREDIO=1 salloc -Q -N2 -n2 rankwire run scenario where").exits(0).
		prints("0 of 2 on n1, local 0 of 1, tcp", "1 of 2 on n2, local 0 of 1, tcp")
	s.run("salloc -Q -N2 -n2 -c3 rankwire run -H n2:2 sh -c", `echo $(hostname) ${SLURM_STEP_ID:+in a step} $SLURM_CPUS_PER_TASK`).exits(0).
		prints("n2 in a step 3", "n2 in a step 3")
	s.run("salloc -Q -N2 -n2 rankwire run --mpi", mpiDir(), compile(t, "hello", "mpicc.mpich @")).exits(0).prints("0 of 2", "1 of 2")
	s.run("salloc -Q -w n1 rankwire run -H n2 true").exits(2, "host n2 is not a node of this Slurm job")
	s.run("srun -N2 rankwire run echo started").exits(2, "srun has started 2 launchers").prints("")
	s.run("srun -N2 rankwire run -H localhost:1 hostname").exits(0).prints("n1", "n2")
	s.run("srun -N1 -n1 -w n2 rankwire run -n 2 hostname").exits(0).prints("n2", "n2")
}

func TestClusterSlurmGivesEachRankAGPU(t *testing.T) {
	s := newSlurmLab(t, "linuxproc")
	all := []string{"n1 0", "n1 1", "n1 2", "n1 3", "n2 0", "n2 1", "n2 2", "n2 3"}
	for flags, want := range map[string][]string{
		"-N2 --ntasks-per-node=4 --gpus-per-task=1": all,
		"-N2 --ntasks-per-node=4 --gpus=8":          all,
		"-N2 --gpus-per-node=4":                     all,
		"-N2 --gres=gpu:4":                          all,
		"-N2 -n5 --gpus-per-task=1":                 all[:5],
		"-N2 --gpus=5":                              all[:5],
		"-N2 --ntasks-per-gpu=1 --gpus=8":           all,
	} {
		s.run("salloc -Q " + flags + " rankwire run scenario gpu").exits(0).prints(want...)
	}
	s.run("salloc -Q -w n1 --gpus=1 : -w n2 -n3 --gpus-per-task=1 rankwire run scenario gpu").exits(0).prints("n1 0", "n2 0", "n2 1", "n2 2")
	s.run("salloc -Q -N2 --gpus-per-node=4 srun -N1 -n1 -w n2 --gpus-per-node=2 rankwire run scenario gpu").exits(0).prints("n2 0", "n2 1")

	job := s.sbatch("-N2 --ntasks-per-node=2 --gpus-per-task=1", "rankwire run scenario gpu; CUDA_VISIBLE_DEVICES=1 rankwire run -n 1 scenario gpu; echo done")
	job.await(1, "done")
	if got := slices.Sorted(strings.Lines(job.output())); !slices.Equal(got, []string{"done\n", "n1 0\n", "n1 1\n", "n1 1\n", "n2 0\n", "n2 1\n"}) {
		t.Errorf("the batch job printed %q", got)
	}
}

// With proctrack/linuxproc Slurm signals every process of a step, and with pgid,
// as with cgroup, none that the agent starts.
func TestClusterSlurmsSignalsArriveOnce(t *testing.T) {
	for _, proctrack := range []string{"linuxproc", "pgid"} {
		t.Run(proctrack, func(t *testing.T) {
			s := newSlurmLab(t, proctrack)
			jobs := map[string]batchJob{}
			for _, cancel := range []string{"", "--signal=TERM", "--signal=USR1", "--batch --signal=TERM", "--full --signal=USR1"} {
				jobs[cancel] = s.sbatch("-N2 --ntasks-per-node=1", "exec rankwire run --max-restarts 1 scenario count -pause 2s")
			}
			alone := s.sbatch("-n1", "exec rankwire run scenario count -pause 2s")
			twice := s.sbatch("-N2 --ntasks-per-node=1", "exec rankwire run scenario count -pause 3s")
			noExec := s.sbatch("-N2 --ntasks-per-node=1", s.saveSlowly()+"; true")
			for cancel, job := range jobs {
				job.await(2, "ready")
				s.run("scancel " + cancel + " " + job.id).exits(0)
			}
			alone.await(1, "ready")
			s.run("scancel --signal=USR1 " + alone.id).exits(0)
			twice.await(2, "ready")
			for range 2 { // as at the time limit
				s.run("scancel --batch --signal=TERM " + twice.id).exits(0)
			}
			noExec.await(2, "ready")
			s.run("scancel " + noExec.id).exits(0)

			for cancel, job := range jobs {
				job.await(2, "saved after")
				if strings.Count(job.output(), "saved after 1\n") != 2 {
					t.Errorf("scancel %s:\n%s", cancel, job.output())
				}
			}
			twice.await(2, "saved after 1\n")
			alone.await(1, "saved after 1\n")
			noExec.awaitSaves()
			s.awaitIdle()
		})
	}
}

// A batch script that does not exec dies of SIGTERM, and Slurm may then kill the
// launcher, any time before the other nodes hear that the job is ending.
func TestClusterRanksKeepTheirGraceWithoutTheLauncher(t *testing.T) {
	s := newSlurmLab(t, "pgid")
	job := s.sbatch("-N2 --ntasks-per-node=1", s.saveSlowly()+" & trap 'kill -KILL $!' USR1; echo ready; wait; sleep 600")
	job.await(3, "ready")
	s.run("scancel --batch --signal=USR1 " + job.id).exits(0)
	job.awaitSaves()
	s.run("scancel " + job.id).exits(0)
	s.awaitIdle()
}

// saveSlowly returns a command whose ranks need two seconds after SIGTERM, and print meanwhile.
// They wait in a loop, because proctrack/linuxproc signals a child before its
// parent: a shell that ended with its child could miss the signal.
func (s slurmLab) saveSlowly() string {
	save := `trap "" TERM; echo saving; sleep 2 && touch ` + s.dir + `/saved$RANK; exit`
	return `rankwire run sh -c 'save() { ` + save + `; }; trap save TERM; echo ready; while :; do sleep 1 & wait; done'`
}

// awaitSaves waits for both ranks of a job that runs saveSlowly.
func (j batchJob) awaitSaves() {
	j.t.Helper()
	if !eventually(func() bool { return len(must(filepath.Glob(j.dir+"/saved?"))) == 2 }) {
		j.t.Errorf("the ranks had no grace:\n%s", j.output())
	}
}

func (s slurmLab) awaitIdle() {
	s.t.Helper()
	if !eventually(func() bool { return s.run("squeue -h").exits(0).stdout.String() == "" }) {
		s.t.Error("a job did not end")
	}
}
