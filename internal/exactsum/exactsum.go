// Package exactsum adds floats without rounding, so that the total does not
// depend on their order or on how they are shared among ranks.
//
// An [Accumulator] is a fixed-point number wide enough for any sum of float64
// values. [Round] rounds it once, to nearest with ties to even.
package exactsum

import (
	"math"
	"math/bits"
)

// Float is an element type that can be summed.
type Float interface{ ~float32 | ~float64 }

// Accumulator holds an exact sum. The zero value holds none.
//
// Adding accumulators word by word gives the accumulator of all their values,
// so ranks combine them with an integer Sum. That holds for up to 2^20
// accumulators as [Add] left them.
type Accumulator [Words]int64

// An accumulator's first words are signed digits in base 2^32, lowest first. The
// unit is 2^-1074, the smallest float64.
const (
	digitBits = 32
	digitMask = 1<<digitBits - 1
	digits    = 68 // for the largest float64, 2^63 times
	unit      = -1074
	maxLoad   = 1 << 10
)

// The other words are counters.
const (
	load         = digits + iota // no digit exceeds 2^32 times this
	positiveInfs                 // these count values
	negativeInfs
	nans
	onlyNegativeZeros // these count slices, and decide the sign of a zero
	otherValues

	// Words is the length of an [Accumulator].
	Words
)

const (
	fractionBits = 52
	fractionMask = 1<<fractionBits - 1
	special      = 0x7ff // the exponent of infinities and NaNs
	signBit      = 1 << 63

	// binnedFrom is the length at which bins repay their setting up.
	binnedFrom = 1200
)

// Add adds values to a. It does not allocate.
func Add[T Float](a *Accumulator, values []T) {
	if len(values) == 0 {
		return
	}
	kind := onlyNegativeZeros
	for _, v := range values {
		if math.Float64bits(float64(v)) != signBit {
			kind = otherValues
			break
		}
	}
	a[kind]++
	if len(values) >= binnedFrom {
		addBinned(a, values)
		return
	}
	for _, v := range values {
		b := math.Float64bits(float64(v))
		if head := b >> fractionBits; head&special == special {
			a.countSpecial(b)
		} else {
			a.deposit(head, significand(b), 0)
		}
	}
}

// addBinned first adds the significands that share a sign and an exponent as
// plain integers, which needs no shifts.
func addBinned[T Float](a *Accumulator, values []T) {
	var bins [1 << (64 - fractionBits)]uint64
	sawSpecial := false
	spill := func(head, amount, scale uint64) {
		if head&special == special {
			sawSpecial = true
		} else {
			a.deposit(head, amount, scale)
		}
	}
	for rest := values; ; {
		n := fill(&bins, rest)
		if n == len(rest) {
			break
		}
		spill(math.Float64bits(float64(rest[n]))>>fractionBits, 1, 64)
		rest = rest[n+1:]
	}
	for head, amount := range &bins {
		if amount != 0 {
			spill(uint64(head), amount, 0)
		}
	}
	if sawSpecial {
		for _, v := range values {
			if b := math.Float64bits(float64(v)); b>>fractionBits&special == special {
				a.countSpecial(b)
			}
		}
	}
}

// fill adds values to their bins. It returns the index of the first that wraps
// its bin around, or else len(values). With no call in it, the loop stays in
// registers.
//
//go:noinline
func fill[T Float](bins *[1 << (64 - fractionBits)]uint64, values []T) int {
	for i, v := range values {
		b := math.Float64bits(float64(v))
		bin, amount := &bins[b>>fractionBits], significand(b)
		*bin += amount
		if *bin < amount {
			return i
		}
	}
	return len(values)
}

// significand returns the integer part of a float64's bits, with its hidden bit.
func significand(b uint64) uint64 {
	const exponentMask = special << fractionBits
	hidden := (b&exponentMask + exponentMask) >> 63 // 0 for a zero exponent
	return b&fractionMask | hidden<<fractionBits
}

func (a *Accumulator) countSpecial(b uint64) {
	switch {
	case b&fractionMask != 0:
		a[nans]++
	case b&signBit != 0:
		a[negativeInfs]++
	default:
		a[positiveInfs]++
	}
}

// deposit adds amount<<scale, in units of the last place of a float64 whose sign
// and exponent are head.
func (a *Accumulator) deposit(head, amount, scale uint64) {
	place := max(head&special, 1) - 1 + scale
	sign := 1 - 2*int64(head>>11)
	high, low := bits.Mul64(amount, 1<<(place%digitBits))
	d := a[place/digitBits:][:3]
	d[0] += sign * int64(low&digitMask)
	d[1] += sign * int64(low>>digitBits)
	d[2] += sign * int64(high)
	a[load]++
	if a[load] >= maxLoad {
		a.carry()
	}
}

// carry brings every digit but the highest, which keeps the sign, into [0, 2^32).
func (a *Accumulator) carry() {
	for i := range digits - 1 {
		a[i+1] += a[i] >> digitBits
		a[i] &= digitMask
	}
	a[load] = 1
}
