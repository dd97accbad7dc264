package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/launcher"
)

// A finding is the outcome of one check.
type finding struct {
	Host   string `json:"host"`
	Check  string `json:"check"`
	Level  string `json:"level"` // ok, note or fail
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

func passed(check, format string, args ...any) finding {
	return finding{Check: check, Level: "ok", Detail: fmt.Sprintf(format, args...)}
}

func noted(check, detail, fix string) finding {
	return finding{Check: check, Level: "note", Detail: detail, Fix: fix}
}

func failed(check, detail, fix string) finding {
	return finding{Check: check, Level: "fail", Detail: detail, Fix: fix}
}

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that hosts can run jobs, and say how to fix what is wrong",
		Long: `Check that hosts can run jobs, and say how to fix what is wrong.

Doctor runs a small job on each host, which looks at shared memory, limits, MPI,
GPUs and NCCL, and then one in which every host talks to every other. It exits
with 1 if a check fails. A note marks what is only slower or absent.`,
		Example: `  rankwire doctor
  rankwire doctor --hostfile hosts --ports 20000-20100`,
		Args: cobra.NoArgs,
	}
	var hosts hostListFlags
	var access accessFlags
	var cfg launcher.Config
	f := cmd.Flags()
	hosts.register(f)
	access.register(f)
	for _, name := range []string{"ports", "network", "nats", "nats-creds", "nats-ca", "nats-cert", "nats-key"} {
		f.AddGoFlag(jobenv.Flags(&cfg.Options).Lookup(name))
	}
	asJSON := f.Bool("json", false, "print JSON")
	role := f.String("as-rank", "", "")
	f.Lookup("as-rank").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *role != "" {
			rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error { return examineAsRank(ctx, r, *role) })
			return nil
		}
		cfg.Hosts, err = hosts.read()
		if err := cmp.Or(err, fillFromEnvironment(cmd, &cfg), access.apply(&cfg)); err != nil {
			return usage(err)
		}
		if _, err := launcher.Plan(cfg); err != nil {
			return err
		}
		findings := examine(cmd.Context(), cfg)
		if !*asJSON {
			printFindings(cmd.OutOrStdout(), findings)
		} else if err := writeJSON(cmd.OutOrStdout(), findings); err != nil {
			return err
		}
		if slices.ContainsFunc(findings, func(f finding) bool { return f.Level == "fail" }) {
			return exitError{code: 1}
		}
		return nil
	}
	return cmd
}

// examine runs a job of two ranks on each host, and then one across those that work.
func examine(ctx context.Context, cfg launcher.Config) []finding {
	cfg.Program, cfg.Timeout, cfg.Grace = cfg.AgentBinary, time.Minute, time.Second
	cfg.JoinTimeout, cfg.Transport, cfg.OnFailure = 30*time.Second, "auto", "abort"
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, 5*time.Second) // someone is waiting for the answer
	hosts := cfg.Hosts
	if hosts == nil && cfg.Srun {
		hosts, _ = launcher.SlurmHosts(os.Getenv) // they were read to set Srun
	}
	if hosts == nil {
		name, _ := os.Hostname()
		hosts = []launcher.Host{{Name: name}}
	}
	each, reached := make([][]finding, len(hosts)), make([]bool, len(hosts))
	var all errgroup.Group
	all.SetLimit(16)
	for i, h := range hosts {
		hosts[i].MaxSlots = 0
		all.Go(func() error {
			job, out := cfg, &bytes.Buffer{}
			job.Hosts, job.Ranks, job.Args, job.Stdout = hosts[i:i+1], 2, []string{"doctor", "--as-rank=host"}, out
			_, err := launcher.Run(ctx, job)
			if err == nil {
				err = json.Unmarshal(out.Bytes(), &each[i])
			}
			reached[i] = err == nil
			if err != nil {
				each[i] = []finding{failed("launch", err.Error(), launchFix(h, err))}
			}
			for k := range each[i] {
				each[i][k].Host = h.Name
			}
			return nil
		})
	}
	_ = all.Wait() // failures are findings
	findings := slices.Concat(each...)

	cfg.Hosts, cfg.PerHost, cfg.Args = nil, 1, []string{"doctor", "--as-rank=network"}
	for i, h := range hosts {
		if reached[i] {
			cfg.Hosts = append(cfg.Hosts, h)
		}
	}
	if len(cfg.Hosts) > 1 {
		network := passed("network", "each of %d hosts reaches every other", len(cfg.Hosts))
		if _, err := launcher.Run(ctx, cfg); err != nil {
			network = failed("network", err.Error(), "open a range of TCP ports between the hosts and give it with --ports, or use --transport nats")
		}
		network.Host = "all hosts"
		findings = append(findings, network)
	}
	return findings
}

func launchFix(h launcher.Host, err error) string {
	if _, started := errors.AsType[*launcher.Error](err); started || !strings.HasPrefix(err.Error(), "host "+h.Name) {
		return ""
	}
	return fmt.Sprintf("`ssh -o BatchMode=yes %s true` must work with no prompt (see ssh-copy-id), and the host must be able to connect back to this one", h.Name)
}

func examineAsRank(ctx context.Context, r *rankwire.Rank, role string) error {
	if err := greetEveryRank(ctx, r.World); err != nil || role != "host" || r.World.Rank() != 0 {
		return err
	}
	return writeJSON(os.Stdout, checkHost(r.Route(1)))
}

// greetEveryRank sends each peer more than a packet holds, and names those that send nothing.
func greetEveryRank(ctx context.Context, c *collective.Comm) error {
	const length = 16 << 10
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	greeting, sends, receives := make([]byte, length), make([]collective.Request, c.Size()), make([]collective.Request, c.Size())
	for peer := range c.Size() {
		receives[peer], sends[peer] = collective.Irecv(c, make([]byte, length), peer, 0), collective.Isend(c, greeting, peer, 0)
	}
	for peer, receive := range receives {
		if _, err := receive.Wait(ctx); errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("%s hears nothing from %s", c.Host(c.Rank()), c.Host(peer))
		} else if err != nil {
			return err
		}
	}
	return collective.WaitAll(context.WithoutCancel(ctx), sends)
}

func printFindings(w io.Writer, findings []finding) {
	const indent = "\n                         "
	for i, f := range findings {
		if i == 0 || f.Host != findings[i-1].Host {
			fmt.Fprintln(w, f.Host)
		}
		if f.Fix != "" {
			f.Detail += "\nfix: " + f.Fix
		}
		fmt.Fprintf(w, "  %-5s %-16s %s\n", f.Level, f.Check, strings.ReplaceAll(f.Detail, "\n", indent))
	}
}
