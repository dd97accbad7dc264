package devicewire

import (
	_ "embed"
	"math"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/internal/reduce"
)

//go:embed combine.ptx
var combinePTX string

var combine = &device.Kernel{Name: "combine", PTX: combinePTX, Twin: combineTwin}

// The kernel's parameters.
const (
	argDst = iota
	argOwn
	argSlots
	argBytes
	argStride
	argSelf
	argRanks
	argType
	argOp
)

// opAverage stands for [Avg] among the kernel's reduce.Ops.
const opAverage = 0

// combine sets dst to the reduction, in rank order, of one operand for each of
// at least two ranks. That of rank self is own, and the others start the equal
// parts of slots. Dst may be own, or the part of rank self.
func (g *Group) combine(s device.Stream, op *Operation, dst, own, slots device.Buffer, self, ranks int) error {
	const threads, blocksPerProcessor = 256, 8
	if dst.Len == 0 {
		return nil
	}
	grid := device.Cover((dst.Len+slotAlign-1)/slotAlign, threads)
	grid.Blocks = min(grid.Blocks, blocksPerProcessor*max(1, g.site.Device.Info().Multiprocessors))
	g.args = [...]device.Arg{
		argDst: device.Out(dst), argOwn: device.In(own), argSlots: device.InOut(slots), argBytes: device.Int(dst.Len),
		argStride: device.Int(slots.Len / ranks), argSelf: device.Int(self), argRanks: device.Int(ranks),
		argType: device.Int(int(op.Type)), argOp: device.Int(int(op.Op)),
	}
	return s.Launch(combine, grid, g.args[:]...)
}

// operands are a launch's inputs as its twin sees them.
type operands struct{ *device.Call }

func (o operands) slot(rank int) []byte {
	return o.Memory[argSlots][rank*o.Int(argStride):][:o.Int(argBytes)]
}

func (o operands) of(rank int) []byte {
	if rank == o.Int(argSelf) {
		return o.Memory[argOwn]
	}
	return o.slot(rank)
}

func combineTwin(c *device.Call) {
	o, dst, ranks := operands{c}, c.Memory[argDst], c.Int(argRanks)
	typ, op := reduce.Type(c.Int(argType)), reduce.Op(c.Int(argOp))
	average := op == opAverage
	if average {
		op = reduce.Sum
	}
	// Two halves are rounded once in any case, and the pairwise kernels are faster.
	wide := op <= reduce.Prod && (ranks > 2 || average)
	if wide && typ == reduce.Float16Type {
		combineHalves(o, op, average, reduce.NewFloat16)
		return
	}
	if wide && typ == reduce.BFloat16Type {
		combineHalves(o, op, average, reduce.NewBFloat16)
		return
	}

	kernel, sum, partial := reduce.Lookup(typ, op), o.of(0), o.slot(c.Int(argSelf))
	for rank := 1; rank < ranks-1; rank++ {
		kernel(partial, sum, o.of(rank))
		sum = partial
	}
	kernel(dst, sum, o.of(ranks-1))
	switch {
	case !average:
	case typ == reduce.Float32 || typ == reduce.Complex64:
		divide(device.View[float32](dst), float32(ranks), math.Float32frombits(math.MaxUint32))
	default:
		divide(device.View[float64](dst), float64(ranks), math.Float64frombits(math.MaxUint64))
	}
}

func divide[F float32 | float64](values []F, by, nan F) {
	for i, v := range values {
		values[i] = v / by
		if v != v {
			values[i] = nan
		}
	}
}

type half interface {
	~uint16
	Float32() float32
}

// combineHalves accumulates in float32 and rounds once. Rounding at every step
// would lose each term that is small beside the sum so far.
func combineHalves[H half](o operands, op reduce.Op, average bool, round func(float32) H) {
	dst, ranks := device.View[H](o.Memory[argDst]), o.Int(argRanks)
	var block [1024]float32
	for start := 0; start < len(dst); start += len(block) {
		sums := block[:min(len(block), len(dst)-start)]
		for rank := range ranks {
			for i, h := range device.View[H](o.of(rank))[start:][:len(sums)] {
				switch {
				case rank == 0:
					sums[i] = h.Float32()
				case op == reduce.Sum:
					sums[i] += h.Float32()
				default:
					sums[i] *= h.Float32()
				}
			}
		}
		for i, sum := range sums {
			if average {
				sum /= float32(ranks)
			}
			dst[start+i] = round(sum)
			if sum != sum {
				dst[start+i] = math.MaxUint16
			}
		}
	}
}
