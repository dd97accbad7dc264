package typemap

import (
	"encoding/binary"
	"unsafe"

	"github.com/rankwire/rankwire/mpi/internal/typemap/wide"
)

// ExternalSize is the bytes of one element in external32.
func (t *Type) ExternalSize() int { return t.external }

// NativeBytes is the packed size of the whole scalars in the first bytes of the external32 form of any
// number of elements.
func (t *Type) NativeBytes(external int) int {
	n, _ := t.convert(external, (*Type).ExternalSize, (*Type).Size)
	return n
}

// ToExternal converts count elements from their packed form to external32. An integer that is
// narrower there loses its upper bytes.
func (t *Type) ToExternal(external, packed []byte, count int) {
	t.eachScalar(external, packed, count, (*Type).encode)
}

// FromExternal converts count elements from external32 to their packed form.
func (t *Type) FromExternal(packed, external []byte, count int) {
	t.eachScalar(external, packed, count, (*Type).decode)
}

// PackExternal writes count elements at an address in external32.
func (t *Type) PackExternal(external []byte, base unsafe.Pointer, count int) {
	region := t.Region(base, count)
	if region.Layout == nil {
		t.ToExternal(external, region.Memory, count)
		return
	}
	t.staged(count, func(packed []byte, first, n int) {
		region.Pack(packed, first*t.size)
		t.ToExternal(external[first*t.external:], packed, n)
	})
}

// UnpackExternal reads count elements in external32, and stores them at an address.
func (t *Type) UnpackExternal(base unsafe.Pointer, count int, external []byte) {
	region := t.Region(base, count)
	if region.Layout == nil {
		t.FromExternal(region.Memory, external, count)
		return
	}
	t.staged(count, func(packed []byte, first, n int) {
		t.FromExternal(packed, external[first*t.external:], n)
		region.Unpack(first*t.size, packed)
	})
}

// staged visits count elements some at a time, with room for their packed form.
func (t *Type) staged(count int, visit func(packed []byte, first, n int)) {
	const room = 64 << 10
	step := min(count, max(room/t.size, 1))
	staging := make([]byte, step*t.size)
	for first := 0; first < count; first += step {
		n := min(step, count-first)
		visit(staging[:n*t.size], first, n)
	}
}

// eachScalar visits both forms of each stretch of one scalar in count elements.
func (t *Type) eachScalar(external, packed []byte, count int, visit func(t *Type, external, packed []byte)) {
	switch {
	case t.size == 0:
	case t.parts == nil:
		visit(t, external[:count*t.external], packed[:count*t.size])
	case len(t.parts) == 1:
		t.parts[0].of.eachScalar(external, packed, count*t.parts[0].count, visit)
	default:
		for range count {
			for _, p := range t.parts {
				p.of.eachScalar(external, packed, p.count, visit)
				external, packed = external[p.count*p.of.external:], packed[p.count*p.of.size:]
			}
		}
	}
}

func (t *Type) encode(external, packed []byte) {
	width, narrow := t.scalar.width, t.external/t.scalar.numbers
	for ; len(packed) > 0; external, packed = external[narrow:], packed[width:] {
		reverse(external[:narrow], packed)
		if t.scalar.class == extended {
			quad := wide.Extended(wide.Load(packed)).Quad()
			binary.BigEndian.PutUint64(external, quad.High)
			binary.BigEndian.PutUint64(external[8:], quad.Low)
		}
	}
}

func (t *Type) decode(external, packed []byte) {
	width, narrow := t.scalar.width, t.external/t.scalar.numbers
	// A wide character is a code point, whatever the sign of wchar_t.
	hasSign := t.scalar.class == signed && t.name != "MPI_WCHAR"
	for ; len(packed) > 0; external, packed = external[narrow:], packed[width:] {
		reverse(packed[:narrow], external)
		var upper byte
		if hasSign && external[0] >= 0x80 {
			upper = 0xff
		}
		for i := narrow; i < width; i++ {
			packed[i] = upper
		}
		if t.scalar.class == extended {
			wide.Bits(wide.Quad(wide.Load(packed)).Extended()).Store(packed)
		}
	}
}

// reverse fills dst with the first bytes of src in the opposite order.
func reverse(dst, src []byte) {
	switch len(dst) {
	case 4:
		binary.BigEndian.PutUint32(dst, binary.LittleEndian.Uint32(src))
	case 8:
		binary.BigEndian.PutUint64(dst, binary.LittleEndian.Uint64(src))
	default:
		for i := range dst {
			dst[i] = src[len(dst)-1-i]
		}
	}
}
