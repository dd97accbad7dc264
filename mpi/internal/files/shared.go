package files

import (
	"cmp"
	"encoding/binary"
	"math"
	"sync"
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/window"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// sharedPointer counts etypes in a word of the leader's memory, which the ranks reach through a window.
//
// Few programs use it, and a rank's first use is not collective. So at first only the leader makes its
// part of the window, and that only if there are others. Each rank joins when it needs the pointer.
type sharedPointer struct {
	team team
	card engine.WindowCard // the leader's

	mu     sync.Mutex
	alone  int // the pointer of a team of one
	window *engine.Window
}

const wordBytes = 8

var word = datatype.Scalar(wordBytes, reduce.Int64)

// start is collective, and gives the pointer the leader's value.
func (p *sharedPointer) start(value int) (err error) {
	if len(p.team.Members()) == 1 {
		p.alone = value
		return nil
	}
	if p.team.leads() {
		err = p.expose(value)
	}
	if err := p.team.agree(openLabel, err); err != nil {
		return err
	}
	return p.team.call(openLabel).Bcast(core.Forever, unsafe.Slice((*byte)(unsafe.Pointer(&p.card)), unsafe.Sizeof(p.card)), leader)
}

func (p *sharedPointer) expose(value int) error {
	memory, err := core.Endpoint.Alloc(wordBytes)
	if err != nil {
		return err
	}
	binary.NativeEndian.PutUint64(memory, uint64(value))
	p.window, p.card, err = p.team.OpenWindow(memory, true)
	return err
}

func (p *sharedPointer) join() (err error) {
	cards := make([]engine.WindowCard, len(p.team.Members()))
	cards[leader] = p.card
	if p.window, cards[p.team.Rank()], err = p.team.OpenWindow(nil, false); err != nil {
		return err
	}
	p.window.Connect(cards, nil)
	return nil
}

// add moves the pointer, and returns its old value.
func (p *sharedPointer) add(etypes int) (old int, err error) { return p.update(reduce.Sum, etypes) }

func (p *sharedPointer) update(op reduce.Op, operand int) (old int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.team.Members()) == 1 {
		old = p.alone
		p.alone = operand + old*bit(op == reduce.Sum)
		return old, nil
	}
	if p.window == nil {
		if err := p.join(); err != nil {
			return 0, err
		}
	}
	var dst, src [wordBytes]byte
	binary.NativeEndian.PutUint64(src[:], uint64(operand))
	err = p.window.Exchange(core.Forever, &engine.Access{Action: window.FetchAndOp, Op: op, Type: word, Rank: leader}, dst[:], src[:])
	return int(binary.NativeEndian.Uint64(dst[:])), err
}

// replace is collective, and sets the pointer to the leader's value. It returns the old one. All ranks
// have met since they last used it.
func (p *sharedPointer) replace(name label, value int) (old int, err error) {
	return p.together(name, window.Replace, value)
}

// together has the leader update the pointer, and gives all ranks the old value.
func (p *sharedPointer) together(name label, op reduce.Op, operand int) (old int, err error) {
	least := []int{math.MaxInt}
	if p.team.leads() {
		least[0], err = p.update(op, operand) // it fails only with the communicator
	}
	err = cmp.Or(err, p.team.call(name).Least(core.Forever, least))
	return least[0], err
}

// order is collective. It gives each rank room for some etypes in rank order, and returns where this one's is.
func (p *sharedPointer) order(name label, etypes int) (offset int, err error) {
	all, err := p.team.call(name).Allgather(core.Forever, etypes)
	if err != nil {
		return 0, err
	}
	before, total := 0, 0
	for rank, n := range all {
		if rank == p.team.Rank() {
			before = total
		}
		total += n
	}
	offset, err = p.together(name, reduce.Sum, total)
	return offset + before, err
}

func (p *sharedPointer) free() error {
	if p.window == nil {
		return nil
	}
	return p.window.Free()
}
