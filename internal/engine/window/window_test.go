package window

import (
	"slices"
	"testing"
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
