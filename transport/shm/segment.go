package shm

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/transport/internal/mailbox"
)

// regionBytes is the stretch of the sparse file for the queues, and then for
// each rank's shared buffers.
const regionBytes = 1 << 40

func fileBytes(ranks int) int64 { return int64(ranks+1) * regionBytes }

// segment is the first region: a doorbell and loan words for each rank, then a queue for
// each pair. Pages are reserved before they are touched, so that a lack of memory
// is an error and not a SIGBUS. It is a mailbox.Space.
type segment struct {
	file     *os.File
	memory   []byte
	geometry mailbox.Geometry
	ranks    int
	door     int // bytes; the loan words take two lines more
	ring     int // where that starts in a queue
	queues   int // where they start
}

// skew puts rings and cells in the middle of a 4 KiB page. Large buffers begin at or just after the start
// of one, and a copy is slower if its two addresses end in nearly the same 12 bits.
const skew = 2 << 10

func pages(bytes int) int { return (bytes + os.Getpagesize() - 1) &^ (os.Getpagesize() - 1) }

func mapSegment(file *os.File, ranks int) (*segment, error) {
	s := &segment{file: file, geometry: mailbox.GeometryFor(ranks), ranks: ranks, door: mailbox.DoorBytes(ranks)}
	s.ring = (s.geometry.HeadBytes()+skew+2*skew-1)/(2*skew)*(2*skew) - skew
	s.queues = pages(s.frontAt(ranks))
	err := reserve(file, 0, s.queues)
	if err == nil {
		s.memory, err = unix.Mmap(int(file.Fd()), 0, s.queueAt(0, ranks), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	return s, err
}

func (s *segment) frontAt(rank int) int { return rank * 2 * (s.door + mailbox.Line) }

func (s *segment) queueAt(from, to int) int {
	return s.queues + (to*s.ranks+from)*pages(s.ring+int(s.geometry.Bulk)+s.geometry.CellBytes())
}

func (s *segment) Door(rank int) []byte { return s.memory[s.frontAt(rank):][:s.door] }

func (s *segment) Wake(rank int, sleeper uint32) { futexWake(mailbox.Word(s.Door(rank), 0), sleeper) }

func (s *segment) loanWords(rank int) loanWords {
	return newLoanWords(s.memory[s.frontAt(rank)+s.door : s.frontAt(rank+1)])
}

func (s *segment) Head(from, to int) ([]byte, error) {
	return s.backed(s.queueAt(from, to), s.geometry.HeadBytes())
}

func (s *segment) Bulk(from, to int) ([]byte, error) {
	return s.backed(s.queueAt(from, to)+s.ring, int(s.geometry.Bulk))
}

func (s *segment) Cells(from, to int) ([]byte, error) {
	return s.backed(s.queueAt(from, to)+s.ring+int(s.geometry.Bulk), s.geometry.CellBytes())
}

func (s *segment) backed(at, n int) ([]byte, error) {
	return s.memory[at:][:n:n], reserve(s.file, at, n)
}

func (s *segment) close() error { return errors.Join(unix.Munmap(s.memory), s.file.Close()) }
