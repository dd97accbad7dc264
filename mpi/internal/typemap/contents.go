package typemap

// contents is a type's signature: its sequence of basic types, wherever they lie.
type contents struct {
	parts    []part // none for a scalar
	basic    *Type
	elements int // scalars
	external int // bytes in external32
}

// part is count elements of a type that holds data.
type part struct {
	of    *Type
	count int
}

// noteBasic takes account of count more elements of old. A type without data has the basic type
// of its first block, so that a reduction of nothing is as valid as any.
func (t *Type) noteBasic(old *Type, count int) {
	switch hasData := count > 0 && old.size > 0; {
	case t.size == 0 && (hasData || t.basic == nil):
		t.basic = old.basic
	case hasData && t.basic != old.basic:
		t.basic = nil
	}
}

// appendPart keeps the description flat: what only repeats a type is replaced by that type.
func (t *Type) appendPart(old *Type, count int) {
	if len(old.parts) == 1 {
		old, count = old.parts[0].of, count*old.parts[0].count
	}
	if last := len(t.parts) - 1; last >= 0 && t.parts[last].of == old {
		t.parts[last].count += count
	} else {
		t.parts = append(t.parts, part{old, count})
	}
}

// sumParts cannot overflow, because no scalar is larger in external32 than in memory.
func (t *Type) sumParts() {
	for _, p := range t.parts {
		t.elements += p.count * p.of.elements
		t.external += p.count * p.of.external
	}
}

// Elements counts the scalars in the first bytes of the packed form of any number of elements,
// and reports whether the bytes end where a scalar does. A pair is two, and a complex number one.
func (t *Type) Elements(bytes int) (n int, whole bool) {
	n, rest := t.convert(bytes, (*Type).Size, (*Type).scalars)
	return n, rest == 0
}

// Bytes is the size of the first scalars of any number of elements.
func (t *Type) Bytes(elements int) int {
	n, _ := t.convert(elements, (*Type).scalars, (*Type).Size)
	return n
}

func (t *Type) scalars() int { return t.elements }

// convert measures in another way the longest prefix of whole scalars that measures at most n.
func (t *Type) convert(n int, from, to func(*Type) int) (converted, rest int) {
	if t.size == 0 {
		return 0, n
	}
	for {
		converted, n = converted+n/from(t)*to(t), n%from(t)
		if n == 0 || t.parts == nil {
			return converted, n
		}
		for _, p := range t.parts {
			if t = p.of; n < p.count*from(t) {
				break
			}
			converted, n = converted+p.count*to(t), n-p.count*from(t)
		}
	}
}
