package collective_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/inproc"
)

// absent is a control plane on which nobody else ever arrives.
type absent struct{}

func (absent) Gather(ctx context.Context, _ string, _ []int, _ []byte) ([][]byte, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestACallThatStillWaitsIsObserved(t *testing.T) {
	for name, call := range map[string]func(context.Context, comm) error{
		"Recv":    func(ctx context.Context, c comm) error { return errOf(collective.Recv(ctx, c, []int{0}, 1, 0)) },
		"Barrier": func(ctx context.Context, c comm) error { return c.Barrier(ctx) },
		"Agree":   func(ctx context.Context, c comm) error { return errOf(c.Agree(ctx, true)) },
	} {
		links := inproc.New(2)
		e, err := endpoint.New(endpoint.Config{Control: absent{}, Config: engine.Config{Hosts: []string{"a", "b"}, Routes: []transport.Transport{nil, links[0]}, Trace: true}})
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		span, ended := e.World().Span("step"), make(chan error)
		go func() { ended <- call(ctx, collective.World(e)) }()
		const awhile = 10 * time.Millisecond
		for deadline := time.Now().Add(time.Minute); e.Stats().LongestWait < awhile && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		during := e.Stats()
		var open []string
		for _, s := range e.Spans().Open {
			open = append(open, s.Name)
		}
		slices.Sort(open)
		if during.WaitingCalls != 1 || during.Waiting < awhile || during.InCalls < awhile || fmt.Sprint(open) != "["+name+" step]" {
			t.Errorf("during %s: %+v, with open spans %v", name, during, open)
		}
		cancel()
		err = <-ended
		span.End()
		if after := e.Stats(); !errors.Is(err, context.Canceled) || after.WaitingCalls != 0 || after.Waiting < during.Waiting || len(e.Spans().Open) > 0 {
			t.Errorf("after %s: %+v, %v", name, after, err)
		}
		e.Abort(err)
		if err := errors.Join(e.Close(ctx), links[1].Close()); err != nil {
			t.Error(err)
		}
	}
}

func (a absent) Meet(ctx context.Context, key string, members []int, value []byte, _ []int) ([][]byte, bool, error) {
	values, err := a.Gather(ctx, key, members, value)
	return values, true, err
}
