package grid

import "slices"

// Fill replaces the zeros among dims so that the product is size, or returns nil. The new
// dimensions descend, and the first ones are as small as can be.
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
	factors, ok := factorize(size, free, divisorsOf(size))
	if !ok {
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

// factorize writes n as count descending factors from an ascending list.
func factorize(n, count int, choices []int) ([]int, bool) {
	if n == 1 {
		return slices.Repeat([]int{1}, count), true
	}
	for i, f := range choices {
		if n%f != 0 || !powerReaches(f, count, n) {
			continue
		}
		if rest, ok := factorize(n/f, count-1, choices[:i+1]); ok {
			return append([]int{f}, rest...), true
		}
	}
	return nil, false
}

func powerReaches(base, exponent, n int) bool {
	for ; exponent > 0 && base > 1 && n > 1; exponent-- {
		n = (n + base - 1) / base
	}
	return n == 1
}
