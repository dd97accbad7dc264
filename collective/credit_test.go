package collective_test

import (
	"context"
	"errors"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/endpoint"
)

// A rank that only sends has no other reason to look for returned credit.
func TestASmallSendDoesNotWaitWhileTheReceiverKeepsUp(t *testing.T) {
	sent, received := make(chan struct{}, 1), make(chan struct{})
	newWorld(t, "inproc", 2, func(cfg *endpoint.Config) { cfg.BufferBytes = 1 }).Run(patiently(func(ctx context.Context, c comm) (err error) {
		buf := make([]byte, 4<<10)
		for range 50 {
			if c.Rank() == 0 {
				err = errors.Join(err, collective.Send(ctx, c, buf, 1, 0))
				sent <- struct{}{}
				<-received
			} else {
				<-sent
				_, recvErr := collective.Recv(ctx, c, buf, 0, 0)
				err = errors.Join(err, recvErr)
				received <- struct{}{}
			}
		}
		return err
	}))
}
