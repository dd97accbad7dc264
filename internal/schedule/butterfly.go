package schedule

// butterflyCore is how many of size ranks take part in the rounds of a
// butterfly: a power of the radix, times a smaller last radix.
func butterflyCore(size, radix int) int {
	core := 1
	for core*radix <= size {
		core *= radix
	}
	return core * (size / core)
}

// butterfly is an allreduce in log p rounds, in each of which groups of radix
// ranks trade whole buffers. All combine in rank order, so it suits any operator
// and every rank gets the same bits. Ranks beyond the core hand their data to a
// neighbour first, which costs two more rounds.
func butterfly(j job) {
	core := butterflyCore(j.size, j.radix)
	extra, at, sum := j.size-core, j.me, j.src
	switch {
	case j.me >= 2*extra:
		at -= extra
	case j.me%2 == 1:
		j.send(j.me-1, j.src)
		j.s.wait()
		j.recv(j.me-1, j.dst)
		j.s.wait()
		return
	default:
		j.fold(j.me+1, j.dst, j.src)
		j.s.wait()
		at, sum = j.me/2, j.dst
	}
	var inbox Span
	for step := 1; step < core; step *= j.radix {
		width := min(j.radix, core/step)
		digit := at / step % width
		member := func(i int) int {
			v := at + (i-digit)*step
			return v + min(v, extra)
		}
		for i := 1; i < width; i++ {
			j.send(member((digit+i)%width), sum)
		}
		if width == 2 && sum != j.dst {
			j.s.add(RecvRight+Op(digit), j.rank(member(1-digit)), j.dst, sum)
			j.s.wait()
			sum = j.dst
			continue
		}
		if inbox.Buf != Scratch {
			inbox = j.s.scratch((width - 1) * sum.Len)
		}
		operand := func(i int) Span {
			if i == digit {
				return sum
			}
			return inbox.part((i-digit+width-1)%width*sum.Len, sum.Len)
		}
		for i := range width {
			if i != digit {
				j.recv(member(i), operand(i))
			}
		}
		j.s.wait()
		left, acc := operand(0), operand(0)
		if digit == 0 {
			acc = operand(1)
		}
		for i := 1; i < width-1; i++ {
			j.s.combine(acc, left, operand(i))
			left = acc
		}
		j.s.combine(j.dst, left, operand(width-1))
		sum = j.dst
	}
	if j.me < 2*extra {
		j.send(j.me+1, j.dst)
		j.s.wait()
	}
}

// doublingScan is a prefix reduction in log p rounds of one whole buffer, in
// rank order. An exclusive one leaves rank 0's result alone.
func doublingScan(j job) {
	sum, acc := j.src, j.dst
	var inbox Span
	if j.me > 0 {
		inbox = j.s.scratch(sum.Len)
		if j.Kind == Exscan {
			acc = j.s.scratch(sum.Len)
		}
	}
	for d := 1; d < j.size; d *= 2 {
		if j.me+d < j.size {
			j.send(j.me+d, sum)
		}
		if j.me < d {
			continue
		}
		if j.Kind == Scan && sum != acc {
			j.s.add(RecvLeft, j.rank(j.me-d), acc, sum)
			j.s.wait()
			sum = acc
			continue
		}
		j.recv(j.me-d, inbox)
		j.s.wait()
		if j.Kind == Scan || j.me+2*d < j.size {
			j.s.combine(acc, inbox, sum)
			sum = acc
		}
		switch {
		case j.Kind == Scan:
		case d == 1:
			j.s.copy(j.dst, inbox)
		default:
			j.s.combine(j.dst, inbox, j.dst)
		}
	}
	if j.Kind == Scan {
		j.s.copy(j.dst, sum)
	}
	j.s.wait()
}
