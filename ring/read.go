package ring

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/rankwire/rankwire/device"
)

// Read appends the values of one of a block's stored tensors to dst, for instance
// for a checkpoint. T is the type that the tensor was stored with, or byte.
//
// It reads the record on the host, once any write-back of the block has arrived,
// and leaves the running block and its copies as they are. After an error, an
// [*Error], it returns dst unchanged.
func Read[T Element](ctx context.Context, r *Ring, block, tensor int, dst []T) ([]T, error) {
	r.schedule.mu.Lock()
	defer r.schedule.mu.Unlock()
	elem := reflect.TypeFor[T]()
	if err := r.admitRead(ctx, block, tensor, elem); err != nil {
		return dst, r.wrap("read", block, err)
	}
	n := r.layout.columns[tensor].bytes / int(elem.Size())
	all := slices.Grow(dst, n)[:len(dst)+n]
	if err := r.read(ctx, block, tensor, device.Bytes(all[len(dst):])); err != nil {
		return dst, r.wrap("read", block, err)
	}
	return all, nil
}

func (r *Ring) admitRead(ctx context.Context, block, tensor int, elem reflect.Type) error {
	if err := errors.Join(r.schedule.admitBlock(block), context.Cause(ctx)); err != nil {
		return err
	}
	if r.schedule.recording != nil {
		return fmt.Errorf("%w: a read cannot be recorded", ErrGraph)
	}
	if err := r.admitTensor(block, tensor); err != nil {
		return err
	}
	if c := r.layout.columns[tensor]; elem != c.elem && elem != reflect.TypeFor[byte]() {
		return fmt.Errorf("%w: tensor %d has %v, which cannot be read as %v", ErrLayout, tensor, c, elem)
	}
	return nil
}

// admitTensor checks that a block is stored and has a tensor of that index.
func (r *Ring) admitTensor(block, tensor int) error {
	if !r.stored[block] {
		return ErrNotStored
	}
	if n := len(r.layout.columns); tensor < 0 || tensor >= n {
		return fmt.Errorf("%w: tensor %d of %d", ErrInvalid, tensor, n)
	}
	return nil
}

func (r *Ring) read(ctx context.Context, block, tensor int, dst []byte) error {
	if err := r.awaitWritten(ctx, block); err != nil {
		return err
	}
	rec := &r.records[block]
	if rec.pinned {
		if err := r.pool.dev.Touch(rec.bytes, device.Read); err != nil {
			return err
		}
	}
	return r.readRecord(rec, dst, r.layout.offsets[tensor])
}
