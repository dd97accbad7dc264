package backendtest_test

import (
	"context"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/examples/pauli/cpu"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
	"github.com/rankwire/rankwire/examples/pauli/propagate/backendtest"
)

// A backend's whole conformance test. The suite needs a test's own T.
func ExampleRun() {
	_ = func(t *testing.T) {
		backendtest.Run(t, func(ctx context.Context, c *collective.Comm, words int) (propagate.Backend, error) {
			return cpu.New(ctx, c, cpu.Config{Words: words})
		})
	}
}
