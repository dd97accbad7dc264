package schedule

import (
	"reflect"
	"slices"
	"testing"
)

func testCache() *Cache {
	link := Link{Latency: 1000, Overhead: 100, PerByte: 100, Eager: 1 << 14}
	return NewCache(NewTopology(1, []int{0, 1, 2, 3, 4}, link, link))
}

func TestACachedPlanServesOnlyItsOwnProblem(t *testing.T) {
	reduce := Problem{Shape: Shape{Kind: Reduce, Count: 100_000, ElemSize: 8}}
	counts, edges := []int{1, 2, 3, 4, 5}, []Edge{{Peer: 0, Len: 1}}
	alltoallv := Problem{Shape: Shape{Kind: Alltoallv, ElemSize: 8}, DstCounts: counts, SrcCounts: counts}
	sparse := Problem{Shape: Shape{Kind: Sparse, Count: 1, ElemSize: 8}, In: edges, Out: edges}
	for name, test := range map[string]struct {
		first  Problem
		change func(*Problem)
	}{
		"Ordered":   {reduce, func(p *Problem) { p.Ordered = true }},
		"ElemSize":  {reduce, func(p *Problem) { p.ElemSize = 1 }},
		"Count":     {reduce, func(p *Problem) { p.Count++ }},
		"Root":      {reduce, func(p *Problem) { p.Root++ }},
		"Kind":      {reduce, func(p *Problem) { p.Kind = Allreduce }},
		"Alias":     {reduce, func(p *Problem) { p.Alias = Overlap }},
		"DstCounts": {alltoallv, func(p *Problem) { p.DstCounts = []int{5, 2, 3, 4, 1} }},
		"SrcCounts": {alltoallv, func(p *Problem) { p.SrcCounts = []int{5, 2, 3, 4, 1} }},
		"In":        {sparse, func(p *Problem) { p.In = nil }},
		"Out":       {sparse, func(p *Problem) { p.Out = nil }},
	} {
		cache, second := testCache(), test.first
		plan := cache.Get(&test.first)
		test.change(&second)
		if plan.solves(&second) || cache.Get(&test.first) != plan {
			t.Errorf("the plan serves another %s, or not its own problem", name)
		}
	}
}

func TestAPlanInUseIsNotRebuilt(t *testing.T) {
	cache := testCache()
	held := cache.Get(&Problem{Shape: Shape{Kind: Allreduce, Count: 7, ElemSize: 8}})
	steps := slices.Clone(held.Steps)
	for count := 8; count < 300; count++ {
		cache.Get(&Problem{Shape: Shape{Kind: Bcast, Count: count, ElemSize: 8}}).Release()
	}
	if !reflect.DeepEqual(held.Steps, steps) {
		t.Error("its steps have changed")
	}
}

func TestProblemsThatAreSolvedInTurnAreEachBuiltOnce(t *testing.T) {
	counts := []int{1, 2, 3, 4, 5}
	for count := range 500 {
		cache, problems := testCache(), []Problem{
			{Shape: Shape{Kind: Barrier}},
			{Shape: Shape{Kind: Alltoall, Count: count, ElemSize: 8}},
			{Shape: Shape{Kind: Alltoallv, ElemSize: 8}, DstCounts: counts, SrcCounts: []int{count, 2, 0, 0, 0}},
			{Shape: Shape{Kind: Alltoallv, ElemSize: 8}, DstCounts: []int{count, 2, 0, 0, 0}, SrcCounts: counts},
		}
		for i := range 3 * len(problems) {
			plan := cache.Get(&problems[i%len(problems)])
			plan.Release()
			if plan.Version() != 1 {
				t.Fatalf("count %d: call %d has rebuilt a plan", count, i)
			}
		}
	}
}
