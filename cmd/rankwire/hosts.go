package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/launcher"
)

// hostFlags say which hosts take part, and how to reach them.
type hostFlags struct {
	hostfile, ssh, agent, listen string
	hosts                        []string
}

// mpirunNames are other launchers' names for our flags.
var mpirunNames = map[string]string{
	"np": "ranks", "hosts": "host", "machinefile": "hostfile", "ppn": "npernode",
	"wd": "wdir", "prepend-rank": "tag-output", "output-filename": "output-dir",
}

func (h *hostFlags) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if ours, known := mpirunNames[name]; known {
			name = ours
		}
		return pflag.NormalizedName(name)
	})
	f.StringVarP(&h.hostfile, "hostfile", "f", "", "`file` of hosts, in Open MPI's or MPICH's spelling")
	f.StringArrayVarP(&h.hosts, "host", "H", nil, "`hosts` and their slots, such as a:4,b:4")
	f.StringVar(&h.ssh, "ssh", "", "`command` that reaches other hosts (default ssh, or srun in a Slurm allocation)")
	f.StringVar(&h.agent, "agent", "", "`path` of rankwire on the other hosts (default: ship this one)")
	f.StringVar(&h.listen, "listen", "", "`address` at which other hosts reach this one (default: find one)")
}

func (h *hostFlags) apply(cmd *cobra.Command, cfg *launcher.Config) (err error) {
	switch {
	case h.hostfile == "" && cmd.Flags().Changed("hostfile"): // an unset variable must not put all ranks here
		return exitError{errors.New("--hostfile is empty; give a file of hosts"), 2}
	case h.hostfile != "" && h.hosts != nil:
		return errors.New("give --hostfile or --host, not both")
	case h.hostfile != "":
		file, openErr := os.Open(h.hostfile)
		if openErr != nil {
			return openErr
		}
		defer file.Close()
		cfg.Hosts, err = launcher.ParseHostfile(h.hostfile, file)
	case h.hosts != nil:
		cfg.Hosts, err = launcher.ParseHosts(strings.Join(h.hosts, ","))
	case !nested():
		cfg.Hosts, err = launcher.SlurmHosts(os.Getenv)
		cfg.Srun = cfg.Hosts != nil && h.ssh == ""
	}
	if err != nil {
		return err
	}
	if cfg.SSH, err = shellquote.Split(h.ssh); err != nil {
		return fmt.Errorf("--ssh %q: %w", h.ssh, err)
	}
	cfg.Agent, cfg.Listen = h.agent, h.listen
	cfg.AgentBinary, err = os.Executable()
	return err
}

// nested reports whether a rank started this process. The environment then
// describes that rank's job, not the one to start.
func nested() bool { return os.Getenv(jobenv.LauncherVar) != "" }
