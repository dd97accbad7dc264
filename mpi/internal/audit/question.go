package audit

import (
	"crypto/rand"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/rankwire/rankwire/internal/machine"
)

// A question is one packet: its kind and then a name. So is an answer.
const (
	socketVariable = "RANKWIRE_MPI_SOCKET"

	searching = 's'
	loaded    = 'l'

	keepName = 'k'
	replace  = 'r'
	refuse   = 'x'

	maxPacket = 4097
)

// A Policy answers for processes, which wait meanwhile. It is called on many goroutines.
// An error ends the process with code 127; the policy must tell the user why.
type Policy interface {
	// Searching hears the name or path of a library that the loader is about to try. It
	// returns the file to load in its place, or nothing.
	Searching(pid int, name string) (string, error)

	// Loaded hears of a file that defines MPI's functions and is not rankwire's. The
	// path is empty for the executable. None of the file's code has run.
	Loaded(pid int, path string) error
}

// Server answers the modules of one job on one host.
type Server struct {
	module    string // the entry for LD_AUDIT
	name      string // of an abstract socket, which no kill can leave behind
	listener  *net.UnixListener
	answering sync.WaitGroup
}

// Listen installs the module, and starts to answer it.
func Listen(policy Policy) (s *Server, err error) {
	s = &Server{name: "rankwire-mpi-" + rand.Text()}
	if s.module, err = install(); err != nil {
		return nil, err
	}
	if s.listener, err = net.ListenUnix("unixpacket", &net.UnixAddr{Name: "@" + s.name}); err != nil {
		return nil, err
	}
	s.answering.Go(func() { s.accept(policy) })
	return s, nil
}

func (s *Server) accept(policy Policy) {
	for {
		conn, err := s.listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // Descriptors have run out, and some will come back.
			time.Sleep(10 * time.Millisecond)
		default:
			go serve(conn, policy)
		}
	}
}

func serve(conn *net.UnixConn, policy Policy) {
	defer conn.Close()
	pid, uid, err := machine.Peer(conn)
	if err != nil || uid != os.Geteuid() {
		return
	}
	question := make([]byte, maxPacket)
	if n, _ := conn.Read(question); n > 0 {
		_, _ = conn.Write(answer(policy, pid, question[0], string(question[1:n]))) // the process may have been killed
	}
}

func answer(policy Policy, pid int, kind byte, name string) []byte {
	var path string
	var err error
	switch kind {
	case searching:
		path, err = policy.Searching(pid, name)
	case loaded:
		err = policy.Loaded(pid, name)
	}
	switch {
	case err != nil:
		return []byte{refuse}
	case path != "":
		return append([]byte{replace}, path...)
	}
	return []byte{keepName}
}

// Close stops taking questions. A nil server has none.
func (s *Server) Close() {
	if s != nil {
		s.listener.Close()
		s.answering.Wait()
	}
}
