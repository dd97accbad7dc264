package transporttest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/tcp"
)

// faulty opens jobs whose rank 0 fails at an operation.
func faulty(n int) Factory {
	return Factory{DetectsClose: true, Allocates: true, Open: func(t testing.TB, ranks int) []transport.Transport {
		all := OpenAll(t, ranks, func(ctx context.Context, m transport.Meeting) (*tcp.Transport, error) {
			return tcp.Open(ctx, m, tcp.Config{Secret: []byte("secret"), Loopback: true})
		})
		all[0] = FailAt(all[0], n)
		return all
	}}
}

func TestFaultyConformsUntilItFails(t *testing.T) { Run(t, faulty(1<<30)) }

func TestFaultyCutsOnePeerAtEachStep(t *testing.T) {
	const frames = 4
	for n := 1; n <= frames+1; n++ {
		ranks := faulty(n).start(t, 3)
		d := ranks[0]
		d.mayBreak = true
		for range frames {
			d.post(1, 8)
			d.until("Flush", d.drained)
		}
		if failed := d.tr.(*Faulty).Failed(); failed != (n <= frames) {
			t.Fatalf("failing at %d of %d: Failed is %v", n, frames, failed)
		} else if !failed {
			continue
		}
		d.until("Broken", func() bool { return d.peers[1].broken != nil })
		d.post(2, 8)
		together(ranks, func(d *driver) { d.finish([]int{1, 0, 0}[d.rank], []int{0, n - 1, 1}[d.rank]) })
		if got := ranks[1].peers[0].received; got != n-1 || !errors.Is(d.peers[1].broken, ErrInjected) {
			t.Errorf("failing at %d: %d frames arrived, and the cause is %v", n, got, d.peers[1].broken)
		}
	}
}

func TestMeetingEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := NewMeetings(2)[0].Allgather(ctx, "round", []byte{1}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func ExampleNewMeetings() {
	var ranks sync.WaitGroup
	for _, m := range NewMeetings(3) {
		ranks.Go(func() {
			cards, err := m.Allgather(context.Background(), "names", fmt.Append(nil, "rank", m.Rank()))
			if m.Rank() == 0 {
				fmt.Printf("%s %v\n", cards, err)
			}
		})
	}
	ranks.Wait()
	// Output: [rank0 rank1 rank2] <nil>
}
