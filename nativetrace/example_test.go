package nativetrace_test

import (
	"context"
	"fmt"

	"github.com/rankwire/rankwire"
	_ "github.com/rankwire/rankwire/nativetrace"
)

// The import is all there is to it. The program runs as before, until a C library
// crashes.
func Example() {
	rankwire.Main(func(_ context.Context, r *rankwire.Rank) error {
		fmt.Println("rank", r.World.Rank())
		return nil
	})
	// Output: rank 0
}
