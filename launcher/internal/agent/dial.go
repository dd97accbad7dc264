package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/runclock"
)

// Route says how to run a command on another host.
type Route struct {
	command  []string // ends with the bootstrap script
	env      []string // nil for this process's own
	detached bool

	// Patience is how long to try again while ssh is refused or cannot resolve
	// the name. Retrying hears of it once, if that takes a while.
	Patience time.Duration
	Retrying func(cause error)
}

// SSH returns the route to host through ssh, or through a stand-in that takes the
// same two arguments.
func SSH(command []string, host string) Route {
	if len(command) == 0 {
		command = []string{"ssh", "-T", "-x", "-o", "BatchMode=yes", "-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=15"}
	}
	return Route{command: append(slices.Clone(command), host, "/bin/sh -c '"+bootstrap+"'")}
}

// Srun returns the route through an srun command, which runs with env.
//
// Slurm may signal every descendant of a batch script, and srun answers SIGTERM by
// killing its step at once. So srun is detached from this process's tree. It still
// ends with the launcher, because the agent's input does.
func Srun(command, env []string) Route {
	return Route{command: append(slices.Clone(command), "/bin/sh", "-c", bootstrap), env: env, detached: true}
}

// transient matches what ssh says of a host that is still starting, whose name is
// not known yet, or whose sshd has too many logins under way (MaxStartups).
var transient = regexp.MustCompile(`Connection (refused|reset|closed)|_exchange_identification|Could not resolve hostname|No route to host`)

// A loginError is a failure of the route before the remote shell said anything.
type loginError struct{ error }

func (e loginError) Unwrap() error { return e.error }

// dial opens a shell, and tries again for as long as the route allows.
func dial(ctx context.Context, route Route, binary Binary) (*shell, error) {
	clock := runclock.Start()
	defer clock.Stop()
	notify := route.Retrying
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		s, err := openShell(ctx, route, binary)
		_, early := errors.AsType[loginError](err)
		if !early || route.Patience <= 0 || !transient.MatchString(err.Error()) {
			return s, err
		}
		if clock.Now() >= route.Patience {
			return nil, fmt.Errorf("%w (tried for %v; see --connect-timeout)", err, route.Patience)
		}
		if notify != nil && clock.Now() > 3*time.Second {
			notify(err)
			notify = nil
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(pause/2 + rand.N(pause)): // so that the refused do not all come back together
		}
	}
}
