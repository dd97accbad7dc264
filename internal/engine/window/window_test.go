package window

import (
	"slices"
	"testing"

	"github.com/rankwire/rankwire/internal/layout"
)

func newPart(n, ranks int) Part {
	return NewPart(make([]byte, n), make([]byte, ControlBytes(ranks)+lineBytes), ranks)
}

func TestRanksGetALockInTheOrderInWhichTheyAsked(t *testing.T) {
	p := newPart(0, 5)
	for i, step := range []struct {
		action  Action
		rank    int
		holders []int
	}{
		{LockShared, 0, []int{0}}, {Lock, 1, []int{0}}, {LockShared, 2, []int{0}}, {Lock, 3, []int{0}}, {LockShared, 4, []int{0}},
		{Unlock, 3, []int{0}}, {Unlock, 0, []int{1}}, {Unlock, 1, []int{2, 4}}, {Unlock, 2, []int{4}}, {Unlock, 4, nil},
	} {
		if step.action == Unlock {
			p.Unlock(step.rank, nil)
		} else {
			p.Lock(step.rank, step.action == Lock, 0, nil)
		}
		if got := p.Holders(); !slices.Equal(got, step.holders) {
			t.Errorf("after step %d the holders are %v", i, got)
		}
	}
}

func TestAStepWhoseGuardIsHeldHasNoEffect(t *testing.T) {
	p, step := newPart(1, 1), Step{Action: Accumulate, Op: Replace}
	p.control.data[0].take()
	if p.Update(step, 1, nil, []byte{7}) || p.Data[0] != 0 {
		t.Error("the step passed a guard that is held")
	}
	p.control.data[0].release()
	if !p.Update(step, 1, nil, []byte{7}) || p.Data[0] != 7 {
		t.Error("the step failed at a free guard")
	}
}

func TestARankThatGoesAheadPassesOnlyThoseWhoWait(t *testing.T) {
	p := newPart(0, 4)
	p.Lock(0, false, 0, nil)
	p.Lock(1, true, 0, nil)
	if grants, _ := p.LockAhead(2, 7, nil); !slices.Equal(grants, []Grant{{2, 7}}) {
		t.Errorf("beside a shared hold the grants are %v", grants)
	}
	p.Unlock(0, nil)
	p.Unlock(2, nil)
	p.LockAhead(3, 0, nil)
	if got := p.Holders(); !slices.Equal(got, []int{1}) {
		t.Errorf("beside an exclusive hold the holders are %v", got)
	}
}

func TestASpreadStepNeedsTheGuardOfEachOfItsElements(t *testing.T) {
	p := newPart(3*dataGuards*stripeBytes, 1)
	for first := range 2 * dataGuards {
		step := Step{Action: Accumulate, Op: Replace, Offset: first*stripeBytes + stripeBytes - 1}
		where := Spread{Layout: layout.Repeat(layout.Run(0, 1), 0, 3, stripeBytes), Bytes: 3}
		for held := range 3 {
			g := p.guardAt(step.Offset + held*stripeBytes)
			g.take()
			if p.UpdateSpread(step, where, nil, []byte{1, 2, 3}, make([]byte, 3)) {
				t.Fatalf("the step at stripe %d passed the guard of its element %d", first, held)
			}
			g.release()
		}
		if !p.UpdateSpread(step, where, nil, []byte{1, 2, 3}, make([]byte, 3)) || p.Data[step.Offset+2*stripeBytes] != 3 {
			t.Fatalf("the step at stripe %d failed at free guards", first)
		}
	}
}

func TestAttachedRangesCoverOnlyTheirOwnBytes(t *testing.T) {
	var a Attached
	if !a.Add(20, 10) || !a.Add(0, 5) || !a.Add(30, 5) || a.Add(4, 2) || a.Add(10, 30) || a.Remove(21) {
		t.Fatalf("the ranges are %v", a.ranges)
	}
	if !a.Covers(25, 10) || a.Covers(25, 11) || a.Covers(19, 2) || a.Covers(0, 21) {
		t.Error("a run is judged wrongly")
	}
	ends := layout.Repeat(layout.Run(0, 2), 0, 2, 20)
	if !a.CoversRuns(3, ends) || a.CoversRuns(4, ends) {
		t.Error("runs in two ranges are judged wrongly")
	}
	if !a.Remove(20) || a.Touches(5, 25) || !a.Touches(5, 26) {
		t.Errorf("after a removal the ranges are %v", a.ranges)
	}
}
