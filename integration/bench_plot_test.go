//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBenchPlotNamesItsTransport(t *testing.T) {
	t.Parallel()
	for flags, path := range map[string]string{"": "shm", "--transport tcp": "tcp", "--device host": "the staged wire"} {
		file := filepath.Join(t.TempDir(), "plot.svg")
		line := strings.Fields("bench -n 2 -o bcast -s 8 -t 0.001 --tsv " + flags)
		job := start(t, append([]string{rankwire}, append(line, "--plot", file)...)...).exits(0)
		if rows := job.stdout.String(); !strings.HasPrefix(rows, "bcast\t2\t8\t") || strings.Count(rows, "\n") != 1 {
			t.Errorf("%q printed %q, want one row", flags, rows)
		}
		if svg, err := os.ReadFile(file); !strings.Contains(string(svg), ">GB/s, 2 ranks over "+path+"<") {
			t.Errorf("the plot of %q does not name %s (%v)", flags, path, err)
		}
	}
}
