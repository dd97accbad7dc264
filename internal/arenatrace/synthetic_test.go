package arenatrace

import "math/rand/v2"

// A script writes a trace the way a tensor program would make it.
type script struct{ Trace }

func (s *script) new(n int) int32 { return s.alloc(n, int32(len(s.Events)+1)) }

func (s *script) drop(slots ...int32) {
	for _, slot := range slots {
		s.free(slot, int32(len(s.Events)+1))
	}
}

// op makes a result of n bytes, using scratch memory, and consumes its inputs.
func (s *script) op(n, scratch int, inputs ...int32) int32 {
	out := s.new(n)
	s.drop(s.new(scratch))
	s.drop(inputs...)
	return out
}

// training imitates AdamW steps of a transformer on batches of varying shape.
func training(seed uint64, layers, width, vocabulary, maxLength int) *Trace {
	rng := rand.New(rand.NewPCG(seed, 1))
	s, hidden := &script{}, width*11/4
	layer := []int{width * width, width * width / 2, width * width / 2, width * width, width * hidden, width * hidden, width * hidden, width, width}
	params := []int{vocabulary * width}
	for range layers {
		params = append(params, layer...)
	}
	for _, n := range params {
		s.new(4 * n)
	}
	for step := range 16 {
		tokens := (4 + rng.IntN(5)) * (maxLength/8 + rng.IntN(maxLength*7/8))
		x := s.op(4*tokens*width, 8*tokens)
		saved := make([][]int32, layers)
		for l := range saved {
			for _, n := range layer {
				saved[l] = append(saved[l], s.new(2*n))
			}
			for _, n := range []int{4 * width, 4, 2 * width, 2 * width, width, width, 2 * width, 4 * width, 2 * hidden, 2 * hidden, 2 * hidden, 2 * hidden} {
				saved[l] = append(saved[l], s.op(tokens*n, tokens*width*(1+rng.IntN(4))))
			}
			x = s.op(4*tokens*width, 2*tokens*width, x)
		}
		logits := s.new(2 * tokens * vocabulary)
		softmax := s.op(4*tokens*vocabulary, 4*tokens*vocabulary)
		dx := s.op(4*tokens*vocabulary, 4*tokens*vocabulary, softmax)
		dx = s.op(4*tokens*width, 2*tokens*vocabulary, dx, logits, x)
		grads := []int32{s.new(4 * params[0])}
		for l := layers - 1; l >= 0; l-- {
			for i := len(saved[l]) - 1; i >= len(layer); i-- {
				dx = s.op(tokens*width*(1+rng.IntN(5)), 2*tokens*hidden, dx, saved[l][i])
			}
			for i, n := range layer {
				grads = append(grads, s.op(4*n, 2*n, saved[l][i]))
			}
		}
		var updates []int32
		for _, n := range params {
			if step == 0 { // the optimizer's two moments
				s.new(4 * n)
				s.new(4 * n)
			}
			updates = append(updates, s.new(4*n))
		}
		s.drop(append(append(updates, grads...), dx)...)
	}
	return &s.Trace
}

// sortMerge imitates rounds of branch, sort and merge on a table that grows by
// about the given factor, and is cut back at random once it passes maxRows.
func sortMerge(seed uint64, maxRows int, growth float64) *Trace {
	rng := rand.New(rand.NewPCG(seed, 2))
	s, rows := &script{}, 1000
	keys, values := s.new(8*rows), s.new(8*rows)
	for range 120 {
		extra := int(float64(rows) * (growth - 1) * (0.5 + rng.Float64()))
		mask := s.op(rows, 4*rows)
		newKeys := s.op(8*extra, 8*extra)
		newValues := s.op(8*extra, 21503, mask)
		rows += extra
		keys = s.op(8*rows, 8, keys, newKeys)
		values = s.op(8*rows, 8, values, newValues)
		sorted, order := s.new(8*rows), s.new(8*rows)
		s.drop(s.op(8*rows, 16*rows+rows/4))
		inverse := s.op(8*rows, 8*rows, order)
		if rows > maxRows {
			rows = rows * (30 + rng.IntN(50)) / 100
		}
		keys = s.op(8*rows, rows/400+511, keys, sorted)
		values = s.op(8*rows, 8*rows, values, inverse)
	}
	return &s.Trace
}
