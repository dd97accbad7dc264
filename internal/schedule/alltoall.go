package schedule

// directAlltoall sends each block straight to its rank, all at once: one round
// of p-1 messages. Empty blocks are sent too, so that counts are compared.
func directAlltoall(j job) {
	in, out := j.cut.over(j.dst), j.srcCut.over(j.src)
	for d := 1; d < j.size; d++ {
		to := j.wrap(j.me + d)
		j.send(to, out.block(to))
	}
	j.s.copy(in.block(j.me), out.block(j.me))
	for d := 1; d < j.size; d++ {
		from := j.wrap(j.me - d)
		j.recv(from, in.block(from))
	}
	j.s.wait()
}

// sparse makes the given transfers, all at once.
func sparse(j job, in, out []Edge) {
	for _, e := range out {
		j.send(e.Peer, j.src.part(e.Off, e.Len))
	}
	for _, e := range in {
		j.recv(e.Peer, j.dst.part(e.Off, e.Len))
	}
}

// bruckAlltoall forwards blocks by the digits of their distance: log p rounds of
// radix-1 messages, with each block moved once per digit. It needs equal blocks,
// and pays for small ones on many ranks.
func bruckAlltoall(j job) {
	n := j.Count
	in, out := j.cut.over(j.dst), j.srcCut.over(j.src)
	packed, arrived := j.s.scratch(j.size*n), j.s.scratch(j.size*n)
	// The block that has to go distance d rests where it will end up.
	rest := func(d int) Span { return in.block(j.wrap(j.me - d)) }
	j.s.copy(rest(0), out.block(j.me))
	for step := 1; step < j.size; step *= j.radix {
		// each visits the distances whose digit in this round is hop/step.
		each := func(hop int, visit func(d int)) {
			for first := hop; first < j.size; first += step * j.radix {
				for d := first; d < min(first+step, j.size); d++ {
					visit(d)
				}
			}
		}
		end, at := min(step*j.radix, j.size), 0
		for hop := step; hop < end; hop += step {
			start := at
			each(hop, func(d int) {
				from := rest(d)
				if d%step == 0 {
					from = out.block(j.wrap(j.me + d))
				}
				j.s.copy(packed.part(at, n), from)
				at += n
			})
			j.send(j.wrap(j.me+hop), packed.part(start, at-start))
		}
		at = 0
		for hop := step; hop < end; hop += step {
			start := at
			each(hop, func(int) { at += n })
			j.recv(j.wrap(j.me-hop), arrived.part(start, at-start))
		}
		j.s.wait()
		at = 0
		for hop := step; hop < end; hop += step {
			each(hop, func(d int) {
				j.s.copy(rest(d), arrived.part(at, n))
				at += n
			})
		}
	}
}
