package exchange

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"unsafe"

	"github.com/rankwire/rankwire/internal/gotype"
)

// A typedColumn moves a slice of T between Go and one column of host blocks, one
// block for each rank.
type typedColumn[T any] struct {
	index int // in Config.Columns
	width int // or Variable; with 0 there is no column
	rows  []T // that this step sends

	// By rank, while the blocks are filled.
	fixed   [][]T
	data    [][]byte
	lengths [][]uint32
	sizes   []int // of a variable column

	unpacked []T
}

// addTo appends the column to a Config.
func (c *typedColumn[T]) addTo(cfg *Config, ranks int) error {
	t := reflect.TypeFor[T]()
	c.index, c.width = len(cfg.Columns), int(t.Size())
	if isBytes(t) {
		c.width = Variable
	} else if !gotype.PointerFree(t) {
		return fmt.Errorf("%v holds pointers; a value is a string, a []byte or of a type without pointers", t)
	}
	if c.width != 0 {
		cfg.Columns = append(cfg.Columns, c.width)
	}
	c.fixed, c.data, c.lengths = make([][]T, ranks), make([][]byte, ranks), make([][]uint32, ranks)
	c.sizes = make([]int, ranks)
	return nil
}

// measure adds up the bytes that a variable column has for each rank.
func (c *typedColumn[T]) measure(owners []int32) error {
	if c.width != Variable {
		return nil
	}
	clear(c.sizes)
	for i, owner := range owners {
		n := len(bytesOf(&c.rows[i]))
		if n > math.MaxUint32 {
			return fmt.Errorf("row %d has a value of %d bytes; the limit is %d", i, n, math.MaxUint32)
		}
		c.sizes[owner] += n
	}
	return nil
}

// appendSize appends what Block.Reserve needs to know of the column.
func (c *typedColumn[T]) appendSize(sizes []int, rank int) []int {
	if c.width != Variable {
		return sizes
	}
	return append(sizes, c.sizes[rank])
}

func (c *typedColumn[T]) fill(out []Block[[]byte], owners []int32, places []int) {
	switch c.width {
	case 0:
	case Variable:
		for rank := range out {
			c.data[rank], c.lengths[rank] = out[rank].Columns[c.index], View[uint32](out[rank].Lengths[c.index])
		}
		clear(c.sizes)
		for i, owner := range owners {
			n := copy(c.data[owner][c.sizes[owner]:], bytesOf(&c.rows[i]))
			c.lengths[owner][places[i]] = uint32(n)
			c.sizes[owner] += n
		}
	default:
		for rank := range out {
			c.fixed[rank] = View[T](out[rank].Columns[c.index])
		}
		fixed, rows, places := c.fixed, c.rows[:len(owners)], places[:len(owners)]
		for i, owner := range owners {
			fixed[owner][places[i]] = rows[i]
		}
	}
}

// unpack returns the column's rows of a chunk.
func (c *typedColumn[T]) unpack(chunk *Chunk[[]byte]) []T {
	if c.width > 0 {
		return View[T](chunk.Columns[c.index])
	}
	c.unpacked = resize(c.unpacked, chunk.Rows)
	if c.width == 0 {
		return c.unpacked
	}
	// The rows share one copy, so that they outlive the chunk's memory.
	isString := reflect.TypeFor[T]().Kind() == reflect.String
	for row, value := range Values(bytes.Clone(chunk.Columns[c.index]), chunk.Lengths[c.index]) {
		if isString {
			cast[string](c.unpacked)[row] = unsafe.String(unsafe.SliceData(value), len(value))
		} else {
			cast[[]byte](c.unpacked)[row] = value
		}
	}
	return c.unpacked
}
