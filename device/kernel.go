package device

import (
	"fmt"
	"math"
)

// A Kernel is one function in two forms. Declare it once, as a variable:
// devices cache what they load by its address.
type Kernel struct {
	// Name is the entry point in PTX: an extern "C" __global__ function whose
	// parameters are pointers and scalars of at most 8 bytes.
	Name string
	// PTX is the module's text. GPUs need it.
	PTX string
	// Twin does the work of the whole grid in Go. The host device needs it,
	// and calls it once per launch, on the stream's goroutine. A panic in it
	// is a fault of the device.
	Twin func(c *Call)
}

// A Grid is the shape of a launch.
type Grid struct {
	Blocks      int
	BlocksY     int // 0 means 1; at most 65535
	Threads     int // per block, 1 to 1024
	SharedBytes int // dynamic shared memory per block, at most 48 KiB
}

// Cover returns a grid with one thread for each of n items.
func Cover(n, threads int) Grid {
	return Grid{Blocks: (n + threads - 1) / threads, Threads: threads}
}

// Check returns an error that wraps ErrInvalid if g is past a limit.
func (g Grid) Check() error {
	if g.Blocks < 0 || g.Blocks > math.MaxInt32 || g.BlocksY < 0 || g.BlocksY > math.MaxUint16 ||
		g.Threads < 1 || g.Threads > 1024 || g.SharedBytes < 0 || g.SharedBytes > 48<<10 {
		return fmt.Errorf("%w: grid %+v is past the limits of 2^31-1 by 65535 blocks, 1 to 1024 threads and 48 KiB", ErrInvalid, g)
	}
	return nil
}

// Mode says how memory is accessed.
type Mode uint8

// The modes of access.
const (
	Read Mode = 1 << iota
	Write
	// Scattered, added to Read or Write, says that only some bytes of a range
	// are accessed, so that other work may use the rest. The host device then
	// checks only that the range is allocated, and stays so.
	Scattered

	ReadWrite = Read | Write
)

// An Arg is a kernel's parameter, a range of memory that it accesses, or both.
// Make one with [In], [Out], [InOut], [Indirect], [Int], [Uint], [Float32] or
// [Float64].
type Arg struct {
	Bits     uint64 // the scalar, or the buffer's address
	Len      int    // the buffer's length
	Mode     Mode   // 0 for a scalar
	Indirect bool   // declared, but not passed
}

// In passes the address of a buffer that the kernel only reads.
func In(b Buffer) Arg { return Arg{Bits: uint64(b.Ptr), Len: b.Len, Mode: Read} }

// Out passes the address of a buffer that the kernel only writes.
func Out(b Buffer) Arg { return Arg{Bits: uint64(b.Ptr), Len: b.Len, Mode: Write} }

// InOut passes the address of a buffer that the kernel reads and writes.
func InOut(b Buffer) Arg { return Arg{Bits: uint64(b.Ptr), Len: b.Len, Mode: ReadWrite} }

// Indirect declares memory that the kernel reaches through addresses in its
// data. It is not a parameter; list it after those that are.
func Indirect(b Buffer, mode Mode) Arg {
	return Arg{Bits: uint64(b.Ptr), Len: b.Len, Mode: mode, Indirect: true}
}

// Int passes an integer parameter of any width.
func Int(v int) Arg { return Arg{Bits: uint64(v)} }

// Uint passes an unsigned parameter of any width.
func Uint(v uint64) Arg { return Arg{Bits: v} }

// Float32 passes a float parameter.
func Float32(v float32) Arg { return Arg{Bits: uint64(math.Float32bits(v))} }

// Float64 passes a double parameter.
func Float64(v float64) Arg { return Arg{Bits: math.Float64bits(v)} }

// Buffer returns the range that a declares. It is empty for a scalar.
func (a Arg) Buffer() Buffer { return Buffer{Ptr(a.Bits), a.Len} }

// A Call is one launch as a twin sees it. It is valid until the twin returns.
type Call struct {
	Grid   Grid
	Args   []Arg
	Memory [][]byte // the bytes of each argument; nil for scalars

	found int // where At last succeeded
}

// Slice returns buffer argument i as elements.
func Slice[T any](c *Call, i int) []T { return View[T](c.Memory[i]) }

// Int returns argument i, which was made by [Int].
func (c *Call) Int(i int) int { return int(c.Args[i].Bits) }

// Uint returns argument i, which was made by [Uint].
func (c *Call) Uint(i int) uint64 { return c.Args[i].Bits }

// Float32 returns argument i, which was made by [Float32].
func (c *Call) Float32(i int) float32 { return math.Float32frombits(uint32(c.Args[i].Bits)) }

// Float64 returns argument i, which was made by [Float64].
func (c *Call) Float64(i int) float64 { return math.Float64frombits(c.Args[i].Bits) }

// At returns the bytes of b. It panics unless one argument declares them all
// with the given mode. Asking in the order of the arguments takes constant time.
func (c *Call) At(b Buffer, mode Mode) []byte {
	if b.Len == 0 {
		return nil
	}
	for range c.Args {
		if a := c.Args[c.found]; a.Mode&mode == mode && a.Buffer().Contains(b) {
			return c.Memory[c.found][b.Ptr-Ptr(a.Bits):][:b.Len:b.Len]
		}
		c.found++
		if c.found == len(c.Args) {
			c.found = 0
		}
	}
	panic(fmt.Sprintf("device: the kernel did not declare its access to %v", b))
}
