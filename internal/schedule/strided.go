package schedule

import "slices"

// A reduction goes over its destination several times, which is slow if that is strided. So its
// schedule is rewritten, with the same messages, to write each element there once and to read none.
// Partial results stay in scratch. A final one goes straight to the destination, unless a later step
// needs it; then it is copied there while that step's messages travel.

// stretch is a range of the destination that every step uses either whole or not at all.
type stretch struct {
	written, read int // the last steps to do so, or -1
	// free is the first step at which the source of a call in place no longer needs the stretch.
	free   int
	staged bool // some step keeps it in scratch
	at     int  // there
}

// rewrite is the state of that rewriting.
type rewrite struct {
	steps     []Step
	ends      []int // for each step, the first at which it has finished
	bounds    []int // of the stretches
	stretches []stretch
}

// spareDestination rewrites a schedule that was built for buffers that are apart. In place, the
// source is the same memory as the destination.
func (s *Schedule) spareDestination(inPlace bool) {
	w := rewrite{steps: s.Steps, ends: endsOf(s.Steps)}
	w.cut(inPlace)
	w.findLastUses(inPlace)
	direct := make([]bool, len(w.steps))
	for i := range w.steps {
		direct[i] = w.decide(i)
	}
	for i := range w.stretches {
		if st := &w.stretches[i]; st.staged {
			st.at = s.scratch(w.bounds[i+1] - w.bounds[i]).Off
		}
	}
	copies := w.finalCopies(direct)
	s.Steps = nil
	for i, step := range w.steps {
		step.A, step.B = w.inScratch(step.A), w.inScratch(step.B)
		if !direct[i] {
			step.To = w.inScratch(step.To)
		}
		s.Steps = append(append(s.Steps, copies[i]...), step)
	}
	s.Steps = append(s.Steps, copies[len(w.steps)]...)
}

func endsOf(steps []Step) []int {
	ends, afterSends, afterRecvs := make([]int, len(steps)), len(steps), len(steps)
	for i, step := range slices.Backward(steps) {
		ends[i] = i + 1
		switch step.Op {
		case Send:
			ends[i] = afterSends
		case Recv, RecvRight, RecvLeft:
			ends[i] = afterRecvs
		case WaitRecvs:
			afterRecvs = i + 1
		case Wait:
			afterSends, afterRecvs = i+1, i+1
		}
	}
	return ends
}

func (w *rewrite) cut(inPlace bool) {
	for _, step := range w.steps {
		for _, span := range [...]Span{step.To, step.A, step.B} {
			if span.Buf == Dst || span.Buf == Src && inPlace {
				w.bounds = append(w.bounds, span.Off, span.Off+span.Len)
			}
		}
	}
	slices.Sort(w.bounds)
	w.bounds = slices.Compact(w.bounds)
	w.stretches = slices.Repeat([]stretch{{written: -1, read: -1}}, max(len(w.bounds)-1, 0))
}

// within returns the stretches of a span, if that is in some buffer.
func (w *rewrite) within(span Span, buffer Buffer) []stretch {
	if span.Buf != buffer || span.Len == 0 {
		return nil
	}
	first, _ := slices.BinarySearch(w.bounds, span.Off)
	end, _ := slices.BinarySearch(w.bounds, span.Off+span.Len)
	return w.stretches[first:end]
}

func (w *rewrite) findLastUses(inPlace bool) {
	for i, step := range w.steps {
		written := w.within(step.To, Dst)
		for k := range written {
			written[k].written = i
		}
	}
	for i, step := range w.steps {
		for _, operand := range [...]Span{step.A, step.B} {
			read := w.within(operand, Dst)
			for k := range read {
				read[k].read = i
			}
			if !inPlace {
				continue
			}
			source := w.within(operand, Src)
			for k := range source {
				if source[k].written != i { // a step may replace its own operand
					source[k].free = max(source[k].free, w.ends[i])
				}
			}
		}
	}
}

// decide reports whether a step's result can go straight to the destination, and else stages it.
func (w *rewrite) decide(i int) (direct bool) {
	written := w.within(w.steps[i].To, Dst)
	if !slices.ContainsFunc(written, func(st stretch) bool { return st.written != i || st.read > i || st.free > i }) {
		return true
	}
	for k := range written {
		written[k].staged = true
	}
	return false
}

func (w *rewrite) inScratch(span Span) Span {
	if stretches := w.within(span, Dst); stretches != nil {
		return Span{Scratch, stretches[0].at, span.Len}
	}
	return span
}

// finalCopies returns those that come before each step, and after the last. Each comes just before the
// first wait at which it is possible, so that it delays no message.
func (w *rewrite) finalCopies(direct []bool) map[int][]Step {
	copies := map[int][]Step{}
	for i, st := range w.stretches {
		if st.written < 0 || direct[st.written] {
			continue
		}
		before := max(w.ends[st.written], st.free)
		for before < len(w.steps) && w.steps[before].Op < WaitRecvs {
			before++
		}
		to := Span{Dst, w.bounds[i], w.bounds[i+1] - w.bounds[i]}
		copies[before] = append(copies[before], Step{Op: Copy, To: to, A: w.inScratch(to)})
	}
	return copies
}
