package slurm

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Query asks the controller what the environment does not say: which GPUs and
// other generic resources the job has on each node, and KillWait.
func (a *Allocation) Query(ctx context.Context) error {
	jobs := map[string]map[string]*Node{}
	for _, n := range a.Nodes {
		if jobs[n.job] == nil {
			jobs[n.job] = map[string]*Node{}
		}
		jobs[n.job][n.Name] = n
	}
	if jobs[""] != nil { // no job id, so nothing to ask about
		return nil
	}
	for id, nodes := range jobs {
		text, err := scontrol(ctx, "--details", "show", "job", id)
		if err != nil {
			return err
		}
		if err := readResources(text, id, nodes); err != nil {
			return fmt.Errorf("scontrol show job %s: %w", id, err)
		}
	}
	config, err := scontrol(ctx, "show", "config")
	if match := regexp.MustCompile(`(?m)^KillWait\s*=\s*(\d+)`).FindStringSubmatch(config); match != nil {
		seconds, _ := strconv.Atoi(match[1]) // digits
		a.KillWait = time.Duration(seconds) * time.Second
	}
	return err
}

func scontrol(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "scontrol", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("scontrol %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

var (
	jobLine   = regexp.MustCompile(`^JobId=(\d+)`)
	nodesLine = regexp.MustCompile(`^\s+Nodes=(\S+) CPU_IDs=.* GRES=(\S*)`)
	resource  = regexp.MustCompile(`([^,()]+)(?:\(([^)]*)\))?`)
)

// readResources reads lines such as "Nodes=n[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:a100:4(IDX:0-3)".
// The text may describe other jobs too: the components of a heterogeneous job, or an array's tasks.
func readResources(text, job string, nodes map[string]*Node) error {
	ours := false
	for line := range strings.Lines(text) {
		if match := jobLine.FindStringSubmatch(line); match != nil {
			ours = match[1] == job
		}
		match := nodesLine.FindStringSubmatch(line)
		if match == nil || !ours {
			continue
		}
		names, err := expandNodes(match[1])
		if err != nil {
			return err
		}
		requests, gpus := parseResources(match[2])
		for _, name := range names {
			if n := nodes[name]; n != nil {
				n.requests, n.gpus = requests, gpus
			}
		}
	}
	return nil
}

// parseResources turns "gpu:a100:2(IDX:0-1),nic(CNT:1)" into srun's options for the same, and counts the GPUs.
//
// A step that asks for nothing inherits the job's request, such as one GPU for each
// task or 8 in all. Slurm refuses --gres=gpu:N when other nodes have fewer, and a
// type of GPU that the job did not name. A plain --gpus=N works in every job.
func parseResources(list string) (requests []string, gpus int) {
	var others []string
	for _, match := range resource.FindAllStringSubmatch(list, -1) {
		request := match[1]
		if count, counted := strings.CutPrefix(match[2], "CNT:"); counted {
			request += ":" + count
		}
		switch {
		case request == "null" || strings.HasSuffix(request, ":0"):
		case strings.HasPrefix(request, "gpu:"):
			count, _ := strconv.Atoi(request[strings.LastIndexByte(request, ':')+1:]) // a type with no count adds none
			gpus += count
		default:
			others = append(others, request)
		}
	}
	if gpus > 0 {
		requests = append(requests, "--gpus="+strconv.Itoa(gpus), "--gpu-bind=none")
	}
	if others != nil {
		requests = append(requests, "--gres="+strings.Join(others, ","))
	}
	return requests, gpus
}
