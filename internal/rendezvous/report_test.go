package rendezvous

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/rankwire/rankwire/internal/activity"
)

func TestReportFindsWhoIsMissingAndTheCycle(t *testing.T) {
	allreduce := activity.Call{Op: "Allreduce", Comm: 1, Seq: 5, Collective: true, Members: []int{0, 1, 2, 3}, Site: "a.go:1", Waited: 3 * time.Second}
	snapshots := map[int]*Snapshot{
		0: {Calls: []activity.Call{allreduce}},
		1: {Calls: []activity.Call{{Op: "Recv", Comm: 1, Tag: 7, Awaiting: []int{0}, Waited: time.Second}}},
		2: {}, // it has been and gone
	}
	r := &Report{Ranks: []RankStatus{{Host: "a", State: Waiting}, {Rank: 1, Host: "a", State: Waiting}, {Rank: 2, Host: "b", State: Running}, {Rank: 3, Host: "b", State: Frozen}}}
	r.explain(snapshots, func(rank int, _ uint64) (uint64, bool) { return []uint64{5, 4, 5, 0}[rank], rank != 3 })
	const want = `Allreduce #5 on communicator 1 at a.go:1 has waited 3s
  arrived: ranks 0, 2
  missing: ranks 1, 3
Recv with tag 7 on rank 1 has waited 1s for rank 0
wait cycle: 0 -> 1 -> 0
ranks 0-1 on a: waiting
rank 2 on b: running: alive, and in no rankwire call
rank 3 on b: frozen or cut off: not known to be dead, but does not answer`
	if got := r.String(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestFindCycle(t *testing.T) {
	if got := findCycle(map[int][]int{0: {1, 2}, 1: {2}, 2: {3}}); got != nil {
		t.Errorf("a diamond has the cycle %v", got)
	}
	if got := findCycle(map[int][]int{0: {9, 1}, 1: {2}, 2: {3}, 3: {1}}); !slices.Equal(got, []int{1, 2, 3, 1}) {
		t.Errorf("got %v", got)
	}
}

func FuzzAssembler(f *testing.F) {
	f.Add(make([]byte, 24), make([]byte, 30))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		a := assembler{}
		for _, fragment := range [][]byte{first, second} {
			if _, whole := a.add(slices.Clone(fragment)); whole != nil && len(whole) != int(binary.LittleEndian.Uint32(fragment[16:])) {
				t.Errorf("a message of %d bytes came from a fragment that declares another length", len(whole))
			}
		}
	})
}
