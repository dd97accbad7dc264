//go:build !amd64

package cpu

func label(labels []uint32, rows, _ []uint64, stride int, m *labeler) uint32 {
	return labelGo(labels, rows, stride, m)
}

func find(hits, labels []uint32, mask uint32) int          { return findGo(hits, labels, mask) }
func link(s *shard, st *step)                              { linkGo(s, st) }
func pair(s *shard, st *step)                              { pairGo(s, st) }
func mix(s *shard, st *step, threshold float64) (int, int) { return mixGo(s, st, threshold) }
func spawn(s *shard, st *step, born []uint32)              { spawnGo(s, st, born) }
func sift(s *shard, threshold float64) int                 { return siftGo(s, threshold) }
func pack(rows []uint64, stride int) int                   { return packGo(rows, stride) }
func deal(d *dealer, rows []uint64) int                    { return dealGo(d, rows) }

func turn(s *shard, st *step)                           { turnGo(s, st) }
func heavy(s *shard, rows []uint32) int                 { return heavyGo(s, rows) }
func scale(s *shard, st *step, factors []float64) int   { return scaleGo(s, st, factors) }
func screen(s *shard, st *step, limit float64)          { screenGo(s, st, limit) }
func deliver(_ *shard, _ *step, positions []uint32) int { return len(positions) }
func scaleMasked(coeffs *[64]float64, masks []uint64, factors []float64, _ []uint64) {
	scaleMaskedGo(coeffs, masks, factors)
}
func maskCases(t *transposed, d *diagonal) { maskCasesGo(t, d) }
func unite(union, rows []uint64)           { uniteGo(union, rows) }
func transpose(m *[64]bitColumn)           { transposeGo(m) }
