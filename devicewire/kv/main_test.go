package kv_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/launcher"
)

// exampleVar makes the test binary a rank of the package's example.
const exampleVar = "KV_EXAMPLE"

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(exampleVar) != "":
		Example()
	case os.Getenv(trialVar) != "":
		rankwire.Main(runTrial)
	default:
		os.Exit(m.Run())
	}
}

func TestExampleOnSixRanks(t *testing.T) {
	var out bytes.Buffer
	_, err := launcher.Run(t.Context(), launcher.Config{
		Ranks: 6, Program: must(os.Executable()), Env: []string{exampleVar + "=1"}, Stdout: &out, Stderr: t.Output(),
	})
	if want := strings.Repeat("303104 bytes have arrived\n", 2); err != nil || out.String() != want {
		t.Errorf("got %q and %v, want %q", &out, err, want)
	}
}
