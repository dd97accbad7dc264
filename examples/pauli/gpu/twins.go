package gpu

import (
	_ "embed"
	"math"

	"github.com/rankwire/rankwire/device"
)

//go:embed kernels.ptx
var ptx string

var (
	selectKernel  = &device.Kernel{Name: "pauli_select", PTX: ptx, Twin: passTwin((*view).selectRows)}
	pairKernel    = &device.Kernel{Name: "pauli_pair", PTX: ptx, Twin: passTwin((*view).pair)}
	spawnKernel   = &device.Kernel{Name: "pauli_spawn", PTX: ptx, Twin: passTwin((*view).spawn)}
	sweepKernel   = &device.Kernel{Name: "pauli_sweep", PTX: ptx, Twin: passTwin((*view).sweep)}
	exportKernel  = &device.Kernel{Name: "pauli_export", PTX: ptx, Twin: exportTwin}
	importKernel  = &device.Kernel{Name: "pauli_import", PTX: ptx, Twin: importTwin}
	searchKernel  = &device.Kernel{Name: "pauli_search", PTX: ptx, Twin: searchTwin}
	compactKernel = &device.Kernel{Name: "pauli_compact", PTX: ptx, Twin: compactTwin}
	surveyKernel  = &device.Kernel{Name: "pauli_survey", PTX: ptx, Twin: surveyTwin}
	expectKernel  = &device.Kernel{Name: "pauli_expect", PTX: ptx, Twin: expectTwin}

	kernels = []*device.Kernel{selectKernel, pairKernel, spawnKernel, sweepKernel, exportKernel, importKernel, searchKernel, compactKernel, surveyKernel, expectKernel}
)

// A view is the sum as a twin sees it.
type view struct {
	*control
	slabs              [][]uint64
	list, table, holes []uint32
	words              int
	shift              uint
	capacity           uint64
}

func newView(c *device.Call) *view {
	v := &view{
		control: &device.Slice[control](c, argControl)[0],
		list:    device.Slice[uint32](c, argList), table: device.Slice[uint32](c, argTable), holes: device.Slice[uint32](c, argHoles),
		words: c.Int(argWords), shift: uint(c.Int(argShift)), capacity: c.Uint(argCapacity),
	}
	addresses := device.Slice[device.Ptr](c, argSlabs)
	v.slabs = make([][]uint64, len(addresses))
	for i, p := range addresses {
		v.slabs[i] = device.View[uint64](c.At(device.Buffer{Ptr: p, Len: 8 * (2*v.words + 1) << v.shift}, device.ReadWrite))
	}
	return v
}

func passTwin(run func(v *view, t *tally, op []byte, stamp uint64)) func(*device.Call) {
	return func(c *device.Call) {
		v := newView(c)
		if v.halt == 0 {
			run(v, &device.Slice[tally](c, argOwn)[0], c.Memory[argOwn+1], c.Uint(argOwn+2))
		}
	}
}

// A row is a slab from one row on. Word w of that row is at w<<shift.
type row []uint64

func (v *view) row(r uint32) row { return v.slabs[r>>(v.shift&31)][r&(1<<(v.shift&31)-1):] }

func (v *view) word(p row, w int) *uint64 { return &p[w<<(v.shift&31)] }

func (v *view) coeff(p row) float64 { return math.Float64frombits(*v.word(p, 2*v.words)) }

func (v *view) set(p row, c float64) { *v.word(p, 2*v.words) = math.Float64bits(c) }

// kill makes a row a hole.
func (v *view) kill(r uint32) {
	v.set(v.row(r), 0)
	if v.freed < v.base+uint64(len(v.holes)) {
		v.holes[v.freed&uint64(len(v.holes)-1)] = r
	}
	v.freed++
}

// place returns a hole or a new row, which may be past the capacity.
func (v *view) place() uint64 {
	v.taken++
	if v.taken <= v.usable {
		return uint64(v.holes[(v.taken-1)&uint64(len(v.holes)-1)])
	}
	v.rows++
	return v.rows - 1
}

func (t *tally) discard(c float64) {
	t.abs += math.Abs(c)
	t.squared += c * c
}

// store sets a coefficient, or drops the term if it is no larger than limit.
func (v *view) store(t *tally, r uint32, p row, c, limit float64) {
	if math.Abs(c) <= limit {
		t.discard(c)
		t.growth--
		v.kill(r)
	} else {
		v.set(p, c)
	}
}
