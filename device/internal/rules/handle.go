package rules

import (
	"crypto/rand"
	"encoding/binary"
	"sync"

	"github.com/rankwire/rankwire/device"
)

// Process returns a value that tells this process from all others.
var Process = sync.OnceValue(func() (id [16]byte) {
	rand.Read(id[:])
	return id
})

// Encode makes a handle of a struct of fixed size.
func Encode[T any](fields T) (device.Handle, error) {
	return binary.Append(nil, binary.LittleEndian, fields)
}

// Decode is the inverse of Encode.
func Decode[T any](h device.Handle) (T, error) {
	var fields T
	if n, err := binary.Decode(h, binary.LittleEndian, &fields); err != nil || n != len(h) {
		return fields, Invalid("these %d bytes are not a handle for this call and kind of device", len(h))
	}
	return fields, nil
}
