package comms

import (
	"slices"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

//mpi:call MPI_Group_size
func groupSize(g *core.Group, size abi.Out) { size.Set(len(g.Members)) }

//mpi:call MPI_Group_rank
func groupRank(g *core.Group, rank abi.Out) { rank.Set(rankOrUndefined(g, core.World.Rank)) }

func rankOrUndefined(g *core.Group, member int) int {
	if rank, found := g.RankOf(member); found {
		return rank
	}
	return abi.Undefined.Value
}

//mpi:call MPI_Group_translate_ranks
func translateRanks(from *core.Group, n int, ranks abi.Ints, to *core.Group, translated abi.Ints) {
	list := listOf("ranks", ranks, n)
	for i, rank := range list {
		if rank != abi.ProcNull.C() {
			needRank(rank, len(from.Members))
			list[i] = rankOrUndefined(to, from.Members[rank])
		}
	}
	translated.Store(list)
}

// listOf copies an array of the program.
func listOf(what string, array abi.Ints, n int) []int {
	needCount(what, n)
	return array.Append(nil, n)
}

func needCount(what string, n int) {
	if n < 0 {
		abi.Refuse(abi.ErrArg, "the number of %s is %d, which is negative", what, n)
	}
}

func needRank(rank, size int) {
	if rank < 0 || rank >= size {
		abi.Refuse(abi.ErrRank, "rank %d is not among the group's %d", rank, size)
	}
}

//mpi:call MPI_Group_compare
func groupCompare(a, b *core.Group, result abi.Out) { result.Set(likeness(a.Members, b.Members).Value) }

//mpi:call MPI_Group_union
func union(a, b *core.Group, result core.Ref[*core.Group]) {
	result.Set(core.NewGroup(slices.Concat(a.Members, filter(b, a, false))))
}

//mpi:call MPI_Group_intersection
func intersection(a, b *core.Group, result core.Ref[*core.Group]) {
	result.Set(core.NewGroup(filter(a, b, true)))
}

//mpi:call MPI_Group_difference
func difference(a, b *core.Group, result core.Ref[*core.Group]) {
	result.Set(core.NewGroup(filter(a, b, false)))
}

// filter returns the members of a group that are inside another, or else those that are not.
func filter(g, other *core.Group, inside bool) (members []int) {
	for _, member := range g.Members {
		if _, found := other.RankOf(member); found == inside {
			members = append(members, member)
		}
	}
	return members
}

// selection is distinct ranks of a group.
type selection struct {
	group   *core.Group
	members []int // in the order of their selection
	taken   []bool
}

func (s *selection) add(rank int) {
	needRank(rank, len(s.taken))
	if s.taken[rank] {
		abi.Refuse(abi.ErrRank, "rank %d is named twice", rank)
	}
	s.taken[rank] = true
	s.members = append(s.members, s.group.Members[rank])
}

func (s *selection) others() (members []int) {
	for rank, taken := range s.taken {
		if !taken {
			members = append(members, s.group.Members[rank])
		}
	}
	return members
}

func selectRanks(g *core.Group, n int, ranks abi.Ints) *selection {
	s := &selection{group: g, taken: make([]bool, len(g.Members))}
	for _, rank := range listOf("ranks", ranks, n) {
		s.add(rank)
	}
	return s
}

func selectRanges(g *core.Group, n int, ranges abi.Ints) *selection {
	needCount("ranges", n)
	s := &selection{group: g, taken: make([]bool, len(g.Members))}
	for i := range n {
		first, last, stride := ranges.At(3*i), ranges.At(3*i+1), ranges.At(3*i+2)
		if stride == 0 || (last-first)*stride < 0 {
			abi.Refuse(abi.ErrArg, "a stride of %d does not lead from rank %d to rank %d", stride, first, last)
		}
		for step := range (last-first)/stride + 1 {
			s.add(first + step*stride)
		}
	}
	return s
}

//mpi:call MPI_Group_incl
func include(g *core.Group, n int, ranks abi.Ints, result core.Ref[*core.Group]) {
	result.Set(core.NewGroup(selectRanks(g, n, ranks).members))
}

//mpi:call MPI_Group_excl
func exclude(g *core.Group, n int, ranks abi.Ints, result core.Ref[*core.Group]) {
	result.Set(core.NewGroup(selectRanks(g, n, ranks).others()))
}

//mpi:call MPI_Group_range_incl
func includeRanges(g *core.Group, n int, ranges abi.Ints, result core.Ref[*core.Group]) {
	result.Set(core.NewGroup(selectRanges(g, n, ranges).members))
}

//mpi:call MPI_Group_range_excl
func excludeRanges(g *core.Group, n int, ranges abi.Ints, result core.Ref[*core.Group]) {
	result.Set(core.NewGroup(selectRanges(g, n, ranges).others()))
}

// MPI_GROUP_EMPTY may be freed, because the calls above return it.
//
//mpi:call MPI_Group_free
func groupFree(group core.Ref[*core.Group]) {
	group.Get().Release()
	group.SetNull()
}
