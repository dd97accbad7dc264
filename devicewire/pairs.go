package devicewire

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire/internal/pairs"
)

// OpenPairs opens a group of two with each of peers, and returns them by peer.
// It is collective over c, fails on all ranks or on none, and each of the peers
// must name this rank too. In each group the lower rank of c is rank 0.
//
// Every pair chooses its own wire and has its own [Group.Comm], which Close
// frees. Pairs are [Config.Concurrent]: they may be used at the same time, each
// by its own goroutine and on its own stream, and one fails only with its own
// wire or its own two ranks.
// Close them in ascending order of peer, or all at the same time.
func OpenPairs(ctx context.Context, c *collective.Comm, dev device.Device, peers []int, cfg Config) (map[int]*Group, error) {
	if _, err := rollFor(ctx, kindOpenPairs, c, dev, cfg.DeviceErr); err != nil {
		return nil, err
	}
	comms, err := pairs.Split(ctx, c, peers)
	if err != nil {
		return nil, fmt.Errorf("devicewire: %w", err)
	}
	cfg.Concurrent = true
	groups := map[int]*Group{}
	var failure error
	for _, peer := range slices.Sorted(maps.Keys(comms)) { // one order for all ranks, so no cycle of waits
		pair := comms[peer]
		if g, err := Open(ctx, pair, dev, cfg); err != nil {
			pair.Free()
			failure = errors.Join(failure, fmt.Errorf("the pair of ranks %d and %d: %w", min(peer, c.Rank()), max(peer, c.Rank()), err))
		} else {
			g.ownsComm, groups[peer] = true, g
		}
	}
	if err := collective.ShareError(ctx, c, failure); err != nil {
		return nil, errors.Join(fmt.Errorf("devicewire: %w", err), closePairs(ctx, groups))
	}
	return groups, nil
}

func closePairs(ctx context.Context, groups map[int]*Group) (err error) {
	for _, peer := range slices.Sorted(maps.Keys(groups)) {
		err = errors.Join(err, groups[peer].Close(ctx))
	}
	return err
}
