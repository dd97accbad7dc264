package cuda

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/regions"
	"github.com/rankwire/rankwire/device/internal/rules"
)

// A loan names exported memory. A borrower sends it to the lender's socket and
// gets one packet back per chunk: a zero byte and the chunk's size, with its
// descriptor, or the text of an error. It acknowledges each, so that descriptors
// in flight never count against a limit.
type loan struct {
	Lender, Secret     [16]byte
	Ptr, Len, Identity uint64
}

func (l loan) buffer() device.Buffer { return device.Buffer{Ptr: device.Ptr(l.Ptr), Len: int(l.Len)} }

// packetTimeout bounds each step of a loan, whose other end may have stopped.
const packetTimeout = 30 * time.Second

// socketFor returns an abstract address, which leaves no file behind. Anyone on
// the host can connect to it, hence the secret.
func socketFor(name [16]byte) *net.UnixAddr {
	return &net.UnixAddr{Net: "unixpacket", Name: fmt.Sprintf("@rankwire-cuda-%x", name)}
}

type lender struct {
	name, secret [16]byte
	listener     *net.UnixListener // nil until chunks are exported
	stop         func()
	serving      sync.WaitGroup
}

// lend returns the device's lender. The caller holds d.mu.
func (d *Device) lend(listen bool) (*lender, error) {
	if d.lender == nil {
		d.lender = new(lender)
		rand.Read(d.lender.name[:])
		rand.Read(d.lender.secret[:])
		exporters.Store(d.lender.name, d)
	}
	l := d.lender
	if !listen || l.listener != nil {
		return l, nil
	}
	if d.properties.handleTypes == 0 {
		return nil, fmt.Errorf("%w: %s cannot export reserved memory", device.ErrUnsupported, d.info.Name)
	}
	listener, err := net.ListenUnix("unixpacket", socketFor(l.name))
	if err != nil {
		return nil, fmt.Errorf("export reserved memory: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	l.listener, l.stop = listener, cancel
	l.serving.Go(func() { d.accept(ctx, l) })
	return l, nil
}

func (d *Device) accept(ctx context.Context, l *lender) {
	for ctx.Err() == nil {
		conn, err := l.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors for now
			continue
		}
		l.serving.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			if err := d.serve(conn, l); err != nil {
				_, _ = conn.Write([]byte(err.Error())) // the borrower may be gone
			}
		})
	}
}

func (d *Device) stopLending() (err error) {
	d.mu.Lock()
	l := d.lender
	d.mu.Unlock()
	if l == nil {
		return nil
	}
	exporters.Delete(l.name)
	if l.listener != nil {
		l.stop()
		err = l.listener.Close()
		l.serving.Wait()
	}
	return err
}

func (d *Device) serve(conn *net.UnixConn, l *lender) error {
	var request loan
	if err := errors.Join(conn.SetDeadline(time.Now().Add(packetTimeout)), binary.Read(conn, binary.LittleEndian, &request)); err != nil {
		return err
	}
	if subtle.ConstantTimeCompare(request.Secret[:], l.secret[:]) != 1 {
		return errors.New("wrong secret")
	}
	for rest := request.buffer(); rest.Len > 0; {
		fd, chunk, err := d.exportChunk(request, rest)
		if err != nil {
			return err
		}
		sent := min(int(chunk.End()-rest.Ptr), rest.Len)
		rest = rest.Slice(sent, rest.Len-sent)
		_, _, err = conn.WriteMsgUnix(binary.LittleEndian.AppendUint64([]byte{0}, uint64(chunk.Len)), unix.UnixRights(fd), nil)
		if err := errors.Join(err, unix.Close(fd), conn.SetDeadline(time.Now().Add(packetTimeout))); err != nil {
			return err
		}
		if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
			return err
		}
	}
	return nil
}

// exportChunk returns a descriptor for the first chunk of rest, which is a part
// of the loan.
func (d *Device) exportChunk(l loan, rest device.Buffer) (int, device.Buffer, error) {
	d.mapping.Lock()
	defer d.mapping.Unlock()
	r, err := d.lent(l)
	if err != nil || r.Origin != regions.Reserve {
		return 0, device.Buffer{}, rules.ErrStale
	}
	chunk := r.Chunks(rest)[0]
	var fd int32
	err = d.call(cuMemExportToShareableHandle, uintptr(unsafe.Pointer(&fd)), chunk.Handle, handleTypeFile, 0)
	return int(fd), chunk.Buffer, err
}

// borrow maps another process's chunks. It returns their address, and the
// function that unmaps them.
func (d *Device) borrow(h memoryHandle) (device.Ptr, func() error, error) {
	conn, err := net.DialUnix("unixpacket", nil, socketFor(h.Loan.Lender))
	if err != nil {
		return 0, nil, fmt.Errorf("%w: the exporter is gone or in another network namespace: %w", device.ErrUnsupported, err)
	}
	defer conn.Close()
	if err := binary.Write(conn, binary.LittleEndian, h.Loan); err != nil {
		return 0, nil, fmt.Errorf("ask the exporter for its memory: %w", err)
	}
	whole, err := d.reserve(int(h.Mapped))
	if err != nil {
		return 0, nil, err
	}
	chunks, err := d.mapNew(whole, func() (uintptr, int, error) { return d.importChunk(conn) })
	if err != nil {
		return 0, nil, errors.Join(fmt.Errorf("import reserved memory: %w", err), d.unreserve(whole, nil))
	}
	return whole.Ptr, func() error { return d.unreserve(whole, chunks) }, nil
}

func (d *Device) importChunk(conn *net.UnixConn) (handle uintptr, size int, err error) {
	if err := conn.SetDeadline(time.Now().Add(packetTimeout)); err != nil {
		return 0, 0, err
	}
	text, control := make([]byte, 256), make([]byte, unix.CmsgSpace(4))
	n, controlLen, _, _, err := conn.ReadMsgUnix(text, control)
	if err != nil {
		return 0, 0, err
	}
	if text[0] != 0 {
		return 0, 0, rules.Invalid("the exporter refused: %s", text[:n])
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLen])
	if err != nil || len(messages) != 1 {
		return 0, 0, errors.Join(errors.New("no descriptor arrived; this process may be at its limit of open files"), err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, 0, err
	}
	defer unix.Close(fds[0])
	if _, err := conn.Write([]byte{0}); err != nil {
		return 0, 0, err
	}
	err = d.call(cuMemImportFromShareableHandle, uintptr(unsafe.Pointer(&handle)), uintptr(fds[0]), handleTypeFile)
	return handle, int(binary.LittleEndian.Uint64(text[1:])), err
}
