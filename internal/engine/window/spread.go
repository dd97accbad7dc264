package window

import "github.com/rankwire/rankwire/internal/layout"

// Spread is the bytes of a step that do not lie in one run: a range of the packed form of a
// layout, which counts from the step's offset.
type Spread struct {
	Layout    *layout.Layout
	At, Bytes int
}

// Region returns the memory of a spread step.
func (p *Part) Region(s Step, where Spread) layout.Region {
	whole, _ := where.Layout.Over(p.Data[s.Offset:], 1)
	return whole.Slice(where.At, where.Bytes)
}

// UpdateSpread is Update for whole elements in any number of runs. It takes each guard at most
// once, and works on their packed form in scratch, which has room for it.
func (p *Part) UpdateSpread(s Step, where Spread, old, operand, scratch []byte) bool {
	low, high := where.Layout.Bounds()
	guards := guardsOf(s.Offset+low, s.Offset+high)
	if !p.takeGuards(guards) {
		return false
	}
	if s.InTurn {
		p.updateInTurn(s, where, old, operand)
	} else {
		region, data := p.Region(s, where), scratch[:where.Bytes]
		region.Pack(data, 0)
		s.apply(data, old, operand)
		if s.Op != Keep {
			region.Unpack(0, data)
		}
	}
	p.releaseGuards(guards)
	return true
}

func (p *Part) updateInTurn(s Step, where Spread, old, operand []byte) {
	where.Layout.Strips(where.At, where.Bytes, func(strip layout.Strip) bool {
		for i := range strip.Count {
			s.apply(p.Data[s.Offset+strip.Offset+i*strip.Stride:][:strip.Length], old, operand)
			old, operand = old[min(strip.Length, len(old)):], operand[min(strip.Length, len(operand)):]
		}
		return true
	})
}

// guardSet has a bit for each guard of the data.
type guardSet uint8

// guardsOf returns those of the elements that start between two offsets.
func guardsOf(low, high int) (set guardSet) {
	first, last := low/stripeBytes, (high-1)/stripeBytes
	for stripe := first; stripe <= min(last, first+dataGuards-1); stripe++ {
		set |= 1 << (stripe % dataGuards)
	}
	return set
}

// takeGuards takes all or none. Everyone takes them in one order, so no two hold each other up.
func (p *Part) takeGuards(set guardSet) bool {
	for i := range dataGuards {
		if set>>i&1 != 0 && !p.control.data[i].take() {
			p.releaseGuards(set & (1<<i - 1))
			return false
		}
	}
	return true
}

func (p *Part) releaseGuards(set guardSet) {
	for i := range dataGuards {
		if set>>i&1 != 0 {
			p.control.data[i].release()
		}
	}
}
