package slurm

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"
)

func read(env string) (*Allocation, error) {
	values := map[string]string{}
	for entry := range strings.FieldsSeq(env) {
		name, value, _ := strings.Cut(entry, "=")
		values["SLURM_"+name] = value
	}
	return Read(func(name string) string { return values[name] })
}

func TestSlots(t *testing.T) {
	for env, want := range map[string]string{
		"JOB_NODELIST=n[1-2] TASKS_PER_NODE=8(x2)":                             "n1:8 n2:8 ",
		"JOB_NODELIST=n[1-2] TASKS_PER_NODE=1(x2) GPUS_PER_NODE=a100:3,v100:1": "n1:4 n2:4 ",
		"JOB_NODELIST=n[1-2] TASKS_PER_NODE=1(x2) GPUS_PER_NODE=4 NTASKS=2":    "n1:1 n2:1 ",
		"JOB_NODELIST=n[1-3] STEP_ID=0 STEP_NODELIST=n2 TASKS_PER_NODE=4":      "n2:4 n1:1 n3:1 ",
		"HET_SIZE=2 JOB_NODELIST=a JOB_NODELIST_HET_GROUP_0=a TASKS_PER_NODE_HET_GROUP_0=2 " +
			"JOB_NODELIST_HET_GROUP_1=b,a TASKS_PER_NODE_HET_GROUP_1=3,1": "a:2 b:3 a:1 ",
	} {
		a, err := read(env)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, n := range a.Nodes {
			got += fmt.Sprintf("%s:%d ", n.Name, n.Slots())
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", env, got, want)
		}
	}
	for _, size := range []string{"2", "x", "999"} {
		if a, err := read("JOB_NODELIST_HET_GROUP_0=a HET_SIZE=" + size); err == nil {
			t.Errorf("a heterogeneous job of size %s gave %v", size, a)
		}
	}
}

func TestFind(t *testing.T) {
	a, _ := read("JOB_NODELIST=n1,n10,big.example.test")
	for name, want := range map[string]*Node{"N1": a.Nodes[0], "n10.example.test": a.Nodes[1], "big": a.Nodes[2], "n": nil, "n100": nil} {
		if got := a.Find(name); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

const jobDetails = `JobId=7 HetJobId=7 HetJobOffset=0 JobName=wrap
   JOB_GRES=gpu:9
     Nodes=n[1-2] CPU_IDs=4-7 Mem=0 GRES=gpu:a100:2(IDX:0,3),gpu:t4:1(IDX:1),nic(CNT:2)
     Nodes=n3 CPU_IDs=0 Mem=0 GRES=
     Nodes=n4 CPU_IDs=0 Mem=0 GRES=(null)

JobId=8 HetJobId=7 HetJobOffset=1 JobName=wrap
     Nodes=n3 CPU_IDs=1 Mem=0 GRES=gpu:4(IDX:0-3)
`

func TestAStepAsksForWhatTheJobHasOnItsNode(t *testing.T) {
	a, _ := read("JOB_NODELIST=n[1-4]")
	nodes := map[string]*Node{}
	for _, n := range a.Nodes {
		nodes[n.Name] = n
	}
	if err := readResources(jobDetails, "7", nodes); err != nil {
		t.Fatal(err)
	}
	if n := nodes["n2"]; n.Slots() != 3 || !strings.HasSuffix(strings.Join(n.Srun(), " "), "--gpus=3 --gpu-bind=none --gres=nic:2") {
		t.Errorf("n2 has %d slots and %q", n.Slots(), n.Srun())
	}
	for _, n := range a.Nodes[2:] {
		if n.Slots() != 1 || strings.Contains(fmt.Sprint(n.Srun()), "--g") {
			t.Errorf("%s has %d slots and %q", n.Name, n.Slots(), n.Srun())
		}
	}
}

func FuzzResources(f *testing.F) {
	f.Add(jobDetails)
	f.Fuzz(func(t *testing.T, text string) {
		n := &Node{Name: "n1", Tasks: 1}
		_ = readResources(text, "7", map[string]*Node{"n1": n})
		if strings.ContainsAny(strings.Join(n.requests, ""), " \n") {
			t.Errorf("srun would get %q", n.requests)
		}
	})
}

func TestSignalFilter(t *testing.T) {
	var f SignalFilter
	start := time.Now()
	for i, c := range []struct {
		sig    syscall.Signal
		source string
		after  time.Duration
		first  bool
	}{
		{syscall.SIGUSR1, "a", 0, true},
		{syscall.SIGUSR1, "b", time.Second, false},
		{syscall.SIGTERM, "b", time.Second, true},
		{syscall.SIGTERM, "b", time.Second, false},
		{syscall.SIGUSR1, "b", 2 * time.Second, true}, // the second scancel
		{syscall.SIGUSR1, "a", 2 * time.Second, false},
		{syscall.SIGUSR1, "c", time.Minute, true},
	} {
		if got := f.First(c.sig, c.source, start.Add(c.after)); got != c.first {
			t.Errorf("signal %d: got %v", i, got)
		}
	}
}

func TestWitness(t *testing.T) {
	var w Witness
	w.Start()
	defer w.Close()
	for _, sig := range []syscall.Signal{0, syscall.SIGUSR1, 0, syscall.SIGTERM} {
		if err := w.cmd.Process.Signal(sig); err != nil {
			t.Fatal(err)
		}
		if got := w.Check(); got != sig {
			t.Errorf("got %v, want %v", got, sig)
		}
	}
}
