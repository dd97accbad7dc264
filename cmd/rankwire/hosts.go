package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/launcher"
)

// mpirunNames are other launchers' names for our flags.
var mpirunNames = map[string]string{
	"np": "ranks", "hosts": "host", "machinefile": "hostfile", "ppn": "npernode", "cpus-per-proc": "cpus-per-rank", "rf": "rankfile",
	"wd": "wdir", "prepend-rank": "tag-output", "output-filename": "output-dir",
}

func normalizeFlag(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if ours, known := mpirunNames[name]; known {
		name = ours
	}
	return pflag.NormalizedName(name)
}

// hostListFlags name hosts.
type hostListFlags struct {
	set      *pflag.FlagSet
	hostfile string
	hosts    []string
}

func (h *hostListFlags) register(f *pflag.FlagSet) {
	h.set = f
	f.SetNormalizeFunc(normalizeFlag)
	f.StringVarP(&h.hostfile, "hostfile", "f", "", "`file` of hosts, in Open MPI's or MPICH's spelling")
	f.StringArrayVarP(&h.hosts, "host", "H", nil, "`hosts` and their slots, such as a:4,b:4; a bare name has one for each GPU")
}

// read returns nil if no host is named.
func (h *hostListFlags) read() ([]launcher.Host, error) {
	switch {
	case h.hostfile == "" && h.set.Changed("hostfile"): // an unset variable must not put all ranks here
		return nil, errors.New("--hostfile is empty; give a file of hosts")
	case h.hostfile != "" && h.hosts != nil:
		return nil, errors.New("give --hostfile or --host, not both")
	case h.hostfile != "":
		return parseFile(h.hostfile, launcher.ParseHostfile)
	case h.hosts != nil:
		return launcher.ParseHosts(strings.Join(h.hosts, ","))
	}
	return nil, nil
}

func parseFile[T any](path string, parse func(name string, r io.Reader) ([]T, error)) ([]T, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return parse(path, file)
}

// accessFlags say how to reach hosts.
type accessFlags struct {
	ssh, agent, listen string
	connectTimeout     jobenv.Limit
}

func (a *accessFlags) register(f *pflag.FlagSet) {
	f.StringVar(&a.ssh, "ssh", "", "`command` that reaches other hosts (default ssh, or srun in a Slurm allocation)")
	f.Var(&a.connectTimeout, "connect-timeout", "retry for this `duration` while a host refuses ssh or has no address (default 30s)")
	f.StringVar(&a.agent, "agent", "", "`path` of rankwire on the other hosts (default: ship this one)")
	f.StringVar(&a.listen, "listen", "", "`address` at which other hosts reach this one (default: find one)")
}

// apply completes cfg, whose hosts are already set if the user named any.
func (a *accessFlags) apply(cfg *launcher.Config) (err error) {
	if cfg.SSH, err = shellquote.Split(a.ssh); err != nil {
		return fmt.Errorf("--ssh %q: %w", a.ssh, err)
	}
	cfg.Agent, cfg.Listen, cfg.ConnectTimeout = a.agent, a.listen, a.connectTimeout.Duration()
	if cfg.AgentBinary, err = os.Executable(); err != nil || nested() {
		return err
	}
	return useScheduler(cfg)
}

// useScheduler runs the job in the Slurm or PBS allocation that this process is in, if any.
func useScheduler(cfg *launcher.Config) error {
	hosts, err := launcher.SlurmHosts(os.Getenv)
	if err != nil {
		return err
	}
	if hosts != nil {
		if err := refuseManyLaunchers(cfg); err != nil {
			return err
		}
		if len(cfg.SSH) == 0 {
			cfg.Srun = true
			return nil
		}
	} else if file := os.Getenv("PBS_NODEFILE"); file != "" && cfg.Hosts == nil {
		if hosts, err = parseFile(file, launcher.ParseHostfile); err != nil {
			return fmt.Errorf("PBS_NODEFILE: %w", err)
		}
		for i := range hosts { // a line is a slot; the node's other GPUs may be another job's
			hosts[i].Slots = max(1, hosts[i].Slots)
		}
	}
	if cfg.Hosts == nil {
		cfg.Hosts = hosts
	}
	return nil
}

// refuseManyLaunchers catches `srun -N2 rankwire run`, which would run the whole job once for each task.
func refuseManyLaunchers(cfg *launcher.Config) error {
	tasks, _ := strconv.Atoi(os.Getenv("SLURM_STEP_NUM_TASKS"))
	interactive := os.Getenv("SLURM_PTY_PORT") != "" // srun --pty gives the terminal to one task
	self, _ := os.Hostname()
	elsewhere := func(h launcher.Host) bool {
		return !slices.Contains([]string{"localhost", self, os.Getenv("SLURMD_NODENAME")}, h.Name)
	}
	if !jobenv.InSlurmStep(os.Getenv) || tasks < 2 || interactive || cfg.Hosts != nil && !slices.ContainsFunc(cfg.Hosts, elsewhere) {
		return nil
	}
	return fmt.Errorf("srun has started %d launchers, and each would run the whole job; "+
		"run rankwire without srun, from sbatch or salloc, or give -H localhost:N for a separate job in each task", tasks)
}

// nested reports whether a rank started this process. The environment then
// describes that rank's job, not the one to start.
func nested() bool { return os.Getenv(jobenv.LauncherVar) != "" }
