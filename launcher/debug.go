package launcher

import (
	"cmp"
	"debug/buildinfo"
	"fmt"
	"slices"
)

// Debug starts one rank under a debugger, which must be installed on the rank's
// host. The debugger reads the job's standard input, and SIGINT interrupts that
// rank and not the job. The join and heartbeat timeouts and the stall warning are
// off unless they are set, and a Go package is built without optimization.
type Debug struct {
	Rank int

	// Debugger is "dlv" or "gdb". The default is Delve for a Go program, and gdb
	// for any other.
	Debugger string
}

func (c *Config) normalizeDebug() error {
	if c.Debug == nil {
		return nil
	}
	if !slices.Contains([]string{"", "dlv", "gdb"}, c.Debug.Debugger) {
		return fmt.Errorf("debugger %q: want dlv or gdb", c.Debug.Debugger)
	}
	const never = -1
	c.JoinTimeout = cmp.Or(c.JoinTimeout, never)
	c.HeartbeatTimeout = cmp.Or(c.HeartbeatTimeout, never)
	c.StallWarning = cmp.Or(c.StallWarning, never)
	return nil
}

// debuggerFor names the debugger for an executable on this host. path may be empty.
func (d *Debug) debuggerFor(path string) string {
	if _, err := buildinfo.ReadFile(path); err == nil {
		return cmp.Or(d.Debugger, "dlv")
	}
	return cmp.Or(d.Debugger, "gdb")
}

// debuggerArgs returns the command line that runs a program under the named debugger.
func debuggerArgs(debugger, path string, args []string) []string {
	if debugger == "dlv" {
		return slices.Concat([]string{"dlv", "exec", "--allow-non-terminal-interactive", path, "--"}, args)
	}
	return slices.Concat([]string{"gdb", "-quiet", "-return-child-result", "--args", path}, args)
}
