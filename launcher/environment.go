package launcher

import (
	"cmp"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/launcher/internal/procs"
	"github.com/rankwire/rankwire/launcher/internal/slurm"
)

// This file makes the whole of a rank's environment. From weakest to strongest:
//
//  1. rankDefaults, for variables that nothing else sets
//  2. what the rank inherits from its host
//  3. forwardedEnv, from the launcher's own
//  4. torchrun's variables
//  5. the user's, from Config.Env
//  6. rankwire's own
//
// Last, each host adds what gives a rank the MPI library; see mpi.Host.Environ.

// forwardedEnv returns the variables of the launcher that a node's ranks get
// although they do not inherit them.
func forwardedEnv(n *node) []string {
	switch {
	case n.local:
		return nil
	case n.slurm == nil:
		return slices.DeleteFunc(os.Environ(), func(entry string) bool { return !agreedAcrossHosts(entry) })
	}
	_, withheld := slurm.SplitEnviron(os.Environ())
	if list, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set && n.here { // the batch script may have narrowed it, and srun undoes that
		withheld = append(withheld, "CUDA_VISIBLE_DEVICES="+list)
	}
	return withheld
}

// agreedAcrossHosts reports whether a variable is a setting that all ranks should share.
func agreedAcrossHosts(entry string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(entry, prefix) }
	return slices.ContainsFunc([]string{"GOMAXPROCS=", "OMP_NUM_THREADS=", "NCCL_", "GLOO_", "TORCH_NCCL_"}, hasPrefix) && !hasPrefix("NCCL_HOSTID=")
}

// commandEnv returns the variables that the ranks of one program share on a node.
func (a *attempt) commandEnv(n *node, program int) []string {
	options := a.cfg.Options
	options.NATS = cmp.Or(options.NATS, a.server(n))
	launcher := jobenv.Launcher{Present: true, Embedded: a.meeting.broker != nil, Terminal: a.out.Terminal(), Trace: a.cfg.Trace != nil, Stats: a.cfg.Stats}
	size, localSize, restarts := strconv.Itoa(len(a.ranks)), strconv.Itoa(len(n.ranks)), strconv.Itoa(a.restarts)
	torchrun := []string{
		"WORLD_SIZE=" + size,
		"LOCAL_WORLD_SIZE=" + localSize,
		"GROUP_RANK=" + strconv.Itoa(slices.Index(a.nodes, n)),
		"GROUP_WORLD_SIZE=" + strconv.Itoa(len(a.nodes)),
		"ROLE_NAME=default",
		"ROLE_WORLD_SIZE=" + size,
		"MASTER_ADDR=" + a.masterAddress(),
		"MASTER_PORT=" + strconv.Itoa(a.nodes[0].inventory.FreePort),
		"TORCHELASTIC_RUN_ID=" + jobenv.RunIDPrefix + a.meeting.job.ID,
		"TORCHELASTIC_RESTART_COUNT=" + restarts,
		"TORCHELASTIC_MAX_RESTARTS=" + strconv.Itoa(a.cfg.MaxRestarts),
		"TORCHELASTIC_USE_AGENT_STORE=False", // so rank 0 listens at MASTER_PORT
	}
	own := []string{
		jobenv.SizeVar + "=" + size,
		jobenv.LocalSizeVar + "=" + localSize,
		jobenv.HostVar + "=" + n.name,
		jobenv.ProgramVar + "=" + strconv.Itoa(program),
		jobenv.JobVar + "=" + a.meeting.job.ID,
		jobenv.SecretVar + "=" + a.meeting.job.Secret,
		jobenv.RestartsVar + "=" + restarts,
		jobenv.LauncherVar + "=" + launcher.String(),
	}
	return slices.Concat(forwardedEnv(n), torchrun, a.programs[program].Env, jobenv.Environ(options), own)
}

// rankEnv returns the variables that differ between the ranks of a node.
func (a *attempt) rankEnv(rank, localRank int, dir string) []string {
	r := a.ranks[rank]
	var env []string
	for name, value := range map[string]int{"RANK": rank, "ROLE_RANK": rank, "LOCAL_RANK": localRank} {
		if _, set := procs.Lookup(a.programs[r.program].Env, name); !set {
			env = append(env, name+"="+strconv.Itoa(value))
		}
	}
	if dir != "" {
		env = append(env, "PWD="+dir)
	}
	device := r.slot.Device
	if a.cfg.IsolateGPUs && r.slot.GPU.Name != "" {
		env, device = append(env, "CUDA_VISIBLE_DEVICES="+r.slot.GPU.Name), 0
	}
	return append(env,
		jobenv.RankVar+"="+strconv.Itoa(rank),
		jobenv.LocalRankVar+"="+strconv.Itoa(localRank),
		jobenv.DeviceVar+"="+strconv.Itoa(device))
}

func (a *attempt) rankDefaults(rank int) []string {
	r := a.ranks[rank]
	threads := strconv.Itoa(r.slot.Threads)
	env := []string{"GOMAXPROCS=" + threads, "OMP_NUM_THREADS=" + threads, "TORCH_NCCL_ASYNC_ERROR_HANDLING=1"}
	if device := r.node.inventory.Interface; device != "" {
		env = append(env, "GLOO_SOCKET_IFNAME="+device, "NCCL_SOCKET_IFNAME=="+device) // NCCL's "=" asks for an exact match
	}
	return env
}

// server returns the URL at which a node's ranks reach the launcher. On the
// launcher's machine every address works, so they use one that another host has
// proved, which they then advertise.
func (a *attempt) server(n *node) string {
	if i := slices.IndexFunc(a.nodes, func(other *node) bool { return !other.here }); n.here && i >= 0 {
		return a.nodes[i].inventory.Server
	}
	if n.inventory.Server == "" && a.meeting.broker != nil {
		return a.meeting.urls[0]
	}
	return n.inventory.Server
}

// masterAddress returns the address at which all ranks reach the host of rank 0.
func (a *attempt) masterAddress() string {
	first := a.nodes[0]
	if !slices.ContainsFunc(a.nodes, func(n *node) bool { return n != first && (!n.here || !first.here) }) {
		return "127.0.0.1"
	}
	if u, err := url.Parse(a.server(first)); err == nil && u.Host != "" && first.here && first.inventory.Interface == "" {
		return u.Hostname()
	}
	return first.inventory.Address
}
