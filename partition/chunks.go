package partition

// Chunk returns the bucket positions in chunk i of count. For powers of two
// the cuts nest: chunks 2i and 2i+1 of 2*count make up chunk i of count, so a
// finer cut never makes a chunk bigger.
func Chunk(positions, count, i int) Range { return Block(positions, count, i) }

// CountChunks returns the smallest power of two of chunks that each hold at
// most maxRows rows, where position p holds offsets[p+1]-offsets[p]. If one
// position alone holds more, it returns 0 and the first such position.
func CountChunks(offsets []int64, maxRows int64) (count, tooLarge int) {
	positions := len(offsets) - 1
	for p := range positions {
		if offsets[p+1]-offsets[p] > maxRows {
			return 0, p
		}
	}
	count = 1
	for i := 0; i < count && positions > 0; {
		if r := Chunk(positions, count, i); offsets[r.Hi]-offsets[r.Lo] <= maxRows {
			i++
		} else {
			count, i = 2*count, 2*i // the chunks before this one still fit
		}
	}
	return count, -1
}
