package rendezvous

import (
	"context"
	"time"

	"github.com/rankwire/rankwire/internal/runclock"
)

// cancelGrace is how long a cancelled call may still spend on telling the
// coordinator. A call has at most two such steps, and returns within a second.
const cancelGrace = 300 * time.Millisecond

// withGrace returns a context that ends cancelGrace after ctx does.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		runclock.Sleep(late, cancelGrace)
		cancel(context.Cause(ctx))
	})
	return late, func() {
		stop()
		cancel(nil)
	}
}

// A request is a message to the coordinator that awaits an answer.
type request struct {
	number uint64
	gather string // the id of the gather whose result answers it, if any
	answer chan *message
}

// call repeats a request until it is answered or either context ends.
func (m *Member) call(ctx, life context.Context, msg *message) (*message, error) {
	req := m.open(msg)
	defer m.forget(req)
	return m.await(ctx, life, req, msg)
}

// open numbers a request.
func (m *Member) open(msg *message) *request {
	req := &request{answer: make(chan *message, 1)}
	if msg.Give != nil {
		req.gather = gatherID(msg.Give.Key, msg.Give.Members)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests++
	req.number = m.requests
	m.pending[req.number] = req
	msg.Request, msg.Floor = req.number, m.floor()
	return req
}

func (m *Member) forget(req *request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.pending, req.number)
}

func (m *Member) await(ctx, life context.Context, req *request, msg *message) (*message, error) {
	for pause := 5 * m.upstream.firstPause(); life.Err() == nil; pause = min(2*pause, maxPause) {
		if err := m.channel.send(toCoordinator, msg); err != nil {
			return nil, err
		}
		if answer, err := m.awaitOnce(ctx, life, req, min(pause, time.Second)); answer != nil || err != nil {
			return answer, err
		}
	}
	select {
	case answer := <-req.answer: // it came just before the end
		return answer, nil
	default:
		return nil, context.Cause(life)
	}
}

// awaitOnce returns nothing when it is time to repeat the request, or life has ended.
// Repeats would only pile up at a coordinator that is stopped, so they wait for it.
func (m *Member) awaitOnce(ctx, life context.Context, req *request, pause time.Duration) (*message, error) {
	for {
		select {
		case answer := <-req.answer:
			return answer, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-life.Done():
			return nil, nil
		case <-time.After(pause):
			if !m.coordinatorExcused.Load() {
				return nil, nil
			}
		}
	}
}

// farewell makes a request that matters even after the job has failed or ctx has ended.
func (m *Member) farewell(ctx context.Context, msg *message) (*message, error) {
	ctx, cancel := withGrace(ctx)
	defer cancel()
	if timeout := m.upstream.farewellTimeout(); timeout > 0 {
		defer runclock.AfterFunc(timeout, cancel).Stop()
	}
	return m.call(ctx, m.alone, msg)
}

// floor returns the lowest number of a request that is, or may yet be, open.
func (m *Member) floor() uint64 {
	floor := m.requests + 1
	for number := range m.pending {
		floor = min(floor, number)
	}
	return floor
}

// deliver hands a message to the requests that it answers.
func (m *Member) deliver(msg *message) {
	for _, req := range m.pending {
		if req.number == msg.Request || msg.Result != nil && msg.Result.ID == req.gather {
			select {
			case req.answer <- msg:
			default:
			}
		}
	}
}
