package stage_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/stage"
)

// everyX returns all X strings on ten qubits, and a rotation about X on each qubit.
func everyX() (terms program.Terms, ops []program.Op) {
	terms.Words = 1
	for x := range uint64(1024) {
		terms.Append(program.String{x, 0}, 1)
	}
	for q := range 10 {
		ops = append(ops, program.Op{Axis: program.String{1 << q, 0}})
	}
	return terms, ops
}

func ExamplePlan() {
	// Each rotation doubles the cosets. Four leave 64 of them, and eight only 4.
	sample, ops := everyX()
	s := stage.Plan(ops, sample, 1.0/32)
	fmt.Println(s.Ops, stage.Hash(s.Columns, ops[3].Axis), stage.Hash(s.Columns, ops[4].Axis) != 0)
	// Output: 4 0 true
}

func TestStageLength(t *testing.T) {
	sample, ops := everyX()
	for crowding, want := range map[float64]int{0: 4, .3: 8, 1: 10} {
		if got := stage.Plan(ops, sample, crowding).Ops; got != want {
			t.Errorf("crowding %v: %d operations, want %d", crowding, got, want)
		}
	}
	// Axes that are already in the span, and operations without one, cost nothing.
	free := append(ops[:4:4], ops[1], program.Op{Kind: program.Truncate}, program.Op{Kind: program.Prune, Axis: ops[9].Axis})
	if got := stage.Plan(append(free, ops[4:]...), sample, 0).Ops; got != len(free) {
		t.Errorf("%d operations, want %d", got, len(free))
	}
}

func TestHashIsZeroOnTheAxesAndSpreadsTheRest(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	random := func() program.String {
		return program.String{r.Uint64() & r.Uint64(), r.Uint64(), r.Uint64() & 255, r.Uint64()}
	}
	sample := program.Terms{Words: 2}
	var ops []program.Op
	for range 500 {
		sample.Append(random(), 1)
		ops = append(ops, program.Op{Axis: random()})
	}
	s := stage.Plan(ops, sample, 1e-3)
	if s.Ops < 180 || s.Ops > 192 { // the strings have 200 bits
		t.Errorf("the stage has %d operations", s.Ops)
	}
	for i, op := range ops[:s.Ops] {
		if h := stage.Hash(s.Columns, op.Axis); h != 0 {
			t.Fatalf("axis %d hashes to %x", i, h)
		}
	}
	var quarters [4]int
	for i := range sample.Len() {
		quarters[stage.Hash(s.Columns, sample.Key(i))>>30]++
	}
	if min(quarters[0], quarters[1], quarters[2], quarters[3]) < 90 {
		t.Errorf("the sample falls into quarters as %v", quarters)
	}
}
