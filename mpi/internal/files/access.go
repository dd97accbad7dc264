package files

import (
	"cmp"

	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/fileio"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// direction is reading or writing, with the names of its calls in reports. Ranks may mix the forms of
// a collective call, so those have one name.
type direction struct {
	write                            bool
	independent, collective, ordered label
}

var (
	reading = &direction{false, mismatch.NewLabel("MPI_File_iread"), mismatch.NewLabel("MPI_File_read_all"), mismatch.NewLabel("MPI_File_read_ordered")}
	writing = &direction{true, mismatch.NewLabel("MPI_File_iwrite"), mismatch.NewLabel("MPI_File_write_all"), mismatch.NewLabel("MPI_File_write_ordered")}
)

// access is a read or a write whose arguments have been checked.
type access struct {
	*direction
	file   *File
	view   *view
	buf    core.Buffer
	bytes  int  // in the file
	offset int  // in etypes
	apart  bool // a collective call does not gather
}

func (f *File) access(d *direction, buf core.Buffer) access {
	a := access{direction: d, file: f, view: f.currentView(), buf: buf}
	if err := f.amode.permits(d.write); err != nil {
		panic(err) // as abi.Refuse does
	}
	if a.view.tile.Size() > 0 { // an empty view holds no data
		a.bytes = buf.Count * a.view.sizeOf(buf.Type)
	}
	if a.bytes%a.view.unit != 0 {
		abi.Refuse(errIO, "%d bytes are no whole number of etypes, which have %d", a.bytes, a.view.unit)
	}
	return a
}

func (a access) etypes() int { return a.bytes / a.view.unit }

// at places the access at an explicit offset.
func (a access) at(offset int) access {
	a.file.amode.wantRandomAccess()
	a.offset = checkedOffset(offset)
	return a
}

// atPointer places the access at the individual pointer, and moves that past it.
func (a access) atPointer() access {
	f := a.file
	f.amode.wantRandomAccess()
	f.mu.Lock()
	a.offset = f.pointer
	f.pointer += a.etypes()
	f.mu.Unlock()
	return a
}

// onDisk returns the access in bytes of the file's representation. After an error it is empty.
func (a access) onDisk() (fileio.Access, error) {
	d := fileio.Access{Write: a.write, Unit: 1}
	if a.bytes == 0 {
		return d, nil
	}
	where, position, err := a.view.places(a.offset, a.bytes)
	switch {
	case err != nil:
		return d, err
	case a.write && where != nil && !where.Distinct():
		return d, abi.Errorf(errIO, "the filetype's extent of %d bytes is so short that the call would write a byte twice", a.view.tile.Extent())
	case !a.view.external:
		d.Data = a.buf.Region()
	case a.write:
		d.Data = layout.Plain(encoded(a.buf))
	default:
		d.Data = layout.Plain(make([]byte, a.bytes))
	}
	d.Where, d.Base = where, int64(position)
	return d, nil
}

// deliver finishes an access that has moved some bytes of the file, and returns how many those are in memory.
func (a access) deliver(data layout.Region, moved int) int {
	if !a.view.external || moved == 0 {
		return moved
	}
	if !a.write {
		decode(a.buf, data.Memory, moved)
	}
	return a.buf.Type.NativeBytes(moved)
}

// alone makes the access without the other ranks.
func (a access) alone() (bytes int, err error) {
	d, err := a.onDisk()
	if err != nil {
		return 0, err
	}
	moved, err := a.file.disk.Do(core.Forever, d)
	return a.deliver(d.Data, moved), classified(err)
}

// together makes the access with the other ranks. When it returns, the data of all is in the file.
func (a access) together() (bytes int, err error) {
	f := a.file
	d, refusal := a.onDisk()
	if d.Where == nil {
		d.Where, d.Base = layout.Run(int(d.Base), d.Data.Len), 0
	}
	t := fileio.Transfer{Call: f.team.call(a.collective), File: f.disk, Access: d, Partial: true, Independent: a.apart}
	failure, err := t.Run(core.Forever)
	if err == nil {
		err = f.team.agree(a.collective, cmp.Or(refusal, failure))
	}
	if err != nil {
		return 0, err
	}
	return a.deliver(d.Data, t.Moved), nil
}

func receipt(bytes int) abi.Receipt {
	r := abi.Empty
	r.Bytes = bytes
	return r
}

// smallAccess is the most bytes that a local file takes in less time than a goroutine needs to start.
const smallAccess = 16 << 10

// independently ends an independent call.
func (a access) independently(form core.Form) error {
	f := a.file
	switch {
	case form.Blocking():
		bytes, err := a.alone()
		form.Status.Set(receipt(bytes))
		return err
	case a.bytes <= smallAccess && f.local && !f.disk.Atomic:
		bytes, err := a.alone()
		return form.Hand(&f.Object, ended(bytes, err))
	}
	return form.Hand(&f.Object, inBackground(&f.independents, a.independent, a.alone))
}

// collectively ends a collective call.
func (a access) collectively(form core.Form) error {
	if !form.Blocking() {
		return form.Hand(&a.file.Object, inBackground(&a.file.collectives, a.collective, a.planned().together))
	}
	bytes, err := a.inTurn()
	form.Status.Set(receipt(bytes))
	return err
}

// planned notes what the hints say at the time of the call. Gathering would cut an access into parts
// that are not atomic together.
func (a access) planned() access {
	a.apart = a.file.disk.Atomic || !a.file.gathers(a.write)
	return a
}

// inTurn is together, after the immediate collectives.
func (a access) inTurn() (bytes int, err error) {
	a.file.collectives.drain()
	return a.planned().together()
}

// atShared ends an independent call at the shared pointer.
func (a access) atShared(form core.Form) (err error) {
	if a.offset, err = a.file.shared.add(a.etypes()); err != nil {
		return err
	}
	return a.independently(form)
}

// inRankOrder is collective, and makes the ranks' accesses end to end at the shared pointer.
func (a access) inRankOrder() (bytes int, err error) {
	a.file.collectives.drain()
	if a.offset, err = a.file.shared.order(a.ordered, a.etypes()); err != nil {
		return 0, err
	}
	return a.inTurn()
}

func ended(bytes int, err error) core.Work {
	return core.Work{Finish: func(r *abi.Receipt, _ error) error {
		r.Bytes = bytes
		return err
	}}
}

func inBackground(q *queue, name label, steps func() (bytes int, err error)) core.Work {
	var bytes int
	w := q.start(name, func() (err error) {
		bytes, err = steps()
		return err
	})
	w.Finish = func(r *abi.Receipt, err error) error {
		r.Bytes = bytes
		return err
	}
	return w
}
