package collective_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
)

func TestWaitAllInto(t *testing.T) {
	collectivetest.Run(t, 1, func(ctx context.Context, c comm) error {
		requests := []collective.Request{
			{}, collective.Irecv(c, make([]int, 5), collective.AnySource, collective.AnyTag), collective.Irecv(c, make([]int, 1), 0, 8),
			collective.Isend(c, []int{1, 2}, 0, 7), collective.Isend(c, []int{1, 2, 3}, 0, 8),
		}
		outcomes := filled(len(requests), collective.Outcome{Status: collective.Status{Tag: 99}})
		return errors.Join(is(collective.WaitAllInto(ctx, requests, outcomes[1:]), collective.ErrArgument),
			is(collective.WaitAllInto(ctx, requests, outcomes), collective.ErrTruncated), is(outcomes[2].Err, collective.ErrTruncated), outcomes[1].Err,
			same("tags", fill(5, func(i int) int { return outcomes[i].Tag }), []int{99, 7, 8, 0, 0}), equal("count", outcomes[1].Count, 2))
	})
}

// The sender sends each message only once the one before has been yielded.
func TestCompletedYieldsInTheOrderOfEnding(t *testing.T) {
	const n = 300
	order := rand.New(rand.NewPCG(1, 1)).Perm(n)
	everywhere(t, 2, func(ctx context.Context, c comm) (err error) {
		if c.Rank() == 0 {
			for _, tag := range order {
				err = errors.Join(err, drop(collective.Sendrecv(ctx, c, []int{}, 1, 0, []int{tag}, 1, tag)))
			}
			return err
		}
		in, seen := make([]int, n), []int{}
		requests := fill(n, func(tag int) collective.Request { return collective.Irecv(c, in[tag:][:1], 0, tag) })
		for range 2 { // the first loop is left early
			for i, outcome := range collective.Completed(ctx, requests) {
				seen = append(seen, in[i])
				err = errors.Join(err, outcome.Err, equal("tag", outcome.Tag, i), collective.Send(ctx, c, []int{}, 0, 0))
				if len(seen) == n/2 {
					break
				}
			}
		}
		return errors.Join(err, same("order", seen, order), same("requests", requests, make([]collective.Request, n)))
	})
}

func TestWaitAnyFindsEveryRequestOfALongList(t *testing.T) {
	collectivetest.Run(t, 1, func(ctx context.Context, c comm) error {
		const n = 1000
		in := make([]int, n)
		requests := fill(n, func(tag int) collective.Request { return collective.Irecv(c, in[tag:][:1], 0, tag) })
		for _, tag := range rand.New(rand.NewPCG(2, 2)).Perm(n) {
			err := collective.Send(ctx, c, []int{tag}, 0, tag)
			i, _, waitErr := collective.WaitAny(ctx, requests)
			if err := errors.Join(err, waitErr, equal("index", i, tag)); err != nil {
				return err
			}
		}
		i, _, err := collective.WaitAny(ctx, requests)
		return errors.Join(err, equal("index", i, -1))
	})
}

// Rank 1 takes the messages of rank 0 early, to break a cycle of sends. It must leave out the
// synchronous ones.
func TestASynchronousSendEndsOnlyWhenMatched(t *testing.T) {
	collectivetest.Run(t, 2, func(ctx context.Context, c comm) (err error) {
		large, sizes := make([]byte, 1<<20), []int{0, 8, 1 << 20}
		var requests []collective.Request
		for _, n := range sizes[:3*peerOf(c)] {
			requests = append(requests, collective.Issend(c, make([]byte, n), 1, 1))
		}
		err = errors.Join(collective.Send(ctx, c, large, peerOf(c), 0), drop(collective.Recv(ctx, c, large, peerOf(c), 0)), c.Barrier(ctx))
		time.Sleep(10 * time.Millisecond)
		for i, r := range requests {
			if _, done, _ := r.Test(); done {
				err = errors.Join(err, fmt.Errorf("a send of %d bytes ended before its receive", sizes[i]))
			}
		}
		err = errors.Join(err, c.Barrier(ctx))
		for _, n := range sizes[:3*c.Rank()] {
			s, recvErr := collective.Recv(ctx, c, large, 0, 1)
			err = errors.Join(err, recvErr, equal("bytes", s.Bytes, n))
		}
		return errors.Join(err, collective.WaitAll(ctx, requests))
	})
}
