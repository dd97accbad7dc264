package types

import (
	"errors"
	"strings"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/typemap"
)

// recipe records a constructor's arguments, in the order in which MPI_Type_get_contents gives them.
type recipe struct {
	*core.Recipe
	large bool // the constructor is a large-count form, which lists its counts and addresses apart
}

func newRecipe(c *abi.Call, combiner *abi.Constant, types ...*core.Datatype) recipe {
	for _, t := range types {
		t.KeepUnique()
	}
	return recipe{&core.Recipe{Combiner: combiner, Types: types}, isLarge(c)}
}

func isLarge(c *abi.Call) bool { return strings.HasSuffix(c.Function().Name, "_c") }

// integers records arguments that are an int in both forms.
func (r recipe) integers(values ...int) { r.Integers = append(r.Integers, values...) }

// counts records arguments that are an int or an MPI_Count.
func (r recipe) counts(values ...int) {
	if r.large {
		r.LargeCounts = append(r.LargeCounts, values...)
	} else {
		r.integers(values...)
	}
}

// addresses records arguments that are an MPI_Aint or an MPI_Count.
func (r recipe) addresses(values ...int) {
	if r.large {
		r.counts(values...)
	} else {
		r.Addresses = append(r.Addresses, values...)
	}
}

type members = []*typemap.Type

// derive is cook for a constructor that takes the recipe's types, and keeps it in the recipe.
func (r recipe) derive(build func(members) (*typemap.Type, error)) *core.Datatype {
	r.Build = build
	m := make(members, len(r.Types))
	for i, t := range r.Types {
		m[i] = t.Type
	}
	return r.cook(build(m))
}

// cook returns the datatype for what a constructor of package typemap returned, or refuses the call.
func (r recipe) cook(t *typemap.Type, err error) *core.Datatype {
	if err == nil {
		t, err = inDialect(t)
	}
	switch {
	case errors.Is(err, typemap.ErrCount):
		abi.Refuse(abi.ErrCount, "%w", err)
	case err != nil:
		abi.Refuse(abi.ErrArg, "%w", err)
	}
	return &core.Datatype{Type: t, Recipe: r.Recipe}
}

var combinerNamed = abi.Named("MPI_COMBINER_NAMED")

// recipeOf returns a datatype's recipe, which is empty for a named one.
func recipeOf(t *core.Datatype) *core.Recipe {
	if t.Recipe == nil {
		return &core.Recipe{Combiner: combinerNamed}
	}
	return t.Recipe
}

func refuseLargeCounts(t *core.Datatype) {
	if len(recipeOf(t).LargeCounts) > 0 {
		abi.Refuse(abi.ErrType, "a large-count constructor made the datatype, so only the large-count form of this call can describe it")
	}
}

//mpi:call MPI_Type_get_envelope
func getEnvelope(t *core.Datatype, integers, addresses, datatypes, combiner abi.Out) {
	refuseLargeCounts(t)
	r := recipeOf(t)
	integers.Set(len(r.Integers))
	addresses.Set(len(r.Addresses))
	datatypes.Set(len(r.Types))
	combiner.Set(r.Combiner.Value)
}

//mpi:call MPI_Type_get_envelope_c
func getLargeEnvelope(t *core.Datatype, integers, addresses, largeCounts, datatypes, combiner abi.Out) {
	r := recipeOf(t)
	integers.Set(len(r.Integers))
	addresses.Set(len(r.Addresses))
	largeCounts.Set(len(r.LargeCounts))
	datatypes.Set(len(r.Types))
	combiner.Set(r.Combiner.Value)
}

//mpi:call MPI_Type_get_contents
func getContents(t *core.Datatype, maxIntegers, maxAddresses, maxDatatypes int, integers, addresses abi.Ints, datatypes core.Ref[*core.Datatype]) {
	refuseLargeCounts(t)
	getLargeContents(t, maxIntegers, maxAddresses, 0, maxDatatypes, integers, addresses, abi.Ints{}, datatypes)
}

//mpi:call MPI_Type_get_contents_c
func getLargeContents(t *core.Datatype, maxIntegers, maxAddresses, maxLargeCounts, maxDatatypes int, integers, addresses, largeCounts abi.Ints, datatypes core.Ref[*core.Datatype]) {
	r := t.Recipe
	if r == nil {
		abi.Refuse(abi.ErrType, "%s is a named datatype, and has no contents", t.Constant())
	}
	wantRoom("integers", maxIntegers, len(r.Integers))
	wantRoom("addresses", maxAddresses, len(r.Addresses))
	wantRoom("large counts", maxLargeCounts, len(r.LargeCounts))
	wantRoom("datatypes", maxDatatypes, len(r.Types))
	integers.Store(r.Integers)
	addresses.Store(r.Addresses)
	largeCounts.Store(r.LargeCounts)
	for i, member := range r.Types {
		datatypes.At(i).Set(member.Twin())
	}
}

func wantRoom(what string, room, needed int) {
	if room < needed {
		abi.Refuse(abi.ErrArg, "there is room for %d %s, and the datatype has %d", room, what, needed)
	}
}
