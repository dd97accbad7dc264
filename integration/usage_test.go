//go:build linux

package integration

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestUsageErrorsExitWith2(t *testing.T) {
	t.Parallel()
	hosts := writeFile(t, filepath.Join(t.TempDir(), "hosts"), "a lots=2\n")
	for _, line := range []string{
		"walk", "help walk", "completion csh", "version now", "--frobnicate",
		"status 1 2", "status x", "status --job j",
		"doctor now", "doctor --ports 9-1", "doctor -H a:0",
		"mpi", "mpi where", "run --mpi /no/such true",
		"bench now", "bench -o sing", "bench --transport udp",
		"run", "run -n 0 true", "run --transport udp true", "run --on-failure shrug true", "run --ports 9-1 true",
		"run --max-restarts -1 true", "run --timeout soon true", "run --bind-to x true", "run -x NO_SUCH true", "run -x =1 true",
		"run -H a:0 true", "run -H a -f " + hosts + " true", "run -f " + hosts + " true", "run -f /no/such true",
		"run -H a --ssh ' true", "run -H a -N 1 -n 2 true", "run --dry-run -H a -N 1 -n 2",
		"run --map-by x true", "run --cpus-per-rank 0 true", "run --cpus-per-rank 9999 true", "run --rankfile " + hosts + " true",
		"run --debug x true", "run --debug lldb:0 true", "run -n 1 --debug 1 true",
		"run --wdir /no/such true", "run --trace /no/such/trace true", "run --output-dir /dev/null/x true",
	} {
		start(t, append([]string{rankwire}, strings.Fields(line)...)...).exits(2, `^rankwire: \S`)
	}
}
