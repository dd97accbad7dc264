package gpu

import (
	"math/bits"

	"github.com/rankwire/rankwire/device"
)

func exportTwin(c *device.Call) {
	v := newView(c)
	counts, masks := device.Slice[uint32](c, argOwn), device.Slice[uint64](c, argOwn+2)
	hashBits, ranks, self := c.Int(argOwn+3), c.Int(argOwn+4), c.Int(argOwn+5)
	from, every, n := c.Int(argOwn+6), c.Int(argOwn+7), c.Int(argOwn+8)
	blocks := make([][]uint64, ranks)
	for rank, b := range device.Slice[device.Buffer](c, argOwn+1)[:ranks] {
		blocks[rank] = device.View[uint64](c.At(b, device.Write))
	}
	size := 2*v.words + 1
	for i := range n {
		r := uint32(from + i*every)
		p := v.row(r)
		if v.coeff(p) == 0 {
			continue
		}
		hash := 0
		for b := range hashBits {
			var crossings uint64
			for w := range size - 1 {
				crossings ^= *v.word(p, w) & masks[w*hashBits+b]
			}
			hash |= bits.OnesCount64(crossings) & 1 << b
		}
		owner := hash * ranks >> hashBits
		if owner == self {
			continue
		}
		if blocks[owner] != nil {
			record := blocks[owner][int(counts[owner])*size:][:size]
			for w := range record {
				record[w] = *v.word(p, w)
			}
			if self < ranks {
				v.kill(r)
			}
		}
		counts[owner]++
	}
}

func importTwin(c *device.Call) {
	v, records := newView(c), device.Slice[uint64](c, argOwn)
	size := 2*v.words + 1
	for i := range c.Int(argOwn + 1) {
		p := v.row(uint32(v.place()))
		for w, word := range records[i*size:][:size] {
			*v.word(p, w) = word
		}
	}
}

func searchTwin(c *device.Call) {
	v := newView(c)
	for r := range uint32(c.Int(argOwn)) {
		if v.coeff(v.row(r)) == 0 {
			v.kill(r)
		}
	}
}

func compactTwin(c *device.Call) {
	v, live := newView(c), uint32(c.Int(argOwn))
	if c.Int(argOwn+1) == 0 {
		for r := range live {
			if v.coeff(v.row(r)) == 0 {
				v.list[v.freed] = r
				v.freed++
			}
		}
		return
	}
	for r := live; r < uint32(v.rows); r++ {
		if p := v.row(r); v.coeff(p) != 0 {
			gap := v.row(v.list[v.taken])
			v.taken++
			for w := range 2*v.words + 1 {
				*v.word(gap, w) = *v.word(p, w)
			}
		}
	}
}
