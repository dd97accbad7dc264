package cpu

// labelPlanes is label for at least groupRows rows. The last group may repeat
// some, which does no harm.
func labelPlanes(labels []uint32, rows, ahead []uint64, stride int, m *labeler) (all uint32) {
	p := &m.planes
	if !p.ready {
		p.prepare(m, stride)
	}
	*m.scratch = sized(*m.scratch, 8+16*len(p.windows))
	result, planes := (*m.scratch)[:8], (*m.scratch)[8:]
	last := len(labels) - groupRows
	for block := 0; block < len(labels); block += planeRows {
		n := min(planeRows, len(labels)-block)
		for at := 0; at < n; at += groupRows {
			splitAVX2(planes, at, rows[min(block+at, last)*stride:], stride, p.windows)
		}
		lookUpAVX2(result, planes, p)
		for at := 0; at < n; at += groupRows {
			first := min(block+at, last)
			all |= joinAVX2(labels[first:], rows[first*stride:], ahead[min(len(ahead), first*stride):], stride, &result[0][at])
		}
	}
	return all
}

// splitAVX2 writes the windows of a group of rows to the planes, from byte at on.
//
//go:noescape
func splitAVX2(planes []plane, at int, rows []uint64, stride int, windows []window)

// lookUpAVX2 writes a plane for each byte of the result.
//
//go:noescape
func lookUpAVX2(result, planes []plane, p *planeMap)

// joinAVX2 writes a group's labels and tags, and returns the OR of the labels.
//
//go:noescape
func joinAVX2(labels []uint32, rows, ahead []uint64, stride int, result *uint8) uint32
