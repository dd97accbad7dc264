package rendezvous

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rankwire/rankwire/internal/rankset"
)

// resolveLinks fails ranks until no broken link has two live ends. A link is never
// repaired, so a communicator that held both ends would fail for ever.
func (c *Coordinator) resolveLinks(broken [][2]int) {
	for !c.announced.Over {
		peers := map[int][]int{}
		for _, link := range broken {
			a, b := link[0], link[1]
			if c.ranks[a].failure == nil && c.ranks[b].failure == nil && !slices.Contains(peers[a], b) {
				peers[a], peers[b] = append(peers[a], b), append(peers[b], a)
			}
		}
		// The rank with the most broken links is the likeliest to be at fault. Of
		// equals the highest goes, since rank 0 often has a special part.
		worst := NoRank
		for _, rank := range slices.Sorted(maps.Keys(peers)) {
			if c.host.outlives(rank) && len(peers[rank]) >= len(peers[worst]) {
				worst = rank
			}
		}
		if worst == NoRank {
			return
		}
		slices.Sort(peers[worst])
		c.fail(Failure{Rank: worst, Kind: Lost, Code: 1, Cause: fmt.Sprintf("left out of the job, because its link with %s broke", rankset.Name(peers[worst]))})
	}
}
