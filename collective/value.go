package collective

import (
	"context"
	"fmt"

	"github.com/rankwire/rankwire/internal/codec"
)

// The calls here move any Go value that msgpack can encode: numbers, strings,
// slices, maps, and the exported fields of structs. They allocate, and are slower
// than the calls on slices.

func encode[V any](op string, v V) ([]byte, error) {
	data, err := codec.Marshal(v)
	if err != nil {
		return nil, &OpError{Op: op, Peer: -1, Err: fmt.Errorf("%w: encode %T: %w", ErrArgument, v, err)}
	}
	return data, nil
}

// encodeFor is encode ahead of a collective, which the other ranks have begun.
func encodeFor[V any](c *Comm, op string, v V) ([]byte, error) {
	data, err := encode(op, v)
	if err != nil {
		c.Revoke(err)
	}
	return data, err
}

func decode[V any](c *Comm, op string, from int, data []byte) (V, error) {
	v, err := codec.Unmarshal[V](data, len(data))
	if err != nil {
		err = &OpError{Op: op, Peer: c.WorldRank(from), Host: c.Host(from), Err: fmt.Errorf("%w: decode %T: %w", ErrMismatch, v, err)}
	}
	return result(v, err)
}

func decodeAll[V any](c *Comm, op string, parts [][]byte, err error) ([]V, error) {
	if err != nil || parts == nil {
		return nil, err
	}
	values := make([]V, len(parts))
	for rank, data := range parts {
		if values[rank], err = decode[V](c, op, rank, data); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// SendValue is a [Send] of any value that msgpack can encode, for [RecvValue].
func SendValue[V any](ctx context.Context, c *Comm, v V, to, tag int) error {
	data, err := encode("SendValue", v)
	if err != nil {
		return err
	}
	return Send(ctx, c, data, to, tag)
}

// RecvValue is a [Recv] of what [SendValue] sent.
func RecvValue[V any](ctx context.Context, c *Comm, from, tag int) (v V, s Status, err error) {
	data, s, err := RecvSlice[byte](ctx, c, from, tag)
	if err == nil {
		v, err = decode[V](c, "RecvValue", s.Source, data)
	}
	return v, s, err
}

// BcastValue is collective. It returns a copy of the root's v on every rank, made
// through msgpack.
func BcastValue[V any](ctx context.Context, c *Comm, v V, root int) (none V, err error) {
	var data []byte
	if c.rank == root {
		if data, err = encodeFor(c, "BcastValue", v); err != nil {
			return none, err
		}
	}
	if data, err = BcastSlice(ctx, c, data, root); err != nil {
		return none, err
	}
	return decode[V](c, "BcastValue", root, data)
}

// GatherValue is collective. It returns a copy of every rank's v on the root, and
// nil elsewhere.
func GatherValue[V any](ctx context.Context, c *Comm, v V, root int) ([]V, error) {
	data, err := encodeFor(c, "GatherValue", v)
	if err != nil {
		return nil, err
	}
	parts, err := GatherSlices(ctx, c, data, root)
	return decodeAll[V](c, "GatherValue", parts, err)
}

// AllgatherValue is collective, and returns a copy of every rank's v.
func AllgatherValue[V any](ctx context.Context, c *Comm, v V) ([]V, error) {
	data, err := encodeFor(c, "AllgatherValue", v)
	if err != nil {
		return nil, err
	}
	parts, err := AllgatherSlices(ctx, c, data)
	return decodeAll[V](c, "AllgatherValue", parts, err)
}

// ScatterValue is collective, and returns a copy of the root's values[r] on rank r.
func ScatterValue[V any](ctx context.Context, c *Comm, values []V, root int) (none V, err error) {
	var parts [][]byte
	for i := 0; c.rank == root && i < len(values); i++ {
		data, err := encodeFor(c, "ScatterValue", values[i])
		if err != nil {
			return none, err
		}
		parts = append(parts, data)
	}
	data, err := ScatterSlices(ctx, c, parts, root)
	if err != nil {
		return none, err
	}
	return decode[V](c, "ScatterValue", root, data)
}
