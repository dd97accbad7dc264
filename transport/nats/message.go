package nats

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"

	"github.com/rankwire/rankwire/transport/internal/stream"
)

// A message is a nonce, and then an envelope and data sealed with AES-GCM under
// a key for its direction between its two ranks. The nonce is the sender's rank
// and a count of its messages on the link.
const (
	nonceSize    = 12
	envelopeSize = 36
	overhead     = nonceSize + envelopeSize + 16

	// maxData keeps a message within the client's 32 KiB buffers and Go's small
	// allocations. Larger messages measured slower.
	maxData = 31<<10 - overhead
)

// envelope is the state that every message carries.
type envelope struct {
	position uint64 // of the data, or where the next will start
	received uint64 // the sender has all of the other direction before this
	consumed uint64 // and has delivered all before this
	epoch    uint32
	gap      uint32 // an epoch of the other direction that skipped bytes, or 0
	probe    bool   // answer at once
}

func newCipher(key stream.Key, from, to int) cipher.AEAD {
	secret := key.DeriveFor("nats link", from, to)
	block, err := aes.NewCipher(secret[:])
	if err != nil {
		panic(err) // the key's size is fixed
	}
	aead, err := cipher.NewGCM(block)
	if err != nil {
		panic(err)
	}
	return aead
}

// compose builds an unsealed message in b, which has room for the seal.
func compose(b []byte, from int, counter uint64, e envelope, data []byte) []byte {
	var flags uint32
	if e.probe {
		flags = 1
	}
	b = binary.LittleEndian.AppendUint32(b[:0], uint32(from))
	for _, v := range []uint64{counter, e.position, e.received, e.consumed} {
		b = binary.LittleEndian.AppendUint64(b, v)
	}
	for _, v := range []uint32{e.epoch, e.gap, flags} {
		b = binary.LittleEndian.AppendUint32(b, v)
	}
	return append(b, data...)
}

// seal encrypts a composed message in place.
func seal(aead cipher.AEAD, message []byte) []byte {
	return aead.Seal(message[:nonceSize], message[:nonceSize], message[nonceSize:], nil)
}

// sender returns the rank that a message claims to come from.
func sender(message []byte) (rank int, ok bool) {
	if len(message) < overhead {
		return 0, false
	}
	return int(binary.LittleEndian.Uint32(message)), true
}

// unseal decrypts in place a message that has a sender, unless it is forged.
func unseal(aead cipher.AEAD, message []byte) (e envelope, data []byte, ok bool) {
	b, err := aead.Open(message[nonceSize:nonceSize], message[:nonceSize], message[nonceSize:], nil)
	if err != nil {
		return e, nil, false
	}
	return envelope{
		position: binary.LittleEndian.Uint64(b),
		received: binary.LittleEndian.Uint64(b[8:]),
		consumed: binary.LittleEndian.Uint64(b[16:]),
		epoch:    binary.LittleEndian.Uint32(b[24:]),
		gap:      binary.LittleEndian.Uint32(b[28:]),
		probe:    b[32] != 0,
	}, b[envelopeSize:], true
}
