// Package slurm reads the Slurm allocation that the launcher runs in, and starts
// job steps in it.
package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankwire/rankwire/internal/jobenv"
)

// Allocation is the nodes that Slurm has given to a job.
type Allocation struct {
	Nodes []*Node

	// KillWait is how long Slurm waits from SIGTERM to SIGKILL. Query sets it.
	KillWait time.Duration
}

// Node is one node of an allocation. A node that serves two components of a
// heterogeneous job appears once for each.
type Node struct {
	Name  string
	Tasks int // as Slurm counts them, which is one for each CPU unless the job asked for tasks

	// Outside says that the launcher is a task of a step that does not include this node.
	Outside bool

	tasksAsked bool
	component  int    // of a heterogeneous job, or -1
	job        string // the id of that component
	gpus       int
	requests   []string // srun's options for all the job's GPUs and other generic resources here
}

// Slots is how many ranks the node takes by default: the tasks that the job
// asked for, or else one for each of its GPUs.
func (n *Node) Slots() int {
	if n.tasksAsked || n.gpus == 0 {
		return n.Tasks
	}
	return n.gpus
}

// maxComponents is Slurm's limit on the components of a heterogeneous job.
const maxComponents = 128

// Read returns the allocation that the environment describes, or nil outside one.
func Read(getenv func(string) string) (*Allocation, error) {
	a := &Allocation{}
	size := getenv("SLURM_HET_SIZE")
	if size == "" || getenv("SLURM_JOB_NODELIST_HET_GROUP_0") == "" {
		if err := a.readComponent(getenv, -1); err != nil || a.Nodes == nil {
			return nil, err
		}
		return a, nil
	}
	components, err := strconv.Atoi(size)
	if err != nil || components < 1 || components > maxComponents {
		return nil, fmt.Errorf("SLURM_HET_SIZE=%q: want 1 to %d", size, maxComponents)
	}
	for i := range components {
		own := func(name string) string { return getenv(name + "_HET_GROUP_" + strconv.Itoa(i)) }
		if own("SLURM_JOB_NODELIST") == "" {
			return nil, fmt.Errorf("SLURM_HET_SIZE is %d, but SLURM_JOB_NODELIST_HET_GROUP_%d is not set", components, i)
		}
		if err := a.readComponent(own, i); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (a *Allocation) readComponent(getenv func(string) string, component int) error {
	list := cmp.Or(getenv("SLURM_JOB_NODELIST"), getenv("SLURM_NODELIST"))
	if list == "" {
		return nil
	}
	names, err := expandNodes(list)
	if err != nil {
		return fmt.Errorf("the Slurm node list %q: %w", list, err)
	}
	var outside []string
	if step := getenv("SLURM_STEP_NODELIST"); step != "" && jobenv.InSlurmStep(getenv) { // the counts are then the step's
		outside = names
		if names, err = expandNodes(step); err != nil {
			return fmt.Errorf("the Slurm node list %q: %w", step, err)
		}
	}
	tasks := cmp.Or(getenv("SLURM_TASKS_PER_NODE"), getenv("SLURM_JOB_CPUS_PER_NODE"), fmt.Sprintf("1(x%d)", len(names)))
	counts, err := expandCounts(tasks)
	if err == nil && len(counts) != len(names) {
		err = fmt.Errorf("%d counts for %d nodes", len(counts), len(names))
	}
	if err != nil {
		return fmt.Errorf("the Slurm task counts %q: %w", tasks, err)
	}
	asked := cmp.Or(getenv("SLURM_NTASKS"), getenv("SLURM_NTASKS_PER_NODE"), getenv("SLURM_NTASKS_PER_GPU")) != ""
	gpus := 0
	for request := range strings.SplitSeq(getenv("SLURM_GPUS_PER_NODE"), ",") { // [type:]count
		count, _ := strconv.Atoi(request[strings.LastIndexByte(request, ':')+1:]) // Query has the last word
		gpus += max(0, count)
	}
	for i, name := range names {
		a.Nodes = append(a.Nodes, &Node{Name: name, Tasks: counts[i], tasksAsked: asked, component: component, job: getenv("SLURM_JOB_ID"), gpus: gpus})
	}
	slices.Sort(names)
	for _, name := range outside {
		if _, inStep := slices.BinarySearch(names, name); !inStep {
			a.Nodes = append(a.Nodes, &Node{Name: name, Tasks: 1, Outside: true, component: component, job: getenv("SLURM_JOB_ID"), gpus: gpus})
		}
	}
	return nil
}

// Find returns the node that a host name means, with or without its domain, or nil.
func (a *Allocation) Find(name string) *Node {
	var similar *Node
	for _, n := range a.Nodes {
		if strings.EqualFold(n.Name, name) {
			return n
		}
		if similar == nil && (hasDomain(name, n.Name) || hasDomain(n.Name, name)) {
			similar = n
		}
	}
	return similar
}

func hasDomain(long, short string) bool {
	return strings.HasPrefix(strings.ToLower(long), strings.ToLower(short)+".")
}
