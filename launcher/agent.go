package launcher

import (
	"os"

	"github.com/rankwire/rankwire/launcher/internal/agent"
)

// ServeAgent runs this host's ranks for a launcher on another host, which talks to
// it through standard input and output. It is what `rankwire agent` calls. A
// program that names itself in [Config.AgentBinary] must call it when its only
// argument is "agent".
func ServeAgent() error { return agent.Serve(os.Stdin, os.Stdout) }
