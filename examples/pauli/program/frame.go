package program

import (
	"math"

	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// A phased is i^phase·X^x·Z^z, where the product of two is cheap.
type phased struct {
	bits  String
	phase int
}

// times multiplies p by q from the right.
func (p *phased) times(q phased) {
	p.phase = (p.phase + q.phase + 2*p.bits.Crossings(q.bits)) & 3
	p.bits.Xor(q.bits)
}

// sign returns s for a Hermitian p, which is s times the String p.bits.
func (p phased) sign() float64 { return float64(1 - (p.phase-p.bits.Ys())&2) }

// A frame is the product F of the Clifford gates seen so far, held as the images
// F†·X·F and F†·Z·F for each qubit. A later rotation about P equals one about
// the image of P before F, so Clifford gates never touch the sum.
type frame struct {
	images  [][2]phased // by qubit: of X, then of Z
	scratch String
}

func newFrame(qubits, words int) *frame {
	f := &frame{images: make([][2]phased, qubits), scratch: make(String, 2*words)}
	for q := range f.images {
		for k := range 2 {
			f.images[q][k].bits = make(String, 2*words)
			f.images[q][k].bits.flip(q, operator.X<<k)
		}
	}
	return f
}

// image writes the image of a product of factors to dst.
func (f *frame) image(dst String, factors []operator.Factor) phased {
	clear(dst)
	p := phased{bits: dst}
	for _, factor := range factors {
		for k := range 2 {
			if factor.Pauli>>k&1 != 0 {
				p.times(f.images[factor.Qubit][k])
			}
		}
		if factor.Pauli == operator.Y {
			p.phase++ // Y = iXZ
		}
	}
	return p
}

// fold adds a rotation by a number of quarter turns to the frame.
func (f *frame) fold(quarters int, axis []operator.Factor) {
	if quarters == 0 {
		return
	}
	q := f.image(f.scratch, axis)
	for _, factor := range axis {
		for k := range 2 {
			if !factor.Pauli.Anticommutes(operator.X << k) {
				continue
			}
			// One quarter turn takes g to iQg = -igQ.
			g := &f.images[factor.Qubit][k]
			g.phase = (g.phase - quarters) & 3
			if quarters != 2 {
				g.times(q)
			}
		}
	}
}

// quarterTurns returns angle as 0 to 3 quarter turns, if it is a whole number of
// them to within the rounding of a printed float64.
func quarterTurns(angle float64) (quarters int, ok bool) {
	turns := angle / (math.Pi / 2)
	nearest := math.Round(turns)
	if math.Abs(turns) > 64 || math.Abs(turns-nearest) > 2e-14 {
		return 0, false
	}
	return int(nearest) & 3, true
}
