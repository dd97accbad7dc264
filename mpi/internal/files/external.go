package files

import (
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/typemap"
)

// externalMap builds a datatype again, from predefined types that have their sizes in external32 and no
// alignment. So displacements that count in items are scaled, and those in bytes are not. Known has the
// types that are done, which a recipe may name many times.
func externalMap(t *core.Datatype, known map[*core.Datatype]*typemap.Type) (scaled *typemap.Type, err error) {
	switch {
	case known[t] != nil:
		return known[t], nil
	case t.Constant() != "" && t.Size() == 0: // a marker of a bound
		return t.Type, nil
	case t.Constant() != "":
		scaled, err = typemap.Contiguous(t.ExternalSize(), core.Datatypes.Named(byteType).Type)
	default:
		members := make([]*typemap.Type, len(t.Recipe.Types))
		for i, member := range t.Recipe.Types {
			if members[i], err = externalMap(member, known); err != nil {
				return nil, err
			}
		}
		scaled, err = t.Recipe.Build(members)
	}
	known[t] = scaled
	return scaled, err
}

// encoded returns a buffer's data in external32.
func encoded(buf core.Buffer) []byte {
	external := make([]byte, buf.Count*buf.Type.ExternalSize())
	buf.Type.PackExternal(external, buf.Address.Pointer(), buf.Count)
	return external
}

// decode stores the whole scalars among the first bytes of a buffer's external32 form.
func decode(buf core.Buffer, external []byte, bytes int) {
	t := buf.Type
	items, rest := bytes/t.ExternalSize(), bytes%t.ExternalSize()
	if items > 0 {
		t.UnpackExternal(buf.Address.Pointer(), items, external)
	}
	if rest > 0 {
		packed, region := make([]byte, t.Size()), buf.Region()
		t.FromExternal(packed, external[bytes-rest:], 1)
		region.Unpack(items*t.Size(), packed[:t.NativeBytes(rest)])
	}
}
