package grid

import "slices"

// Fill replaces the zeros among dims so that the product is size, or returns nil. The new
// dimensions descend, and differ as little as can be. Among equals, the last dimensions are as
// large as can be.
func Fill(size int, dims []int) []int {
	free := 0
	for _, n := range dims {
		switch {
		case n == 0:
			free++
		case n < 0 || size%n != 0:
			return nil
		default:
			size /= n
		}
	}
	s := search{factors: make([]int, free)}
	s.extend(0, size, divisorsOf(size))
	factors := s.best
	if factors == nil {
		return nil
	}
	filled := append([]int{}, dims...)
	for d := range filled {
		if filled[d] == 0 {
			filled[d], factors = factors[0], factors[1:]
		}
	}
	return filled
}

// divisorsOf returns them in ascending order.
func divisorsOf(n int) (divisors []int) {
	for f := 1; f*f <= n; f++ {
		if n%f == 0 {
			divisors = append(divisors, f, n/f)
		}
	}
	slices.Sort(divisors)
	return slices.Compact(divisors)
}

// search goes through the descending factors of a number, smallest first, and keeps the best.
type search struct{ factors, best []int }

// extend tries the ways to make n from the factors at some index and after, which come from an
// ascending list.
func (s *search) extend(at, n int, choices []int) {
	left := len(s.factors) - at
	if left == 0 {
		if n == 1 && s.beatsBest() {
			s.best = append([]int{}, s.factors...)
		}
		return
	}
	for i, f := range choices {
		if n%f != 0 || powerUpTo(f, left, n) < n {
			continue
		}
		s.factors[at] = f
		if least := s.least(); f >= least && powerUpTo(least, left-1, n) <= n/f {
			s.extend(at+1, n/f, choices[:i+1])
		}
	}
}

// least is the smallest factor with which a list that begins like the present one can beat the best.
func (s *search) least() int {
	if s.best == nil {
		return 1
	}
	return s.best[len(s.best)-1] + s.factors[0] - s.best[0]
}

// beatsBest judges a whole list, whose spread is known to be no larger than the best's.
func (s *search) beatsBest() bool {
	for i, f := range slices.Backward(s.best) {
		if s.factors[i] != f {
			return s.factors[i] > f
		}
	}
	return true
}

// powerUpTo returns a power, or some number above a limit if the power is.
func powerUpTo(base, exponent, limit int) int {
	power := 1
	for ; exponent > 0 && base > 1 && power <= limit; exponent-- {
		power *= base
	}
	return power
}
