package devicetest

import (
	"bytes"
	"errors"

	"github.com/rankwire/rankwire/device"
)

const granule = device.Granule

func testIdentity(f *fixture) {
	info := f.d.Info()
	if info.Kind == "" || info.Name == "" || info.UUID == "" || info.Multiprocessors < 1 {
		f.Errorf("incomplete: %+v", info)
	}
	if other := f.open().Info(); other != info {
		f.Errorf("opened again it is %+v, not %+v", other, info)
	}
	free, err := f.d.Available()
	if f.ok(err); free <= 0 || free > info.Capacity {
		f.Errorf("%d of %d bytes are free", free, info.Capacity)
	}
}

func testAlloc(f *fixture) {
	if b := Alloc(f, f.d, 0); b != (device.Buffer{}) {
		f.Errorf("zero bytes gave %v", b)
	}
	f.ok(f.d.Free(device.Buffer{}), f.d.FreePinned(f.pinned(0)))
	f.refused("negative size", second(f.d.Alloc(-1)), device.ErrInvalid)
	f.refused("negative pinned size", second(f.d.AllocPinned(-1)), device.ErrInvalid)

	huge := 2 * f.d.Info().Capacity
	_, err := f.d.Alloc(huge)
	if full, ok := errors.AsType[*device.OutOfMemoryError](err); !ok || full.Requested != huge || full.Capacity != huge/2 {
		f.Errorf("twice the capacity: %v", err)
	}

	a, b, p := Alloc(f, f.d, 1), Alloc(f, f.d, 1000), f.pinned(100)
	if a.Ptr%256 != 0 || b.Ptr%256 != 0 || a.Overlaps(b) || b.Len != 1000 || len(p) != 100 {
		f.Errorf("got %v, %v and %d pinned bytes", a, b, len(p))
	}
	f.refused("free of a part", f.d.Free(b.Slice(0, 500)), device.ErrInvalid)
	f.refused("Free of pinned memory", f.d.Free(device.Mapped(p)), device.ErrInvalid)
	f.refused("free of pageable memory", f.d.FreePinned(make([]byte, 100)), device.ErrInvalid)
	f.refused("free by another device", f.open().Free(b), device.ErrInvalid)
	f.ok(f.d.Free(a), f.d.Free(b), f.d.FreePinned(p))
	f.refused("double free", f.d.Free(b), device.ErrInvalid)
}

func testGranules(f *fixture) {
	f.refused("odd reservation", second(f.d.Reserve(granule+1)), device.ErrInvalid)
	r := f.reserve(2 * f.d.Info().Capacity / granule)
	if r.Ptr%granule != 0 {
		f.Errorf("%v is not aligned", r)
	}
	f.refused("backing twice the capacity", f.d.Back(r), device.ErrOutOfMemory)
	f.refused("backing part of a granule", f.d.Back(r.Slice(4096, granule)), device.ErrInvalid)
	f.refused("unbacking nothing", f.d.Unback(r.Slice(0, granule)), device.ErrInvalid)

	// Memory from two calls is one range, and any granule of it can go.
	all, data := r.Slice(granule, 4*granule), noise(4*granule)
	f.ok(f.d.Back(all.Slice(0, 3*granule)), f.d.Back(all.Slice(3*granule, granule)))
	f.refused("backing twice", f.d.Back(r.Slice(0, 2*granule)), device.ErrInvalid)
	f.ok(f.s.Upload(all, data), f.s.Sync(f.ctx), f.d.Unback(all.Slice(granule, granule)))
	f.holds(all.Slice(0, granule), data[:granule])
	f.holds(all.Slice(2*granule, 2*granule), data[2*granule:])
	f.ok(f.d.Back(all.Slice(granule, granule)), f.s.Fill(all.Slice(granule, granule), 0))
	clear(data[granule : 2*granule])
	f.holds(all, data)

	f.refused("unreserving a part", f.d.Unreserve(all), device.ErrInvalid)
	f.ok(f.d.Unreserve(r))
	f.refused("backing after Unreserve", f.d.Back(all), device.ErrInvalid)
}

func testChunks(f *fixture) {
	r, other := f.reserve(8), f.reserve(8)
	at := func(b device.Buffer, first, n int) device.Buffer { return b.Slice(first*granule, n*granule) }
	f.refused("chunks of no bytes", f.d.BackChunks(r, 0), device.ErrInvalid)
	f.refused("chunks of part of a granule", f.d.BackChunks(r, granule+1), device.ErrInvalid)

	data := noise(5 * granule)
	f.ok(f.d.BackChunks(at(r, 0, 5), 2*granule), f.s.Upload(at(r, 0, 5), data), f.s.Sync(f.ctx))
	f.refused("unbacking part of a chunk", f.d.Unback(at(r, 1, 3)), device.ErrInvalid)
	f.refused("remapping part of a chunk", f.d.Remap(other.Ptr, at(r, 0, 3)), device.ErrInvalid)
	f.refused("remapping a chunk twice", f.d.Remap(other.Ptr, at(r, 0, 4), at(r, 4, 1), at(r, 2, 2)), device.ErrInvalid)
	f.refused("remapping onto memory", f.d.Remap(at(r, 4, 1).Ptr, at(r, 0, 2)), device.ErrInvalid)
	f.refused("remapping past the end", f.d.Remap(at(other, 7, 1).Ptr, at(r, 0, 2)), device.ErrInvalid)
	f.holds(at(r, 0, 5), data)

	f.ok(f.d.Remap(other.Ptr), f.d.Remap(at(other, 1, 1).Ptr, at(r, 2, 3), at(r, 0, 2)), f.d.Unreserve(r))
	f.holds(at(other, 1, 3), data[2*granule:])
	f.ok(f.d.Unback(at(other, 1, 3)), f.d.Remap(other.Ptr, at(other, 4, 2)))
	f.holds(at(other, 0, 2), data[:2*granule])
	f.refused("unbacking what was moved away", f.d.Unback(at(other, 4, 2)), device.ErrInvalid)
}

func testCopies(f *fixture) {
	for _, n := range []int{0, 1, 255, 4097, 64<<10 + 1, 3<<20 + 5} {
		want := noise(n)
		a, b := Alloc(f, f.d, n), Alloc(f, f.d, n+3)
		in, out := f.pinned(n + 1)[1:], f.pinned(n)
		f.ok(f.d.Touch(in, device.Write))
		copy(in, want)
		f.ok(f.s.Upload(a, in), f.s.Fill(b, 7), f.s.Copy(b.Slice(1, n), a), f.s.Download(out, b.Slice(1, n)),
			f.s.Sync(f.ctx), f.d.Touch(out, device.Read))
		if !bytes.Equal(out, want) {
			f.Errorf("%d pinned bytes changed on the way", n)
		}
		f.holds(b, append(append([]byte{7}, want...), 7, 7))

		pageable := bytes.Clone(want)
		f.ok(f.s.Fill(a, 0), f.s.Upload(a, pageable))
		clear(pageable)
		f.holds(a, want)

		f.ok(f.s.Fill(a, 0), f.s.Copy(a, device.Mapped(in)))
		f.holds(a, want)
	}
}

func testBadCopies(f *fixture) {
	data := noise(100)
	b := Put(f, f.d, f.s, data)
	f.refused("unequal copy", f.s.Copy(b.Slice(0, 10), b.Slice(50, 11)), device.ErrInvalid)
	f.refused("overlapping copy", f.s.Copy(b.Slice(0, 10), b.Slice(9, 10)), device.ErrInvalid)
	f.refused("unequal upload", f.s.Upload(b, make([]byte, 99)), device.ErrInvalid)
	f.refused("unequal download", f.s.Download(make([]byte, 101), b), device.ErrInvalid)
	f.holds(b, data)
}

func testShare(f *fixture) {
	peer := f.open()
	theirs := Stream(f, peer)
	reserved := f.reserve(4)
	f.ok(f.d.Back(reserved.Slice(0, 3*granule)))
	f.refused("export of unbacked memory", second(f.d.Export(reserved)), device.ErrInvalid)
	f.refused("export of pinned memory", second(f.d.Export(device.Mapped(f.pinned(8)))), device.ErrInvalid)
	f.refused("import of junk", second(peer.Import(device.Handle("junk"))), device.ErrInvalid)

	export := func(b device.Buffer) device.Handle {
		h, err := f.d.Export(b)
		f.ok(err)
		return h
	}
	part := reserved.Slice(granule+100, granule)
	for _, b := range []device.Buffer{Alloc(f, f.d, 5000).Slice(100, 4000), part} {
		if !bytes.Equal(export(b), export(b)) {
			f.Errorf("%v has two handles", b)
		}
		data := noise(b.Len)
		f.ok(f.s.Upload(b, data), f.s.Sync(f.ctx))
		view, err := peer.Import(export(b))
		if f.ok(err); !bytes.Equal(Get[byte](f, theirs, view), data) {
			f.Errorf("the importer of %v reads other bytes", b)
		}
		f.ok(theirs.Fill(view, 0), theirs.Sync(f.ctx), peer.Unimport(view))
		f.holds(b, make([]byte, b.Len))
		f.refused("second Unimport", peer.Unimport(view), device.ErrInvalid)
	}

	old, last := export(part), reserved.Slice(2*granule, granule)
	if f.ok(f.d.Unback(last), f.d.Back(last)); bytes.Equal(old, export(part)) {
		f.Error("new memory at an old address has the old handle")
	}
	f.refused("import of released memory", second(peer.Import(old)), device.ErrInvalid)
}

func testShareEvent(f *fixture) {
	f.refused("export of a plain event", second(f.d.ExportEvent(Event(f, f.d, device.Plain))), device.ErrInvalid)
	peer, b, ready := f.open(), Alloc(f, f.d, 8<<20), Event(f, f.d, device.Shared)
	memory, err1 := f.d.Export(b)
	handle, err2 := f.d.ExportEvent(ready)
	f.ok(err1, err2)
	view, err1 := peer.Import(memory)
	imported, err2 := peer.ImportEvent(handle)
	f.ok(err1, err2)
	theirs := Stream(f, peer)
	for value := range byte(3) {
		f.ok(f.s.Fill(b, value), f.s.Record(ready), theirs.Wait(imported))
		if got := Get[byte](f, theirs, view.Slice(b.Len-1, 1))[0]; got != value {
			f.Errorf("read %d after the wait, want %d", got, value)
		}
	}
	f.ok(imported.Sync(f.ctx), imported.Close(), peer.Unimport(view), ready.Close())
}
