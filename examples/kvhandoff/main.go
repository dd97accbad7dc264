// Command kvhandoff hands attention caches from prefill ranks to decode ranks,
// layer by layer, and verifies every byte of the decode caches.
//
//	rankwire run -n 6 ./examples/kvhandoff
//	rankwire run -n 6 ./examples/kvhandoff --prefill-tp 2 --decode-tp 4 --decode-block 128 --decode-order HND
//	go run ./examples/kvhandoff --plan --layers 32 --tokens 4096
//
// The first ranks are the prefill group and the rest the decode group.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/rankwire/rankwire"
)

func main() {
	j, err := parseFlags(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		switch {
		case err != nil:
			return fmt.Errorf("kvhandoff: %w", err)
		case !j.planOnly:
			return j.run(ctx, r, os.Stdout)
		case r.World.Rank() == 0:
			return j.printPlan(os.Stdout)
		}
		return nil
	})
}
