package tcp

import (
	"context"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

// A gated connection calls a function before the caller's second message.
type gated struct {
	*net.TCPConn
	writes int
	before func()
}

func (g *gated) Write(p []byte) (int, error) {
	g.writes++
	if g.writes == 2 {
		g.before()
	}
	return g.TCPConn.Write(p)
}

func interruptHandshake(cfg *Config, before func()) {
	var done atomic.Bool
	cfg.Dial = func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := net.Dial(network, address)
		if err != nil || done.Swap(true) {
			return conn, err
		}
		return &gated{TCPConn: conn.(*net.TCPConn), before: before}, nil
	}
}

func TestAStopDuringAHandshakeCountsForNothing(t *testing.T) {
	const variable = "RANKWIRE_TCP_TEST_CHILD"
	if os.Getenv(variable) == "" { // the whole process is stopped, so it must be one of its own
		t.Parallel()
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
		return
	}
	oneWay(t, openJob(t, 2, func(_ int, cfg *Config) {
		cfg.Timeout = 1500 * time.Millisecond
		interruptHandshake(cfg, func() {
			_ = exec.Command("sh", "-c", "kill -STOP $0; sleep 2; kill -CONT $0", strconv.Itoa(os.Getpid())).Run()
		})
	}))
}

func TestExtendGrantsMoreTime(t *testing.T) {
	oneWay(t, openJob(t, 2, func(_ int, cfg *Config) {
		cfg.Timeout, cfg.Extend = 5*time.Millisecond, func() bool { return true }
		interruptHandshake(cfg, func() { time.Sleep(50 * time.Millisecond) })
	}))
}

func TestAConnectionDroppedInMidHandshakeIsDialledAgain(t *testing.T) {
	var listener atomic.Pointer[connector]
	all := openJob(t, 2, func(_ int, cfg *Config) {
		interruptHandshake(cfg, func() { listener.Load().evictBeyond(0) })
	})
	listener.Store(connectorOf(all[1]))
	oneWay(t, all)
}
