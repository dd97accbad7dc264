package fileio

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rankwire/rankwire/internal/layout"
)

// Method is how a write of many short runs keeps the holes between them.
type Method uint8

// The methods.
const (
	// Sieve reads the holes and writes them back. It is for a file that only a [Transfer] writes.
	Sieve Method = iota
	// SieveLocked is Sieve for a file whose writers all use it: every write locks its range.
	SieveLocked
	// Map stores the runs through a mapping, which leaves the holes alone. All writers must
	// share one page cache.
	Map
	// RunByRun makes a system call for each run. It alone does not read the file.
	RunByRun
)

// File is a file that any number of goroutines access by layouts.
type File struct {
	*os.File
	Method Method
	// Atomic makes each access lock its whole range, so that it sees another whole or not at all.
	Atomic bool

	written atomic.Bool // since the last Flush
	locker  sync.Mutex  // a lock of the file keeps out only other processes
}

// Access is one rank's read or write.
type Access struct {
	Write bool
	// Where has the places in the file, in units of Unit bytes from the byte Base on. A write
	// names none twice. Nil stands for one run at Base.
	Where *layout.Layout
	Base  int64
	Unit  int
	Data  layout.Region // as long as Where
}

func (a *Access) position(offset int) int64 { return a.Base + int64(offset)*int64(a.Unit) }

// reach returns the bytes of the file between which the access lies.
func (a *Access) reach() (low, high int64) {
	if a.Where == nil {
		return a.Base, a.Base + int64(a.Data.Len)
	}
	first, end := a.Where.Bounds()
	return a.position(first), a.position(end)
}

// Do makes an access, and returns how many bytes it moved. A read stops at the first of its bytes
// that lies beyond the end of the file, which is no error.
func (f *File) Do(ctx context.Context, a Access) (moved int, err error) {
	if a.Data.Len == 0 {
		return 0, nil
	}
	if a.Write {
		defer f.written.Store(true)
	}
	if f.Atomic || a.Write && f.Method == SieveLocked {
		low, high := a.reach()
		if err := f.lock(a.Write, low, high); err != nil {
			return 0, err
		}
		defer f.unlock()
	}
	if a.Where == nil {
		return f.run(ctx, a.Write, a.Data, a.Base)
	}
	return f.clusters(ctx, a)
}

// run moves data to or from one run of the file.
func (f *File) run(ctx context.Context, write bool, data layout.Region, position int64) (moved int, err error) {
	var staging *stripeBuffer
	limit := directBytes
	if data.Layout != nil {
		staging, limit = takeBuffer(), stripeBytes
		defer staging.release()
	}
	for moved < data.Len {
		if err := ctx.Err(); err != nil {
			return moved, err
		}
		piece := data.Slice(moved, min(limit, data.Len-moved))
		buf := piece.Memory
		if piece.Layout != nil {
			buf = staging[:piece.Len]
		}
		if piece.Layout != nil && write {
			piece.Pack(buf, 0)
		}
		n, err := f.access(write, buf, position+int64(moved))
		if piece.Layout != nil && !write {
			piece.Unpack(0, buf[:n])
		}
		moved += n
		if n < len(buf) {
			return moved, err
		}
	}
	return moved, nil
}

// access reads or writes. The end of the file makes a read short, with no error.
func (f *File) access(write bool, buf []byte, position int64) (int, error) {
	if write {
		return f.WriteAt(buf, position)
	}
	n, err := f.ReadAt(buf, position)
	if errors.Is(err, io.EOF) {
		return n, nil
	}
	return n, err
}

// Size returns the file's length in bytes.
func (f *File) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }

// Resize truncates the file or extends it.
func (f *File) Resize(size int64) error {
	defer f.written.Store(true)
	return f.Truncate(size)
}

// Preallocate sets space aside for the first bytes of the file, and extends it to them. Nothing
// may write the file meanwhile.
func (f *File) Preallocate(size int64) error {
	if size == 0 {
		return nil
	}
	defer f.written.Store(true)
	if err := f.reserve(size); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// Writing a byte as it is makes any file system store it.
	staging := takeBuffer()
	defer staging.release()
	for at := int64(0); at < size; at += stripeBytes {
		buf := staging[:min(stripeBytes, size-at)]
		n, err := f.access(false, buf, at)
		if err != nil {
			return err
		}
		clear(buf[n:])
		if _, err := f.access(true, buf, at); err != nil {
			return err
		}
	}
	return nil
}

// Flush waits until what this process has written is on the disk. Later reads see what other
// hosts have flushed.
func (f *File) Flush() error {
	if f.written.Swap(false) {
		if err := f.Sync(); err != nil && !errors.Is(err, syscall.EINVAL) { // a device may have nothing to sync
			f.written.Store(true)
			return err
		}
	}
	// NFS checks its cache against the server when it takes a lock.
	if f.Method == SieveLocked && f.lock(false, 0, 1) == nil {
		f.unlock()
	}
	return nil
}

// stripeBuffer is scratch memory with any contents.
type stripeBuffer [stripeBytes]byte

var buffers = sync.Pool{New: func() any { return new(stripeBuffer) }}

func takeBuffer() *stripeBuffer  { return buffers.Get().(*stripeBuffer) }
func (b *stripeBuffer) release() { buffers.Put(b) }
