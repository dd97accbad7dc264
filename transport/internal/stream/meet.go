package stream

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/internal/codec"
	"github.com/rankwire/rankwire/transport"
)

const maxCard = 64 << 10

// Key is known only to the ranks of one meeting that hold the job's secret. Two
// jobs, or two attempts at one, never share it, even if they share the secret.
type Key [sha256.Size]byte

// Derive returns a value that only holders of k can compute, and that differs
// for each purpose and list of parts.
func (k Key) Derive(purpose string, parts ...[]byte) Key {
	mac := hmac.New(sha256.New, k[:])
	for _, part := range append([][]byte{[]byte(purpose)}, parts...) {
		mac.Write(binary.LittleEndian.AppendUint64(nil, uint64(len(part))))
		mac.Write(part)
	}
	return Key(mac.Sum(nil))
}

// DeriveFor is Derive for a list of ranks.
func (k Key) DeriveFor(purpose string, ranks ...int) Key {
	var list []byte
	for _, rank := range ranks {
		list = binary.LittleEndian.AppendUint64(list, uint64(rank))
	}
	return k.Derive(purpose, list)
}

type entry[C any] struct {
	Card    C      `msgpack:"card"`
	Salt    string `msgpack:"salt"`
	Failure string `msgpack:"failure,omitempty"`
}

// Meet exchanges every rank's card and derives their key. It is collective. A
// rank that could not prepare passes its failure, and then all ranks return it.
func Meet[C any](ctx context.Context, m transport.Meeting, round string, secret []byte, card C, failure error) ([]C, Key, error) {
	if failure == nil && len(secret) == 0 {
		failure = errors.New("the job has no secret")
	}
	mine := entry[C]{Card: card, Salt: rand.Text()}
	if failure != nil {
		mine.Failure = failure.Error()
	}
	data, err := codec.Marshal(mine)
	if err != nil {
		return nil, Key{}, err
	}
	all, err := m.Allgather(ctx, round, data)
	if err = errors.Join(failure, err); err != nil {
		return nil, Key{}, err
	}
	cards := make([]C, len(all))
	for rank, data := range all {
		e, err := codec.Unmarshal[entry[C]](data, maxCard)
		if err != nil {
			return nil, Key{}, fmt.Errorf("card of rank %d: %w", rank, err)
		} else if e.Failure != "" {
			return nil, Key{}, fmt.Errorf("rank %d: %s", rank, e.Failure)
		}
		cards[rank] = e.Card
	}
	return cards, Key(sha256.Sum256(secret)).Derive(round, all...), nil
}
