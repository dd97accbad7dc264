package propagate

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/program"
)

// A checkpoint is, in little-endian order:
//
//	magic, version (uint32), header, checksum
//	from version 2 on: extension, a stepResult for each of its Steps, checksum
//	for each term: its string's words (uint64), its coefficient (float64)
//	checksum
//
// A checksum is the CRC-32C (uint32) of all bytes before it. The strings are in
// the compiled program's frame, which the header's fingerprint pins down.
const (
	magic   = "rankwire pauli checkpoint\n"
	version = 2
)

type header struct {
	Program     [32]byte
	Words       int64
	MinAbsCoeff float64
	At          position
}

// An extension is what version 2 adds to the header.
type extension struct {
	Origin              int64 // the version of the run's first checkpoint
	MaxTerms, RankBytes int64 // the budgets
	Steps               int64
}

// A preamble is all that comes before the terms.
type preamble struct {
	header
	extension
	version uint32
	steps   []stepResult
}

var errDamaged = errors.New("the file is damaged or cut short")

func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

type encoder struct {
	out      io.Writer // feeds checksum too
	checksum hash.Hash32
	left     int64 // terms
	buffer   []byte
}

func newEncoder(w io.Writer, h preamble) (*encoder, error) {
	e := &encoder{checksum: newChecksum(), left: h.At.Terms}
	e.out = io.MultiWriter(w, e.checksum)
	if _, err := e.out.Write(binary.LittleEndian.AppendUint32([]byte(magic), version)); err != nil {
		return nil, err
	}
	if err := put(e, h.header); err != nil {
		return nil, err
	}
	if err := put(e, e.checksum.Sum32()); err != nil {
		return nil, err
	}
	if err := errors.Join(put(e, h.extension), put(e, h.steps)); err != nil {
		return nil, err
	}
	return e, put(e, e.checksum.Sum32())
}

func put[T any](e *encoder, fixed T) error { return binary.Write(e.out, binary.LittleEndian, fixed) }

func (e *encoder) terms(terms program.Terms) error {
	e.buffer, e.left = e.buffer[:0], e.left-int64(terms.Len())
	for i, c := range terms.Coeffs {
		for _, word := range terms.Key(i) {
			e.buffer = binary.LittleEndian.AppendUint64(e.buffer, word)
		}
		e.buffer = binary.LittleEndian.AppendUint64(e.buffer, math.Float64bits(c))
	}
	_, err := e.out.Write(e.buffer)
	return err
}

func (e *encoder) finish() error {
	if e.left != 0 {
		return fmt.Errorf("the backend's terms differ from its tallies by %d", -e.left)
	}
	return put(e, e.checksum.Sum32())
}

type decoder struct {
	in       io.Reader // feeds checksum too
	checksum hash.Hash32
	buffer   []byte
}

func newDecoder(r io.Reader) (d *decoder, h preamble, err error) {
	d = &decoder{checksum: newChecksum()}
	d.in = io.TeeReader(bufio.NewReader(r), d.checksum)
	start, err := d.read(len(magic) + 4)
	if err != nil && !errors.Is(err, errDamaged) {
		return nil, h, err
	}
	if err != nil || string(start[:len(magic)]) != magic {
		return nil, h, errors.New("the file is not a checkpoint")
	}
	h.version, h.Origin = binary.LittleEndian.Uint32(start[len(magic):]), 1
	if h.version < 1 || h.version > version {
		return nil, h, fmt.Errorf("the file has format version %d, and this program reads versions 1 to %d", h.version, version)
	}
	if err := get(d, &h.header); err != nil {
		return nil, h, err
	}
	if err := d.verify(); err != nil || h.version == 1 {
		return d, h, err
	}
	if err := get(d, &h.extension); err != nil {
		return nil, h, err
	}
	for range h.Steps {
		var step stepResult
		if err := get(d, &step); err != nil {
			return nil, h, err
		}
		h.steps = append(h.steps, step)
	}
	return d, h, d.verify()
}

func get[T any](d *decoder, fixed *T) error {
	data, err := d.read(binary.Size(fixed))
	if err == nil {
		_, err = binary.Decode(data, binary.LittleEndian, fixed)
	}
	return err
}

// read returns the next n bytes, until the next call.
func (d *decoder) read(n int) ([]byte, error) {
	d.buffer = slices.Grow(d.buffer[:0], n)[:n]
	_, err := io.ReadFull(d.in, d.buffer)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errDamaged
	}
	return d.buffer, err
}

func (d *decoder) verify() error {
	want := d.checksum.Sum32()
	got, err := d.read(4)
	if err == nil && binary.LittleEndian.Uint32(got) != want {
		return errDamaged
	}
	return err
}

// terms fills piece.
func (d *decoder) terms(piece program.Terms) error {
	data, err := d.read(8 * (len(piece.Keys) + len(piece.Coeffs)))
	if err != nil {
		return err
	}
	for i := range piece.Coeffs {
		for w := range piece.Key(i) {
			piece.Key(i)[w], data = binary.LittleEndian.Uint64(data), data[8:]
		}
		piece.Coeffs[i], data = math.Float64frombits(binary.LittleEndian.Uint64(data)), data[8:]
	}
	return nil
}

func (d *decoder) finish() error {
	if err := d.verify(); err != nil {
		return err
	}
	if _, err := d.read(1); err == nil {
		return errDamaged
	}
	return nil
}
