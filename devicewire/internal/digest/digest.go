// Package digest hashes the few words that ranks compare before they move data.
package digest

// Mix returns h with the words mixed into it, in order. Every bit of a word
// affects every bit of the result, so sums of digests rarely collide either.
func Mix(h uint64, words ...uint64) uint64 {
	for _, word := range words {
		h = (h ^ word + 1) * 0xd6e8feb86659fd93
		h = (h ^ h>>32) * 0xd6e8feb86659fd93
		h ^= h >> 32
	}
	return h
}
