package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/rankwire/rankwire/mpi"
)

// MPI is what an agent must know to give its ranks the MPI library.
type MPI struct {
	Off      bool   `msgpack:"off"`
	Size     int    `msgpack:"size"`     // of the job
	Here     bool   `msgpack:"here"`     // the host is the launcher's, so nothing need be shipped
	Platform string `msgpack:"platform"` // the launcher's
}

// An mpiFrame is part of getting one file of the library, which happens only when a rank
// loads MPI. The agent sends Want, hears Offer or Error, sends Need if it lacks the file,
// gets Parts up to an empty one, and ends with Done. For a library of its own it sends only
// Own and Done.
type mpiFrame struct {
	// From the agent.
	Want    string `msgpack:"want,omitempty"`
	Own     bool   `msgpack:"own,omitempty"`
	Need    bool   `msgpack:"need,omitempty"`
	Done    bool   `msgpack:"done,omitempty"`
	Refused string `msgpack:"refused,omitempty"` // at any time

	// To the agent.
	Offer *Program `msgpack:"offer,omitempty"`
	Error string   `msgpack:"error,omitempty"`
	Part  []byte   `msgpack:"part,omitempty"`
}

// MPIService is the launcher's side of an agent's [mpi.Host].
type MPIService interface {
	File(name string) (path string, err error)
	Refused(error)
	// Await says that the host's ranks wait for the library, until done is called.
	Await() (done func())
}

// An mpiFetcher gets the library's files for an agent.
type mpiFetcher struct {
	MPI
	link    *link
	answers chan *mpiFrame // closed when the launcher is gone
	own     mpi.Library

	mu    sync.Mutex
	paths map[string]string
}

func (m *mpiFetcher) send(f mpiFrame) error { return m.link.send(&frame{MPI: &f}) }

func (m *mpiFetcher) receive() (*mpiFrame, error) {
	f, open := <-m.answers
	if !open {
		return nil, errors.New("the launcher is gone")
	}
	return f, nil
}

func (m *mpiFetcher) refused(cause error) {
	_ = m.send(mpiFrame{Refused: cause.Error()}) // obey notices a lost launcher
}

func (m *mpiFetcher) file(name string) (path string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.paths[name] == "" {
		m.paths[name], err = m.get(name)
		_ = m.send(mpiFrame{Done: true}) // as in refused
	}
	return m.paths[name], err
}

func (m *mpiFetcher) get(name string) (string, error) {
	if m.Platform != Platform { // Then this rankwire was installed here, and not shipped.
		if err := m.send(mpiFrame{Own: true}); err != nil {
			return "", err
		}
		return m.own.File(context.Background(), name)
	}
	if err := m.send(mpiFrame{Want: name}); err != nil {
		return "", err
	}
	f, err := m.receive()
	switch {
	case err != nil:
		return "", err
	case f.Offer == nil:
		return "", errors.New(f.Error)
	case m.Here:
		return f.Offer.Path, nil
	}
	return fetch(*f.Offer, func() error { return m.send(mpiFrame{Need: true}) }, func() ([]byte, error) {
		f, err := m.receive()
		if err != nil {
			return nil, err
		}
		return f.Part, nil
	})
}

// An mpiShipper answers an mpiFetcher. It never blocks the session, which carries output too.
type mpiShipper struct {
	link    *link
	service MPIService
	wanted  string
	done    func() // set while the host waits
}

func (s *mpiShipper) hear(f *mpiFrame) {
	switch {
	case f.Refused != "":
		s.service.Refused(errors.New(f.Refused))
	case f.Done:
		s.finish()
	case f.Need:
		go s.ship(s.wanted)
	case s.done == nil:
		s.wanted, s.done = f.Want, s.service.Await()
		if !f.Own {
			go s.offer(f.Want)
		}
	}
}

func (s *mpiShipper) finish() {
	if s.done != nil {
		s.done()
	}
	s.done = nil
}

func (s *mpiShipper) offer(name string) {
	var offer Program
	var err error
	if offer.Path, err = s.service.File(name); err == nil {
		offer.Digest, err = Digest(offer.Path)
	}
	answer := &mpiFrame{Offer: &offer}
	if err != nil {
		answer = &mpiFrame{Error: err.Error()}
	}
	_ = s.link.send(&frame{MPI: answer}) // the session reports a broken link
}

// ship ends early after an error, which the agent's check of the digest notices.
func (s *mpiShipper) ship(name string) {
	path, _ := s.service.File(name)
	if file, err := os.Open(path); err == nil {
		_, _ = io.Copy(s, file)
		file.Close()
	}
	_, _ = s.Write(nil)
}

func (s *mpiShipper) Write(part []byte) (int, error) {
	return len(part), s.link.send(&frame{MPI: &mpiFrame{Part: part}})
}
