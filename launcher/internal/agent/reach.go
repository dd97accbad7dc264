package agent

import (
	"context"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/internal/runclock"
)

// reach returns the first of the launcher's URLs at which a server proves the
// secret. The address that ssh came from is tried first, and each next one a
// moment later, so a silent one costs little.
func reach(servers []string, secret string) (string, error) {
	client, _, _ := strings.Cut(os.Getenv("SSH_CONNECTION"), " ")
	if i := slices.IndexFunc(servers, func(server string) bool {
		u, err := url.Parse(server)
		return err == nil && u.Hostname() == client
	}); i > 0 {
		servers[0], servers[i] = servers[i], servers[0]
	}
	ctx, cancel := runclock.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	type try struct {
		server string
		err    error
	}
	tries := make(chan try, len(servers))
	causes := []error{errors.New("cannot reach the launcher; open a range with --ports, or choose its address with --listen")}
	for started := 0; len(causes) <= len(servers); {
		var next <-chan time.Time
		if started < len(servers) {
			go func(server string) {
				conn, err := rendezvous.Server{URL: server, Embedded: true}.Dial(ctx, secret)
				if err == nil {
					conn.Close()
				}
				tries <- try{server, err}
			}(servers[started])
			started, next = started+1, time.After(250*time.Millisecond)
		}
		select {
		case t := <-tries:
			if t.err == nil {
				return t.server, nil
			}
			causes = append(causes, t.err)
		case <-next:
		}
	}
	return "", errors.Join(causes...)
}
