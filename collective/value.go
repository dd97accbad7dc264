package collective

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/rankwire/rankwire/internal/codec"
	"github.com/rankwire/rankwire/internal/engine"
)

// The calls here move any Go value that msgpack can encode: numbers, strings,
// slices, maps, and the exported fields of structs. They encode as they start and
// decode as they finish, and are slower than the calls on slices.

// typeName is sent ahead of a value, because msgpack would fit it into another type
// by dropping fields and digits. It is empty for an interface, which holds anything.
func typeName[V any]() string {
	t := reflect.TypeFor[V]()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Interface {
		return ""
	}
	return t.String()
}

func encode[V any](v V) ([]byte, error) {
	if err := codec.CheckFields(reflect.TypeFor[V]()); err != nil {
		return nil, fmt.Errorf("%w: encode %T: %w", ErrArgument, v, err)
	}
	data, err := marshal(append([]byte(typeName[V]()), 0), v)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrArgument, err)
	}
	return data, nil
}

func decode[V any](c *Comm, op string, dst *V, from int, message []byte) (err error) {
	sent, data, _ := bytes.Cut(message, []byte{0})
	if want := typeName[V](); len(sent) > 0 && want != "" && string(sent) != want {
		err = fmt.Errorf("it is a %.200s", sent)
	} else {
		err = unmarshal(dst, data)
	}
	if err != nil {
		return &OpError{Op: op, Peer: c.WorldRank(from), Host: c.Host(from), Err: fmt.Errorf("%w: decode %T: %w", ErrMismatch, *dst, err)}
	}
	return nil
}

// encodeFor is encode for a collective, which an error revokes.
func encodeFor[V any](call *engine.Call, v V) []byte {
	data, err := encode(v)
	call.Err = cmp.Or(call.Err, err)
	return data
}

// decoder finishes a call on values.
type decoder = func(Status) error

// decodeOne and decodeEach give a collective on bytes its own name and its decoder.
func decodeOne[V any](call *engine.Call, name *engine.Label, c *Comm, dst *V, from int, data *[]byte) decoder {
	call.Signature.Name = name
	return func(Status) error { return decode(c, name.Text, dst, from, *data) }
}

func decodeEach[V any](call *engine.Call, name *engine.Label, c *Comm, dst *[]V, parts *[][]byte) decoder {
	call.Signature.Name = name
	return func(Status) (err error) {
		if *dst = nil; *parts != nil {
			*dst = make([]V, len(*parts))
		}
		for rank := 0; rank < len(*parts) && err == nil; rank++ {
			err = decode(c, name.Text, &(*dst)[rank], rank, (*parts)[rank])
		}
		return err
	}
}

var (
	bcastValueLabel     = engine.NewLabel("BcastValue")
	gatherValueLabel    = engine.NewLabel("GatherValue")
	scatterValueLabel   = engine.NewLabel("ScatterValue")
	allgatherValueLabel = engine.NewLabel("AllgatherValue")
	alltoallValueLabel  = engine.NewLabel("AlltoallValue")
)

// SendValue is a [Send] of any value that msgpack can encode, for [RecvValue].
func SendValue[V any](ctx context.Context, c *Comm, v V, to, tag int) error {
	_, err := IsendValue(c, v, to, tag).Wait(ctx)
	return err
}

// IsendValue starts a [SendValue].
func IsendValue[V any](c *Comm, v V, to, tag int) Request {
	data, err := encode(v)
	if err != nil {
		return c.group.Refused(&OpError{Op: "SendValue", Peer: -1, Err: err})
	}
	return Isend(c, data, to, tag)
}

// RecvValue is a [Recv] of what [SendValue] sent.
func RecvValue[V any](ctx context.Context, c *Comm, from, tag int) (v V, s Status, err error) {
	s, err = IrecvValue(c, &v, from, tag).Wait(ctx)
	return v, s, err
}

// IrecvValue starts a [RecvValue], whose result goes to *dst.
func IrecvValue[V any](c *Comm, dst *V, from, tag int) Request {
	var data []byte
	return engine.Decoded(IrecvSlice(c, &data, from, tag), func(s Status) error {
		if s.Source == NoRank {
			return nil
		}
		return decode(c, "RecvValue", dst, s.Source, data)
	})
}

// BcastValue is collective, and returns a copy of the root's v on every rank.
func BcastValue[V any](ctx context.Context, c *Comm, v V, root int) (dst V, err error) {
	var call engine.Call
	decoded := bcastValue(&call, c, &dst, v, root)
	if err = c.group.Do(ctx, &call); err == nil {
		err = decoded(Status{})
	}
	return result(dst, err)
}

// IbcastValue starts a [BcastValue], whose result goes to *dst.
func IbcastValue[V any](c *Comm, dst *V, v V, root int) Request {
	var call engine.Call
	decoded := bcastValue(&call, c, dst, v, root)
	return engine.Decoded(c.group.Start(&call), decoded)
}

func bcastValue[V any](call *engine.Call, c *Comm, dst *V, v V, root int) decoder {
	var data []byte
	if c.rank == root {
		data = encodeFor(call, v)
	}
	bcastSlice(call, c, &data, data, root)
	return decodeOne(call, bcastValueLabel, c, dst, root, &data)
}

// GatherValue is collective. It returns a copy of every rank's v on the root, and
// nil elsewhere.
func GatherValue[V any](ctx context.Context, c *Comm, v V, root int) (dst []V, err error) {
	var call engine.Call
	decoded := gatherValue(&call, c, &dst, v, root)
	if err = c.group.Do(ctx, &call); err == nil {
		err = decoded(Status{})
	}
	return result(dst, err)
}

// IgatherValue starts a [GatherValue], whose result goes to *dst.
func IgatherValue[V any](c *Comm, dst *[]V, v V, root int) Request {
	var call engine.Call
	decoded := gatherValue(&call, c, dst, v, root)
	return engine.Decoded(c.group.Start(&call), decoded)
}

func gatherValue[V any](call *engine.Call, c *Comm, dst *[]V, v V, root int) decoder {
	var parts [][]byte
	gatherSlices(call, c, &parts, encodeFor(call, v), root)
	return decodeEach(call, gatherValueLabel, c, dst, &parts)
}

// AllgatherValue is collective, and returns a copy of every rank's v.
func AllgatherValue[V any](ctx context.Context, c *Comm, v V) (dst []V, err error) {
	var call engine.Call
	decoded := allgatherValue(&call, c, &dst, v)
	if err = c.group.Do(ctx, &call); err == nil {
		err = decoded(Status{})
	}
	return result(dst, err)
}

// IallgatherValue starts an [AllgatherValue], whose result goes to *dst.
func IallgatherValue[V any](c *Comm, dst *[]V, v V) Request {
	var call engine.Call
	decoded := allgatherValue(&call, c, dst, v)
	return engine.Decoded(c.group.Start(&call), decoded)
}

func allgatherValue[V any](call *engine.Call, c *Comm, dst *[]V, v V) decoder {
	var parts [][]byte
	allgatherSlices(call, c, &parts, encodeFor(call, v))
	return decodeEach(call, allgatherValueLabel, c, dst, &parts)
}

// ScatterValue is collective, and returns a copy of the root's values[r] on rank r.
func ScatterValue[V any](ctx context.Context, c *Comm, values []V, root int) (dst V, err error) {
	var call engine.Call
	decoded := scatterValue(&call, c, &dst, values, root)
	if err = c.group.Do(ctx, &call); err == nil {
		err = decoded(Status{})
	}
	return result(dst, err)
}

// IscatterValue starts a [ScatterValue], whose result goes to *dst.
func IscatterValue[V any](c *Comm, dst *V, values []V, root int) Request {
	var call engine.Call
	decoded := scatterValue(&call, c, dst, values, root)
	return engine.Decoded(c.group.Start(&call), decoded)
}

func scatterValue[V any](call *engine.Call, c *Comm, dst *V, values []V, root int) decoder {
	if c.rank != root {
		values = nil
	}
	var data []byte
	scatterSlices(call, c, &data, encodeEach(call, values), root)
	return decodeOne(call, scatterValueLabel, c, dst, root, &data)
}

func encodeEach[V any](call *engine.Call, values []V) [][]byte {
	parts := make([][]byte, len(values))
	for i, v := range values {
		parts[i] = encodeFor(call, v)
	}
	return parts
}

// AlltoallValue is collective. It sends values[r] to rank r, and returns a copy of
// what each rank sent to this one.
func AlltoallValue[V any](ctx context.Context, c *Comm, values []V) (dst []V, err error) {
	var call engine.Call
	decoded := alltoallValue(&call, c, &dst, values)
	if err = c.group.Do(ctx, &call); err == nil {
		err = decoded(Status{})
	}
	return result(dst, err)
}

// IalltoallValue starts an [AlltoallValue], whose result goes to *dst.
func IalltoallValue[V any](c *Comm, dst *[]V, values []V) Request {
	var call engine.Call
	decoded := alltoallValue(&call, c, dst, values)
	return engine.Decoded(c.group.Start(&call), decoded)
}

func alltoallValue[V any](call *engine.Call, c *Comm, dst *[]V, values []V) decoder {
	var parts [][]byte
	alltoallSlices(call, c, &parts, encodeEach(call, values))
	return decodeEach(call, alltoallValueLabel, c, dst, &parts)
}
