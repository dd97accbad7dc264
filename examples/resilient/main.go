// Resilient counts the primes below a limit, loses ranks on the way, and still
// gets the right answer:
//
//	rankwire run -n 4 --on-failure continue ./examples/resilient -lose 2
//
// The work goes in rounds. Each round is shared among the ranks that are alive,
// and counts only once they all agree that it worked. When it did not, the
// survivors shrink their communicator and do the round again.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/big"
	"os"
	"syscall"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
)

const rounds = 10

func main() {
	limit := flag.Int64("limit", 100000, "count the primes below this")
	lose := flag.Int("lose", 1, "the rank that is killed halfway; -1 for none")
	flag.Parse()
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		primes, c, err := countPrimes(ctx, r.World, *limit, func(round int64) {
			if round == rounds/2 && r.World.Rank() == *lose {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // cannot fail
			}
		})
		if err == nil && c.Rank() == 0 {
			fmt.Printf("%d primes below %d, finished by %d of %d ranks\n", primes, *limit, c.Size(), r.World.Size())
		}
		return err
	})
}

// countPrimes returns the count and the communicator of the ranks that are left.
// It calls mishap in each round.
func countPrimes(ctx context.Context, c *collective.Comm, limit int64, mishap func(round int64)) (int64, *collective.Comm, error) {
	var total int64
	for round := int64(0); round < rounds; {
		count := []int64{0}
		for n := limit*round/rounds + int64(c.Rank()); n < limit*(round+1)/rounds; n += int64(c.Size()) {
			if big.NewInt(n).ProbablyPrime(0) { // exact below 2⁶⁴
				count[0]++
			}
		}
		mishap(round)
		err := collective.Allreduce(ctx, c, count, count, collective.Sum)
		if err != nil && !errors.Is(err, collective.ErrRankFailed) && !errors.Is(err, collective.ErrRevoked) {
			return 0, nil, err
		}
		// A death can fail the sum on some ranks and not on others.
		worked, err := c.Agree(ctx, err == nil)
		if err != nil {
			return 0, nil, err
		}
		if worked {
			total, round = total+count[0], round+1
		} else if c, err = c.Shrink(ctx); err != nil {
			return 0, nil, err
		}
	}
	return total, c, nil
}
