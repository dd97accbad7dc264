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
//	for each term: its string's words (uint64), its coefficient (float64)
//	checksum
//
// A checksum is the CRC-32C (uint32) of all bytes before it. The strings are in
// the compiled program's frame, which the header's fingerprint pins down.
const (
	magic   = "rankwire pauli checkpoint\n"
	version = 1
)

type header struct {
	Program     [32]byte
	Words       int64
	MinAbsCoeff float64
	At          position
}

var errDamaged = errors.New("the file is damaged or cut short")

func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

type encoder struct {
	out      io.Writer // feeds checksum too
	checksum hash.Hash32
	left     int64 // terms
	buffer   []byte
}

func newEncoder(w io.Writer, h header) (*encoder, error) {
	e := &encoder{checksum: newChecksum(), left: h.At.Terms}
	e.out = io.MultiWriter(w, e.checksum)
	if _, err := e.out.Write(binary.LittleEndian.AppendUint32([]byte(magic), version)); err != nil {
		return nil, err
	}
	if err := binary.Write(e.out, binary.LittleEndian, h); err != nil {
		return nil, err
	}
	return e, binary.Write(e.out, binary.LittleEndian, e.checksum.Sum32())
}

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
	return binary.Write(e.out, binary.LittleEndian, e.checksum.Sum32())
}

type decoder struct {
	in       io.Reader // feeds checksum too
	checksum hash.Hash32
	buffer   []byte
}

func newDecoder(r io.Reader) (d *decoder, h header, err error) {
	d = &decoder{checksum: newChecksum()}
	d.in = io.TeeReader(bufio.NewReader(r), d.checksum)
	start, err := d.read(len(magic) + 4)
	if err != nil && !errors.Is(err, errDamaged) {
		return nil, h, err
	}
	if err != nil || string(start[:len(magic)]) != magic {
		return nil, h, errors.New("the file is not a checkpoint")
	}
	if v := binary.LittleEndian.Uint32(start[len(magic):]); v != version {
		return nil, h, fmt.Errorf("the file has format version %d, and this program reads version %d", v, version)
	}
	fields, err := d.read(binary.Size(h))
	if err == nil {
		_, err = binary.Decode(fields, binary.LittleEndian, &h)
	}
	if err == nil {
		err = d.verify()
	}
	return d, h, err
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
