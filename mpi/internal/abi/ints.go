package abi

import "unsafe"

// Ints is a C array of int, or of one of MPI's 64-bit integers.
type Ints struct {
	Address Address
	Wide    bool
}

func (a Ints) element(i int) unsafe.Pointer {
	if a.Address == 0 {
		panic(nullInts)
	}
	if a.Wide {
		return unsafe.Add(a.Address.Pointer(), 8*i)
	}
	return unsafe.Add(a.Address.Pointer(), 4*i)
}

// At returns an element.
func (a Ints) At(i int) int {
	if a.Wide {
		return *(*int)(a.element(i))
	}
	return int(*(*int32)(a.element(i)))
}

// Set stores an element, or MPI_UNDEFINED if it does not fit.
func (a Ints) Set(i, value int) {
	switch {
	case a.Wide:
		*(*int)(a.element(i)) = value
	case value == int(int32(value)):
		*(*int32)(a.element(i)) = int32(value)
	default:
		*(*int32)(a.element(i)) = int32(Undefined.Value)
	}
}

// Append appends the first n elements to a slice.
func (a Ints) Append(to []int, n int) []int {
	for i := range n {
		to = append(to, a.At(i))
	}
	return to
}

// Store copies a slice to the start of the array.
func (a Ints) Store(values []int) {
	for i, v := range values {
		a.Set(i, v)
	}
}

// Out points to one integer, for a result.
type Out struct{ ints Ints }

// Get returns the integer, for an argument that goes both ways.
func (o Out) Get() int { return o.ints.At(0) }

// Set stores the result, or MPI_UNDEFINED if it does not fit.
func (o Out) Set(value int) { o.ints.Set(0, value) }

// SetFlag stores 1 or 0.
func (o Out) SetFlag(flag bool) {
	if flag {
		o.Set(1)
	} else {
		o.Set(0)
	}
}

// Wide reports whether the integer has 64 bits.
func (o Out) Wide() bool { return o.ints.Wide }
