package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
)

func init() {
	scenarios["goroutines"] = misbehave(manyGoroutines)
	scenarios["reset"] = resetLink
	scenarios["listen"] = listenMeanwhile
}

// manyGoroutines computes in so many goroutines that no other gets a turn for the pause.
func manyGoroutines(context.Context, *rankwire.Rank) error {
	runtime.GOMAXPROCS(1)
	var group sync.WaitGroup
	var begun atomic.Bool
	start := time.Now()
	for range 5000 {
		group.Go(func() {
			if !begun.Swap(true) {
				fmt.Println("computing")
			}
			for time.Since(start) < *pause {
			}
		})
	}
	group.Wait()
	return nil
}

// resetLink is resilient, once the victim has broken one of its TCP links as a reset would.
func resetLink(ctx context.Context, r *rankwire.Rank) error {
	if err := step(ctx, r.World, 0); err != nil {
		return err
	}
	if _, err := r.World.Agree(ctx, true); err != nil {
		return err
	}
	if r.World.Rank() != *victim {
		return resilient(ctx, r)
	}
	url := os.Getenv("RANKWIRE_NATS")
	natsPort, _ := strconv.Atoi(url[strings.LastIndexByte(url, ':')+1:])
	for fd := 3; fd < 256; fd++ {
		peer, _ := syscall.Getpeername(fd)
		if address, ok := peer.(*syscall.SockaddrInet4); ok && address.Port != natsPort {
			return errors.Join(syscall.Shutdown(fd, syscall.SHUT_RDWR), resilient(ctx, r))
		}
	}
	return errors.New("no link to break")
}

// listenMeanwhile is the scenario "slow", with a goroutine on each rank that waits in Recv.
func listenMeanwhile(ctx context.Context, r *rankwire.Rank) error {
	c, err := r.World.Dup(ctx)
	if err != nil {
		return err
	}
	listening, stop := context.WithCancel(ctx)
	var listener sync.WaitGroup
	defer listener.Wait()
	defer stop()
	listener.Go(func() { _, _ = collective.Recv(listening, c, []int{0}, collective.AnySource, 0) }) // ends when cancelled
	return scenarios["slow"](ctx, r)
}
