package rankwire

import (
	"context"
	"io"
	"os"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/transport"
)

// Config says which job to join. With Size zero, whatever is left unset comes
// from the environment, as a launcher or a scheduler set it. With a Size, the
// environment is not read.
type Config struct {
	Rank, Size int

	// Job and Secret are the same on all ranks. Jobs that share a NATS server
	// must differ in one of them.
	Job, Secret string

	// Host names this rank's host in errors. Ranks with the same Host try to
	// share memory. The default is the host name.
	Host string

	Options

	// Log receives notices, such as stall reports in a job with no launcher.
	// Nil discards them.
	Log io.Writer

	// OpenTransport, if set, opens a transport of the program's own, which carries
	// the job's data in place of Options.Transport. All ranks call it at once, and
	// can exchange addresses through the meeting. Close closes the transport.
	OpenTransport func(ctx context.Context, m transport.Meeting) (transport.Transport, error)
	// KeepSharedMemory leaves to that transport only the ranks that share no memory.
	KeepSharedMemory bool

	// Hooks is for package ranktest.
	Hooks jobenv.Hooks
}

// transportName is the choice of transport, as the ranks compare it.
func (c *Config) transportName(options Options) string {
	switch {
	case c.OpenTransport == nil:
		return options.Transport
	case c.KeepSharedMemory:
		return "shm+own"
	}
	return "own"
}

// Options are the settings of a whole job. Each has a flag of `rankwire run` and
// an environment variable, and the zero value is the default:
//
//	Transport        string         "auto", "shm", "tcp" or "nats"
//	Strict           bool           buffer no sends, so that a send cycle is an error
//	BufferBytes      int            budget for messages that arrive before their receive
//	Plaintext        bool           do not encrypt data between hosts
//	Ports            string         "MIN-MAX", the range for every listener
//	Network          string         interfaces or subnets for data between hosts: "ib0", "10.1.0.0/16"
//	OnFailure        string         "abort" or "continue"
//	JoinTimeout      time.Duration  from the first rank's arrival to the last one's
//	HeartbeatTimeout time.Duration  silence that makes a rank unresponsive
//	StallWarning     time.Duration  wait in one call that earns a report
//	StallTimeout     time.Duration  wait in one call that ends the job
//	NATS             string         URLs of the server to meet at, joined by commas
//	NATSCredentials, NATSCA, NATSCert, NATSKey string  files for that server
//
// A negative duration means never. The first four must be the same on all
// ranks. OnFailure and the durations are the launcher's to set, or rank 0's in a
// job with no launcher.
type Options = jobenv.Options

func (c *Config) resolve() (jobenv.Rank, error) {
	if c.Hooks.Rank != nil {
		return *c.Hooks.Rank, nil
	}
	r := jobenv.Rank{Rank: c.Rank, Size: c.Size, Job: c.Job, Secret: c.Secret, Host: c.Host, Options: c.Options}
	if err := r.Load(); err != nil {
		return r, err
	}
	if r.Host == "" {
		r.Host, _ = os.Hostname() // an empty name only makes errors poorer
	}
	return r, nil
}
