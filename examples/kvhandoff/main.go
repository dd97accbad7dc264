// Command kvhandoff hands attention caches from prefill ranks to decode ranks,
// layer by layer, and verifies every byte of the decode caches.
//
//	rankwire run -n 6 ./examples/kvhandoff
//	rankwire run -n 6 ./examples/kvhandoff --prefill-tp 2 --decode-tp 4 --decode-block 128 --decode-order HND
//	go run ./examples/kvhandoff --plan --layers 32 --tokens 4096
//
// The first ranks are the prefill group and the rest the decode group. With
// --role each group is a job of its own, and prefill jobs may come and go:
//
//	rankwire serve --listen 127.0.0.1:4222 --secret-file secret &
//	pool="--pool rankwire://127.0.0.1:4222 --secret-file secret"
//	rankwire run -n 2 ./examples/kvhandoff --role decode $pool &
//	rankwire run -n 4 ./examples/kvhandoff --role prefill --batches 100 $pool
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
	if _, err := parseFlags(os.Args[1:], 1); errors.Is(err, flag.ErrHelp) {
		return
	}
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		j, err := parseFlags(os.Args[1:], r.World.Size())
		switch {
		case err != nil:
			return fmt.Errorf("kvhandoff: %w", err)
		case j.planOnly && r.World.Rank() == 0:
			return j.printPlan(os.Stdout)
		case j.planOnly:
			return nil
		case j.role == "prefill":
			return j.runPrefill(ctx, r)
		case j.role == "decode":
			return j.runDecode(ctx, r, os.Stdout)
		}
		return j.run(ctx, r, os.Stdout)
	})
}
