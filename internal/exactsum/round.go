package exactsum

import (
	"math"
	"math/bits"
	"unsafe"
)

// Round returns the T nearest to the sum in a, which it leaves unchanged.
//
// The result is NaN if a NaN or infinities of both signs were added, and
// otherwise an infinity if one was added or the sum is too large for T. Overflow
// along the way does no harm. A sum of exactly zero is +0, unless every value
// was -0.
func Round[T Float](a *Accumulator) T {
	switch {
	case a[nans] > 0 || a[positiveInfs] > 0 && a[negativeInfs] > 0:
		return T(math.NaN())
	case a[positiveInfs] > 0:
		return T(math.Inf(1))
	case a[negativeInfs] > 0:
		return T(math.Inf(-1))
	case a[onlyNegativeZeros] > 0 && a[otherValues] == 0:
		return T(math.Copysign(0, -1))
	}
	sum, sign := *a, 1.0
	sum.carry()
	if sum[digits-1] < 0 {
		for i := range digits {
			sum[i] = -sum[i]
		}
		sum.carry()
		sign = -1
	}
	precision, smallest, largest := 53, unit, math.MaxFloat64
	if unsafe.Sizeof(T(0)) == 4 {
		precision, smallest, largest = 24, -149, math.MaxFloat32
	}
	cut := max(sum.bitLen()-precision, smallest-unit)
	magnitude := math.Ldexp(float64(sum.roundedFrom(cut)), cut+unit) // exact
	if magnitude > largest {
		magnitude = math.Inf(1)
	}
	return T(sign * magnitude)
}

// bitLen and roundedFrom need a sum that is carried and not negative.
func (a *Accumulator) bitLen() int {
	top := digits - 1
	for top > 0 && a[top] == 0 {
		top--
	}
	return top*digitBits + bits.Len64(uint64(a[top]))
}

// roundedFrom returns the sum over 2^cut, rounded to even. It must fit 62 bits.
func (a *Accumulator) roundedFrom(cut int) uint64 {
	if cut == 0 {
		return uint64(a[0]) | uint64(a[1])<<digitBits
	}
	first, shift := (cut-1)/digitBits, (cut-1)%digitBits
	halves := uint64(a[first]) >> shift
	for i := first + 1; i < min(first+3, digits); i++ {
		halves |= uint64(a[i]) << ((i-first)*digitBits - shift)
	}
	below := a[first] & (1<<shift - 1)
	for _, d := range a[:first] {
		below |= d
	}
	if below != 0 || halves&2 != 0 {
		halves++
	}
	return halves >> 1
}
