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
func turn(s *shard, st *step, limit int) int               { return turnGo(s, st, limit) }
func heavy(s *shard, rows []uint32, limit int) int         { return heavyGo(s, rows, limit) }

func admit(s *shard, first int, rows, _ []uint64) { admitGo(s, first, rows) }
func emit(s *shard, next int, rows []uint64) int  { return emitGo(s, next, rows) }
func unite(union, rows []uint64)                  { uniteGo(union, rows) }
func pack(rows []uint64, stride int) int          { return packGo(rows, stride) }
func deal(d *dealer, rows []uint64) int           { return dealGo(d, rows) }

func findDamped(others, sources, labels []uint32, slot int) (o, s int) {
	return findDampedGo(others, sources, labels, slot)
}

func scale(s *shard, rows []uint32, factor, threshold float64) int {
	return scaleGo(s, rows, factor, threshold)
}

func screen(s *shard, st *step, limit float64) uint32   { return screenGo(s, st, limit) }
func enter(x *rowIndex, hashes, rows []uint32)          { enterGo(x, hashes, rows) }
func deliver(_ *shard, _ *step, positions []uint32) int { return len(positions) }
func maskCases(t *transposed, d *diagonal) int          { return maskCasesGo(t, d) }
func transpose(m *[64]bitColumn)                        { transposeGo(m) }

func scaleMasked(coeffs *[blockRows]float64, mask *bitColumn, factor float64) {
	scaleMaskedGo(coeffs, mask, factor)
}
