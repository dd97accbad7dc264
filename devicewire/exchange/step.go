package exchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/partition"
)

// A Step is one rank's part in one exchange of rows. Reusing one Step, and the
// callbacks in it, avoids allocation. Callbacks run on the caller's goroutine.
// They may not use the exchange or the group under it, nor wait for a peer.
type Step[B any] struct {
	// Sends and Recvs are the planned blocks, in any order. Each send needs a
	// receive with the same label on its peer.
	Sends, Recvs []Route
	// Buckets is the number of bucket positions in every block, at most 2^28.
	// Partners give the same number. Zero means one.
	Buckets int
	// Err says that this rank has already failed. It exports nothing and votes no.
	Err error

	// Export fills the blocks; out[i] goes to Sends[i].
	Export func(out []Block[B]) error
	// Local, if set, is work to do after a yes, while the first chunk travels.
	Local func() error
	// Consume takes each chunk that has rows, in order of position. After an
	// error it is not called again in this step.
	Consume func(c *Chunk[B]) error
}

func (s *Step[B]) buckets() int { return max(1, s.Buckets) }

// Run runs one step. It is collective: every rank calls it, even one that has
// nothing to send or receive.
//
// A [*VetoError] or [*ConsumeError] is returned on all ranks or on none, and
// leaves the exchange usable unless the wire is what failed. Any other error
// means that a rank died or ctx ended; the exchange has then failed on all
// ranks. In every case nothing touches the step's memory after Run returns.
func (x *Exchange[B]) Run(ctx context.Context, step *Step[B]) error {
	if x.closed {
		return ErrClosed
	}
	if x.running {
		return errors.New("exchange: Run was called during a step")
	}
	x.running = true
	defer func() {
		if x.running { // a callback has panicked or ended the goroutine
			x.running = false
			_ = x.fail(ctx, errors.New("a callback did not return"))
		}
	}()
	err := x.run(ctx, step)
	x.running = false
	return err
}

// Settle is a step without rows, in which err is this rank's [Step.Err]. It
// returns nil only if no rank has a failure to report, on the host or in work
// queued on a device. With [Config.DeferOutcome], call it before trusting a
// result. A rank that gives an error may meet peers that are in Run.
func (x *Exchange[B]) Settle(ctx context.Context, err error) error {
	if err == nil && !x.closed {
		err = x.wire.Settle(ctx)
	}
	return x.Run(ctx, &Step[B]{Err: err})
}

func (x *Exchange[B]) run(ctx context.Context, step *Step[B]) error {
	x.stats.Steps++
	watch := x.startWatch()
	invalid := x.checkStep(step)
	failure := cmp.Or(x.unreported, step.Err, invalid, x.wire.Err())
	if invalid == nil {
		failure = x.export(step, failure)
	}
	watch.charge(&x.stats.Export)

	count, err := x.decide(ctx, step, invalid == nil, failure)
	watch.charge(&x.stats.Vote)
	if err != nil {
		return err
	}

	x.unreported = x.move(ctx, step, count, &watch)
	if x.unreported != nil && (ctx.Err() != nil || x.comm.Err() != nil) {
		return x.fail(ctx, cmp.Or(x.comm.Err(), context.Cause(ctx))) // no vote can follow
	}
	if x.config.DeferOutcome {
		return nil
	}
	x.unreported = cmp.Or(x.unreported, x.wire.Settle(ctx))
	watch.charge(&x.stats.Consume)
	span := x.comm.Span("outcome")
	_, err = x.vote(ctx, x.unreported, 0)
	span.End()
	watch.charge(&x.stats.Vote)
	return err
}

func (x *Exchange[B]) checkStep(step *Step[B]) error {
	for _, routes := range [...][]Route{step.Sends, step.Recvs} {
		for _, r := range routes {
			if r.Peer < 0 || r.Peer >= x.comm.Size() {
				return fmt.Errorf("%w: there is no rank %d among %d", ErrPlan, r.Peer, x.comm.Size())
			}
		}
	}
	switch {
	case step.Buckets < 0 || step.Buckets > maxBuckets:
		return fmt.Errorf("%w: %d buckets are outside the limit of 0 to %d", ErrPlan, step.Buckets, maxBuckets)
	case step.Err == nil && len(step.Sends) > 0 && step.Export == nil:
		return fmt.Errorf("%w: the step has sends, but no Export", ErrPlan)
	case step.Err == nil && len(step.Recvs) > 0 && step.Consume == nil:
		return fmt.Errorf("%w: the step has receives, but no Consume", ErrPlan)
	}
	return nil
}

// export leaves a skeleton for every send, all empty if it returns a failure.
func (x *Exchange[B]) export(step *Step[B], failure error) error {
	defer x.comm.Span("export").End()
	x.out = resize(x.out, len(step.Sends))
	for i, route := range step.Sends {
		x.out[i].reset(x, route, step.buckets())
	}
	if failure == nil && step.Export != nil {
		failure = step.Export(x.out)
	}
	for i := 0; i < len(x.out) && failure == nil; i++ {
		if err := x.out[i].seal(); err != nil {
			failure = fmt.Errorf("the block for rank %d: %w", step.Sends[i].Peer, err)
		}
	}
	for i := 0; i < len(x.out) && failure != nil; i++ {
		x.out[i].skeleton.words[0] = 0
	}
	return failure
}

// decide runs the protocol from the skeletons to the vote, and returns the
// agreed number of chunks.
func (x *Exchange[B]) decide(ctx context.Context, step *Step[B], valid bool, failure error) (int, error) {
	defer x.comm.Span("vote").End()
	x.ranges = x.ranges[:0]
	same := valid && x.plan.equal(step.Sends, step.Recvs, step.buckets())
	count, err := needsPlanCheck, error(nil)
	if x.plan.steady() {
		count, err = x.propose(ctx, step, same, failure)
	}
	if count == needsPlanCheck {
		if err := x.comparePlans(ctx, step, valid, same, failure); err != nil {
			return 0, err
		}
		count, err = x.propose(ctx, step, true, failure)
	}
	if count == needsSplit {
		return x.planSplit(ctx, step)
	}
	return count, err
}

// propose swaps skeletons, reserves memory and votes on the number of chunks.
func (x *Exchange[B]) propose(ctx context.Context, step *Step[B], followsPlan bool, failure error) (int, error) {
	if err := x.swapSkeletons(ctx, followsPlan); err != nil {
		return 0, x.fail(ctx, err)
	}
	count := needsPlanCheck
	if followsPlan && failure == nil {
		count, failure = x.reserve(step)
	}
	return x.vote(ctx, failure, count)
}

// reserve returns the fewest chunks that fit in the cap, or needsSplit, with memory
// for them.
func (x *Exchange[B]) reserve(step *Step[B]) (count int, err error) {
	var bytes int64
	for i := range x.in {
		bytes += x.bytesIn(&x.in[i], 0, step.buckets())
		if bytes < 0 {
			return 0, fmt.Errorf("the block from rank %d makes too many rows", step.Recvs[i].Peer)
		}
	}
	count, limit := 1, x.config.ChunkBytes
	if bytes > limit {
		count, err = x.countChunks(step)
		if err != nil {
			return 0, err
		}
	}
	if err := x.received.grow(x.wire, int(min(bytes, limit)), int(limit)); err != nil {
		return 0, fmt.Errorf("memory for arriving rows: %w", err)
	}
	return count, nil
}

func (x *Exchange[B]) countChunks(step *Step[B]) (int, error) {
	x.arriving = resize(x.arriving, step.buckets()+1)
	clear(x.arriving)
	for i := range x.in {
		for m := range x.measures() {
			weight := x.weight(m)
			for p, offset := range x.in[i].offsets(m) {
				x.arriving[p] += offset * weight
			}
		}
	}
	count, p := partition.CountChunks(x.arriving, x.config.ChunkBytes)
	switch {
	case count > 0:
		return count, nil
	case x.config.WholeBuckets:
		return 0, fmt.Errorf("%w: position %d receives %d bytes, and the cap is %d",
			ErrBucketTooLarge, p, x.arriving[p+1]-x.arriving[p], x.config.ChunkBytes)
	}
	return needsSplit, nil
}

// arrivingRows returns how many rows the step under way brings in all its chunks.
func (x *Exchange[B]) arrivingRows() (rows int) {
	for i := range x.in {
		rows += int(x.in[i].rows())
	}
	return rows
}

// fail ends the exchange on all ranks.
func (x *Exchange[B]) fail(ctx context.Context, cause error) error {
	x.comm.Revoke(cause)
	x.wire.Abort(cause)
	_ = x.wire.Drain(ctx) // its error can only repeat cause
	if x.unreported != nil {
		cause, x.unreported = fmt.Errorf("%w, after this rank's own failure: %w", cause, x.unreported), nil
	}
	return fmt.Errorf("exchange: step %d: %w", x.stats.Steps, cause)
}
