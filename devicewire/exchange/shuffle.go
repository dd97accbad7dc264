package exchange

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/rankwire/rankwire/collective"
)

// Shuffle sends each row, a key and its value, to the rank that owns the key, and
// returns the rows that this rank owns. So equal keys meet on one rank, as a
// group-by or a join needs. It is collective, and fails on all ranks or on none.
//
// A value is a string, a []byte, or of any type without pointers. For keys alone,
// give a nil []struct{}. Rows from one rank keep their order, and the same input
// gives the same result. To shuffle again and again, or more than fits in memory,
// use a [Shuffler].
func Shuffle[K Key, V any](ctx context.Context, c *collective.Comm, keys []K, values []V) (ownKeys []K, ownValues []V, err error) {
	s, err := NewShuffler[K, V](ctx, c, 0)
	if err != nil {
		return nil, nil, err
	}
	err = s.Run(ctx, keys, values, func(keys []K, values []V) error {
		if ownKeys == nil {
			rows := s.exchange.arrivingRows()
			ownKeys, ownValues = slices.Grow(ownKeys, rows), slices.Grow(ownValues, rows)
		}
		ownKeys, ownValues = append(ownKeys, keys...), append(ownValues, values...)
		return nil
	})
	if err := errors.Join(err, s.Close()); err != nil {
		return nil, nil, err
	}
	return ownKeys, ownValues, nil
}

// A Shuffler runs [Shuffle] on memory that it reuses, and hands the rows over in
// chunks. One goroutine at a time may use it.
type Shuffler[K Key, V any] struct {
	exchange *Exchange[[]byte]
	step     Step[[]byte]
	keys     typedColumn[K]
	values   typedColumn[V]
	owners   []int32 // by row
	places   []int   // by row: its number within its owner's block
	counts   []int   // by rank
	consume  func([]K, []V) error
}

// NewShuffler is collective. ChunkBytes caps this rank's receive memory, as in [Config].
func NewShuffler[K Key, V any](ctx context.Context, c *collective.Comm, chunkBytes int64) (*Shuffler[K, V], error) {
	s := &Shuffler[K, V]{counts: make([]int, c.Size())}
	cfg := Config{ChunkBytes: chunkBytes}
	problem := errors.Join(s.keys.addTo(&cfg, c.Size()), s.values.addTo(&cfg, c.Size()))
	types := fmt.Sprintf("keys of type %v and values of type %v", reflect.TypeFor[K](), reflect.TypeFor[V]())
	var err error
	s.exchange, err = newHost(ctx, c, cfg, setup{rows: types, problem: problem})
	if err != nil {
		return nil, err
	}
	s.step = Step[[]byte]{Export: s.export, Consume: s.unpack}
	for i := range c.Size() {
		// Rows above the cap arrive from one rank after another. If each rank starts with
		// itself, no sender has to serve all the others at once.
		s.step.Sends = append(s.step.Sends, Route{Peer: i})
		s.step.Recvs = append(s.step.Recvs, Route{Peer: (c.Rank() + i) % c.Size()})
	}
	return s, nil
}

// Run sends each row to its key's owner, and calls consume with each chunk of the
// rows that this rank owns. The two slices are valid only during that call, but the
// strings and byte slices in them may be kept. Run is collective, and fails as
// [Exchange.Run] does.
func (s *Shuffler[K, V]) Run(ctx context.Context, keys []K, values []V, consume func(keys []K, values []V) error) error {
	s.keys.rows, s.values.rows, s.consume, s.step.Err = keys, values, consume, nil
	defer func() { s.keys.rows, s.values.rows, s.consume = nil, nil, nil }()
	if len(values) != len(keys) && (values != nil || s.values.width != 0) {
		s.step.Err = fmt.Errorf("%w: there are %d keys and %d values", ErrPlan, len(keys), len(values))
	} else if consume == nil {
		s.step.Err = fmt.Errorf("%w: consume is nil", ErrPlan)
	}
	return s.exchange.Run(ctx, &s.step)
}

// Close releases the shuffler's memory. It is not collective.
func (s *Shuffler[K, V]) Close() error { return s.exchange.Close() }

func (s *Shuffler[K, V]) export(out []Block[[]byte]) error {
	s.owners = resize(s.owners, len(s.keys.rows))
	findOwners(s.owners, s.keys.rows, len(out))
	clear(s.counts)
	s.places = resize(s.places, len(s.owners))
	counts, places := s.counts, s.places
	for i, owner := range s.owners {
		places[i] = counts[owner]
		counts[owner]++
	}
	if err := errors.Join(s.keys.measure(s.owners), s.values.measure(s.owners)); err != nil {
		return err
	}
	for rank := range out {
		var room [2]int
		out[rank].Offsets[1] = int64(s.counts[rank])
		if err := out[rank].Reserve(s.counts[rank], s.values.appendSize(s.keys.appendSize(room[:0], rank), rank)...); err != nil {
			return err
		}
	}
	s.keys.fill(out, s.owners, s.places)
	s.values.fill(out, s.owners, s.places)
	return nil
}

func (s *Shuffler[K, V]) unpack(c *Chunk[[]byte]) error {
	return s.consume(s.keys.unpack(c), s.values.unpack(c))
}
