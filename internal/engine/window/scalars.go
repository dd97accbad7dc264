package window

import "github.com/rankwire/rankwire/internal/reduce"

// A step names its kernel by a scalar and an operator, because another process may take it. The
// scalars from firstExtra on stand for elements that package reduce does not know.
const firstExtra reduce.Type = 64

var extras []map[reduce.Op]reduce.Kernel

// Define returns a new scalar that has some kernels. All ranks define the same ones in the same
// order, before they open a window.
func Define(kernels map[reduce.Op]reduce.Kernel) reduce.Type {
	extras = append(extras, kernels)
	return firstExtra + reduce.Type(len(extras)-1)
}

// Kernel is [reduce.Lookup] for the scalars of Define too.
func Kernel(scalar reduce.Type, op reduce.Op) reduce.Kernel {
	if scalar < firstExtra {
		return reduce.Lookup(scalar, op)
	}
	return extras[scalar-firstExtra][op]
}
