package partition

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// A Hash maps keys to buckets, linearly over GF(2):
//
//	h.Bucket(a XOR b) == h.Bucket(a) ^ h.Bucket(b)
//
// A key is a bit string in 64-bit words, lowest bit first. Bit i of its bucket
// is the parity of the key's bits that row i selects.
type Hash struct {
	rows [][]uint64
}

// NewHash returns a hash from keys of keyBits bits to buckets of bucketBits
// bits, at most 64 and at most keyBits. Its rows are drawn from seed and are
// independent, so every bucket has equally many keys.
func NewHash(keyBits, bucketBits int, seed uint64) *Hash {
	if bucketBits < 0 || bucketBits > min(64, keyBits) {
		panic(fmt.Sprintf("partition: cannot hash %d key bits to %d bucket bits", keyBits, bucketBits))
	}
	random := rand.NewPCG(seed, uint64(keyBits))
	h := new(Hash)
	var basis [][]uint64
	for len(h.rows) < bucketBits {
		row := make([]uint64, (keyBits+63)/64)
		for i := range row {
			row[i] = random.Uint64()
		}
		row[len(row)-1] >>= -keyBits & 63
		if rest := eliminate(row, basis); rest != nil {
			basis = append(basis, rest)
			h.rows = append(h.rows, row)
		}
	}
	return h
}

// eliminate returns what is left of row once the lowest bit of each basis
// vector is cleared from it, or nil if nothing is.
func eliminate(row []uint64, basis [][]uint64) []uint64 {
	nonzero := func(w uint64) bool { return w != 0 }
	rest := slices.Clone(row)
	for _, b := range basis {
		if pivot := slices.IndexFunc(b, nonzero); rest[pivot]&b[pivot]&-b[pivot] != 0 {
			for i := range rest {
				rest[i] ^= b[i]
			}
		}
	}
	if !slices.ContainsFunc(rest, nonzero) {
		return nil
	}
	return rest
}

// HashFromRows returns the hash with a copy of the given rows: at most 64, of
// equal length. [Buckets] chooses a rank by the last rows, so those are the
// ones that few steps should flip.
func HashFromRows(rows [][]uint64) *Hash {
	if len(rows) > 64 {
		panic(fmt.Sprintf("partition: a hash has at most 64 rows, not %d", len(rows)))
	}
	h := new(Hash)
	for i, row := range rows {
		if len(row) != len(rows[0]) {
			panic(fmt.Sprintf("partition: hash row %d has %d words, but row 0 has %d", i, len(row), len(rows[0])))
		}
		h.rows = append(h.rows, slices.Clone(row))
	}
	return h
}

// Bits returns the number of bits in a bucket.
func (h *Hash) Bits() int { return len(h.rows) }

// Bucket returns the bucket of key, which has no more words than a row.
// Missing words count as zero.
func (h *Hash) Bucket(key []uint64) uint64 {
	var bucket uint64
	for i, row := range h.rows {
		var selected uint64
		for j, w := range key {
			selected ^= w & row[j]
		}
		bucket |= uint64(bits.OnesCount64(selected)&1) << i
	}
	return bucket
}
