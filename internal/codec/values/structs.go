package values

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"unsafe"
)

// A treatment is what becomes of a struct's field.
type treatment int

const (
	sent       treatment = iota
	skipped              // by its tag; it arrives as zero
	mustBeZero           // it is unexported, so data in it is an error
	ignored              // it holds no data
)

func treatmentOf(f reflect.StructField) treatment {
	tag, _, _ := strings.Cut(f.Tag.Get("msgpack"), ",")
	switch {
	case f.Name == "_" || f.Type.Size() == 0 || f.Type == reflect.TypeFor[sync.Mutex]() || f.Type == reflect.TypeFor[sync.RWMutex]():
		return ignored
	case tag == "-":
		return skipped
	case f.IsExported() || f.Anonymous && isStructOrPointerToOne(f.Type): // whose exported fields are promoted
		return sent
	}
	return mustBeZero
}

func isStructOrPointerToOne(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct
}

type field struct {
	name      string
	t         reflect.Type
	offset    uintptr
	treatment treatment
	coder     *coder // if it is sent
}

func (c *coder) useStruct() {
	var fields []field
	flatBytes, minBytes := 0, 0
	for f := range c.t.Fields() {
		entry := field{name: f.Name, t: f.Type, offset: f.Offset, treatment: treatmentOf(f)}
		if entry.treatment == sent {
			c.sentFields = append(c.sentFields, f.Index[0])
			entry.coder = coderFor(f.Type)
			minBytes += entry.coder.minBytes
			if entry.coder.flat {
				flatBytes += entry.coder.minBytes
			}
		}
		fields = append(fields, entry)
	}
	if flatBytes == int(c.t.Size()) {
		c.useMemory()
		return
	}
	filler := 0 // keeps the memory that a message can claim in proportion to its length
	if minBytes == 0 {
		filler = 1
	}
	c.minBytes = minBytes + filler
	c.encode = func(e *encoder, p unsafe.Pointer) error {
		e.data = append(e.data, make([]byte, filler)...)
		return e.encodeFields(c.t, fields, p)
	}
	c.decode = func(d *decoder, p unsafe.Pointer) error {
		if _, err := d.take(filler); err != nil {
			return err
		}
		return d.decodeFields(fields, p)
	}
}

func (e *encoder) encodeFields(t reflect.Type, fields []field, base unsafe.Pointer) error {
	for i := range fields {
		f := &fields[i]
		switch p := unsafe.Add(base, f.offset); {
		case f.treatment == sent:
			if err := f.coder.encode(e, p); err != nil {
				return err
			}
		case f.treatment == mustBeZero && !valueAt(f.t, p).IsZero():
			return fmt.Errorf("the unexported field %s of %v holds data that would be lost; export it, or tag it `msgpack:\"-\"` to skip it", f.name, t)
		case f.treatment == skipped && e.local != nil:
			kept := reflect.New(f.t).Elem()
			kept.Set(valueAt(f.t, p))
			e.local.skipped = append(e.local.skipped, kept)
		}
	}
	return nil
}

func (d *decoder) decodeFields(fields []field, base unsafe.Pointer) error {
	for i := range fields {
		f := &fields[i]
		switch p := unsafe.Add(base, f.offset); {
		case f.treatment == sent:
			if err := f.coder.decode(d, p); err != nil {
				return err
			}
		case f.treatment == skipped && d.local != nil:
			valueAt(f.t, p).Set(d.local.skipped[0])
			d.local.skipped = d.local.skipped[1:]
		}
	}
	return nil
}
