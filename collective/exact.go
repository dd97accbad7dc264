package collective

import (
	"context"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/exactsum"
	"github.com/rankwire/rankwire/internal/schedule"
)

var exactSumLabel = mismatch.NewLabel("ExactSum")

// ExactSum is collective, and returns the sum of all ranks' values, rounded once.
// Its bits do not depend on the order of the values, on how they are divided among
// the ranks, or on how many ranks there are. So pass the values themselves, and
// not a local total. Ranks may have different numbers of them.
func ExactSum[T float32 | float64](ctx context.Context, c *Comm, values []T) (T, error) {
	var k engine.Collective
	sum := startExact(&k, values)
	err := c.core.Do(ctx, &k)
	return result(sum.Value(), err)
}

// IexactSum starts an [ExactSum]. It has read the values when it returns.
func IexactSum[T float32 | float64](c *Comm, values []T) (*Exact[T], Request) {
	var k engine.Collective
	sum := startExact(&k, values)
	return sum, c.start(&k)
}

// Exact is the result of an [IexactSum].
type Exact[T float32 | float64] struct{ digits exactsum.Accumulator }

// Value returns the sum, once its request is finished.
func (e *Exact[T]) Value() T { return exactsum.Round[T](&e.digits) }

func startExact[T float32 | float64](k *engine.Collective, values []T) *Exact[T] {
	sum := new(Exact[T])
	exactsum.Add(&sum.digits, values)
	digits := bufferOf(sum.digits[:])
	call.Elementwise(k, schedule.Allreduce, typeOf[int64](), digits, digits, Sum.op)
	call.Rename(k, exactSumLabel, typeOf[T]())
	k.Signature.Op = nil
	return sum
}
