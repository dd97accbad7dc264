package values

import (
	"reflect"
	"unsafe"
)

func (c *coder) useArray() {
	element, n := coderFor(c.t.Elem()), c.t.Len()
	if element.flat || c.t.Size() == 0 {
		c.useMemory()
		return
	}
	c.minBytes = n * element.minBytes
	c.encode = func(e *encoder, p unsafe.Pointer) error { return element.encodeRun(e, p, n) }
	c.decode = func(d *decoder, p unsafe.Pointer) error { return element.decodeRun(d, p, n) }
}

func (c *coder) useSlice() {
	element := later(c.t.Elem())
	c.encode = func(e *encoder, p unsafe.Pointer) error {
		s := *(*[]struct{})(p) // every slice has this header
		entered, err := e.open(len(s), s == nil)
		if !entered {
			return err
		}
		defer e.leave()
		return element().encodeRun(e, unsafe.Pointer(unsafe.SliceData(s)), len(s))
	}
	c.decode = func(d *decoder, p unsafe.Pointer) error {
		n, err := d.length(element().minBytes)
		if err != nil || n < 0 {
			return err
		}
		if err := d.enter(); err != nil {
			return err
		}
		defer d.leave()
		var first unsafe.Pointer
		if element().flat { // it holds no pointers, and this saves reflect's allocation
			first = unsafe.Pointer(unsafe.SliceData(make([]uint64, (n*element().minBytes+7)/8)))
		} else {
			first = reflect.MakeSlice(c.t, n, n).UnsafePointer()
		}
		*(*[]struct{})(p) = unsafe.Slice((*struct{})(first), n)
		return element().decodeRun(d, first, n)
	}
}

func (c *coder) usePointer() {
	target := later(c.t.Elem())
	c.encode = func(e *encoder, p unsafe.Pointer) error {
		p = *(*unsafe.Pointer)(p)
		if p == nil {
			e.number(0)
			return nil
		}
		e.number(1)
		if err := e.enter(); err != nil {
			return err
		}
		defer e.leave()
		return target().encode(e, p)
	}
	c.decode = func(d *decoder, p unsafe.Pointer) error {
		if present, err := d.byte(); err != nil || present == 0 {
			return err
		}
		if err := d.enter(); err != nil {
			return err
		}
		defer d.leave()
		v, err := d.new(target())
		if err == nil {
			*(*unsafe.Pointer)(p) = v.UnsafePointer()
		}
		return err
	}
}
