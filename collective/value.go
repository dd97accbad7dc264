package collective

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/rankwire/rankwire/internal/codec/values"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
)

// The calls here move any Go value that holds only data. A value arrives equal, or
// the call fails. They encode as they start and decode as they finish.

// RegisterValue lets a value of type V travel inside an interface, as do pointers,
// slices, arrays and maps of it. Every rank calls it before such a value is sent,
// usually from an init function. Predeclared types, time.Time, time.Duration and the
// numbers of math/big need no registration.
func RegisterValue[V any]() { values.Register(reflect.TypeFor[V]()) }

// ownParts is what a rank keeps back from a value that it also receives itself, so
// that its own copy lacks nothing.
type ownParts = values.Local

func encode[V any](v V, own *ownParts) ([]byte, error) {
	data, err := values.Encode(v, own)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrArgument, err)
	}
	return data, nil
}

func decode[V any](c *Comm, op string, dst *V, from int, message []byte, own *ownParts) error {
	if from != c.Rank() {
		own = nil
	}
	v, err := values.Decode[V](message, own)
	if err != nil {
		return &OpError{Op: op, Peer: c.WorldRank(from), Host: c.Host(from), Err: fmt.Errorf("%w: %w", ErrMismatch, err)}
	}
	*dst = v
	return nil
}

// encodeFor is encode for a collective, which an error revokes.
func encodeFor[V any](k *engine.Collective, v V, own *ownParts) []byte {
	data, err := encode(v, own)
	k.Err = cmp.Or(k.Err, err)
	return data
}

// decoder finishes a call on values.
type decoder = func(Status) error

func (r Request) decoded(decode decoder) Request {
	return Request{r.core.Decoded(func(s engine.Status) error { return decode(Status(s)) })}
}

// decodeOne and decodeEach give a collective on bytes its own name and its decoder.
func decodeOne[V any](k *engine.Collective, name *mismatch.Label, c *Comm, dst *V, from int, data *[]byte, own *ownParts) decoder {
	k.Signature.Name = name
	return func(Status) error { return decode(c, name.Text, dst, from, *data, own) }
}

func decodeEach[V any](k *engine.Collective, name *mismatch.Label, c *Comm, dst *[]V, parts *[][]byte, own *ownParts) decoder {
	k.Signature.Name = name
	return func(Status) (err error) {
		*dst = nil
		if *parts != nil {
			*dst = make([]V, len(*parts))
		}
		for rank := 0; rank < len(*parts) && err == nil; rank++ {
			err = decode(c, name.Text, &(*dst)[rank], rank, (*parts)[rank], own)
		}
		return err
	}
}

var (
	bcastValueLabel     = mismatch.NewLabel("BcastValue")
	gatherValueLabel    = mismatch.NewLabel("GatherValue")
	scatterValueLabel   = mismatch.NewLabel("ScatterValue")
	allgatherValueLabel = mismatch.NewLabel("AllgatherValue")
	alltoallValueLabel  = mismatch.NewLabel("AlltoallValue")
)

// SendValue is a [Send] of any value, for [RecvValue].
func SendValue[V any](ctx context.Context, c *Comm, v V, to, tag int) error {
	_, err := IsendValue(c, v, to, tag).Wait(ctx)
	return err
}

// IsendValue starts a [SendValue].
func IsendValue[V any](c *Comm, v V, to, tag int) Request {
	data, err := encode(v, nil)
	if err != nil {
		return Request{c.core.Refused(&OpError{Op: "SendValue", Peer: -1, Err: err})}
	}
	return Isend(c, data, to, tag)
}

// RecvValue is a [Recv] of what [SendValue] sent.
func RecvValue[V any](ctx context.Context, c *Comm, from, tag int) (v V, s Status, err error) {
	data, s, err := RecvSlice[byte](ctx, c, from, tag)
	if err == nil && s.Source != NoRank {
		err = decode(c, "RecvValue", &v, s.Source, data, nil)
	}
	return v, s, err
}

// IrecvValue starts a [RecvValue], whose result goes to *dst.
func IrecvValue[V any](c *Comm, dst *V, from, tag int) Request {
	var data []byte
	return IrecvSlice(c, &data, from, tag).decoded(func(s Status) error {
		if s.Source == NoRank {
			return nil
		}
		return decode(c, "RecvValue", dst, s.Source, data, nil)
	})
}

// BcastValue is collective, and returns a copy of the root's v on every rank. After
// an error the root gets v itself, so that assigning the result to v loses nothing.
func BcastValue[V any](ctx context.Context, c *Comm, v V, root int) (dst V, err error) {
	var k engine.Collective
	decoded := bcastValue(&k, c, &dst, v, root)
	if err = c.core.Do(ctx, &k); err == nil {
		err = decoded(Status{})
	}
	if err != nil && c.Rank() == root {
		return v, err
	}
	return result(dst, err)
}

// IbcastValue starts a [BcastValue], whose result goes to *dst.
func IbcastValue[V any](c *Comm, dst *V, v V, root int) Request {
	var k engine.Collective
	decoded := bcastValue(&k, c, dst, v, root)
	return c.start(&k).decoded(decoded)
}

func bcastValue[V any](k *engine.Collective, c *Comm, dst *V, v V, root int) decoder {
	var data []byte
	var own ownParts
	if c.at.Rank == root {
		data = encodeFor(k, v, &own)
	}
	bcastSlice(k, c, &data, data, root)
	return decodeOne(k, bcastValueLabel, c, dst, root, &data, &own)
}

// GatherValue is collective. It returns a copy of every rank's v on the root, and
// nil elsewhere.
func GatherValue[V any](ctx context.Context, c *Comm, v V, root int) (dst []V, err error) {
	var k engine.Collective
	decoded := gatherValue(&k, c, &dst, v, root)
	if err = c.core.Do(ctx, &k); err == nil {
		err = decoded(Status{})
	}
	return result(dst, err)
}

// IgatherValue starts a [GatherValue], whose result goes to *dst.
func IgatherValue[V any](c *Comm, dst *[]V, v V, root int) Request {
	var k engine.Collective
	decoded := gatherValue(&k, c, dst, v, root)
	return c.start(&k).decoded(decoded)
}

func gatherValue[V any](k *engine.Collective, c *Comm, dst *[]V, v V, root int) decoder {
	var parts [][]byte
	var own ownParts
	gatherSlices(k, c, &parts, encodeFor(k, v, &own), root)
	return decodeEach(k, gatherValueLabel, c, dst, &parts, &own)
}

// AllgatherValue is collective, and returns a copy of every rank's v.
func AllgatherValue[V any](ctx context.Context, c *Comm, v V) (dst []V, err error) {
	var k engine.Collective
	decoded := allgatherValue(&k, c, &dst, v)
	if err = c.core.Do(ctx, &k); err == nil {
		err = decoded(Status{})
	}
	return result(dst, err)
}

// IallgatherValue starts an [AllgatherValue], whose result goes to *dst.
func IallgatherValue[V any](c *Comm, dst *[]V, v V) Request {
	var k engine.Collective
	decoded := allgatherValue(&k, c, dst, v)
	return c.start(&k).decoded(decoded)
}

func allgatherValue[V any](k *engine.Collective, c *Comm, dst *[]V, v V) decoder {
	var parts [][]byte
	var own ownParts
	allgatherSlices(k, c, &parts, encodeFor(k, v, &own))
	return decodeEach(k, allgatherValueLabel, c, dst, &parts, &own)
}

// ScatterValue is collective, and returns a copy of the root's values[r] on rank r.
func ScatterValue[V any](ctx context.Context, c *Comm, values []V, root int) (dst V, err error) {
	var k engine.Collective
	decoded := scatterValue(&k, c, &dst, values, root)
	if err = c.core.Do(ctx, &k); err == nil {
		err = decoded(Status{})
	}
	return result(dst, err)
}

// IscatterValue starts a [ScatterValue], whose result goes to *dst.
func IscatterValue[V any](c *Comm, dst *V, values []V, root int) Request {
	var k engine.Collective
	decoded := scatterValue(&k, c, dst, values, root)
	return c.start(&k).decoded(decoded)
}

func scatterValue[V any](k *engine.Collective, c *Comm, dst *V, values []V, root int) decoder {
	if c.at.Rank != root {
		values = nil
	}
	var data []byte
	var own ownParts
	scatterSlices(k, c, &data, encodeEach(k, values, c.Rank(), &own), root)
	return decodeOne(k, scatterValueLabel, c, dst, root, &data, &own)
}

func encodeEach[V any](k *engine.Collective, values []V, self int, own *ownParts) [][]byte {
	parts := make([][]byte, len(values))
	for i, v := range values {
		if i == self {
			parts[i] = encodeFor(k, v, own)
		} else {
			parts[i] = encodeFor(k, v, nil)
		}
	}
	return parts
}

// AlltoallValue is collective. It sends values[r] to rank r, and returns a copy of
// what each rank sent to this one.
func AlltoallValue[V any](ctx context.Context, c *Comm, values []V) (dst []V, err error) {
	var k engine.Collective
	decoded := alltoallValue(&k, c, &dst, values)
	if err = c.core.Do(ctx, &k); err == nil {
		err = decoded(Status{})
	}
	return result(dst, err)
}

// IalltoallValue starts an [AlltoallValue], whose result goes to *dst.
func IalltoallValue[V any](c *Comm, dst *[]V, values []V) Request {
	var k engine.Collective
	decoded := alltoallValue(&k, c, dst, values)
	return c.start(&k).decoded(decoded)
}

func alltoallValue[V any](k *engine.Collective, c *Comm, dst *[]V, values []V) decoder {
	var parts [][]byte
	var own ownParts
	alltoallSlices(k, c, &parts, encodeEach(k, values, c.Rank(), &own))
	return decodeEach(k, alltoallValueLabel, c, dst, &parts, &own)
}
