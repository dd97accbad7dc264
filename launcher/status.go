package launcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"sync/atomic"
	"time"

	"github.com/rankwire/rankwire/internal/rendezvous"
)

// Report says what every rank of a job is doing, and who waits for whom. It
// prints as the stall report does, and marshals to JSON.
type Report = rendezvous.Report

// Status is a running job's account of itself.
type Status struct {
	PID     int      `json:"pid"` // of its launcher
	Command []string `json:"command"`
	Report  *Report  `json:"report"`
}

const statusTimeout = 15 * time.Second

// A statusServer answers [Running]. It reads nothing from its callers, and tells
// only its own user.
type statusServer struct {
	listener    *net.UnixListener // nil where the system has no such socket
	coordinator atomic.Pointer[rendezvous.Coordinator]
}

func serveStatus(command []string) *statusServer {
	s := &statusServer{listener: listenForStatus()}
	if s.listener == nil {
		return s
	}
	go func() {
		for {
			conn, err := s.listener.AcceptUnix()
			if err != nil {
				return
			}
			if c := s.coordinator.Load(); c != nil && sameUser(conn) {
				_ = conn.SetDeadline(time.Now().Add(statusTimeout)) // the caller sees any failure
				_ = json.NewEncoder(conn).Encode(Status{PID: os.Getpid(), Command: command, Report: c.Survey(context.Background())})
			}
			conn.Close()
		}
	}()
	return s
}

func (s *statusServer) show(c *rendezvous.Coordinator) { s.coordinator.Store(c) }

func (s *statusServer) close() {
	if s.listener != nil {
		s.listener.Close()
	}
}

// Running asks the caller's launchers on this host what their jobs are doing:
// the one with process id pid, or all if pid is zero. It needs Linux. Those
// that answer are returned even with an error about others.
func Running(ctx context.Context, pid int) ([]Status, error) {
	addresses, err := statusAddresses(pid)
	if err != nil {
		return nil, err
	}
	var jobs []Status
	var silent []error
	for _, address := range addresses {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", address)
		if err != nil {
			continue // it has just ended
		}
		var status Status
		_ = conn.SetDeadline(time.Now().Add(statusTimeout)) // Decode reports any failure
		if sameUser(conn.(*net.UnixConn)) {
			err = json.NewDecoder(conn).Decode(&status)
		}
		conn.Close()
		if os.IsTimeout(err) {
			silent = append(silent, fmt.Errorf("launcher %s does not answer; it may be stopped", path.Base(path.Dir(address))))
		} else if status.Report != nil {
			jobs = append(jobs, status)
		}
	}
	return jobs, errors.Join(append(silent, ctx.Err())...)
}
