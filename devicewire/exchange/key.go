package exchange

import (
	"hash/crc32"
	"reflect"
	"unsafe"

	"github.com/rankwire/rankwire/devicewire/internal/digest"
)

// A Key is what rows are shuffled by. To use several fields, encode them as bytes.
type Key interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~string | ~[]byte
}

// Owner returns the rank, among some number, to which [Shuffle] sends a key. It is
// the same in every process, so two shuffles of one key type bring equal keys together.
func Owner[K Key](key K, ranks int) int {
	var owner [1]int32
	findOwners(owner[:], []K{key}, ranks)
	return int(owner[0])
}

func findOwners[K Key](owners []int32, keys []K, ranks int) {
	switch t := reflect.TypeFor[K](); {
	case isBytes(t):
		castagnoli := crc32.MakeTable(crc32.Castagnoli)
		for i := range keys {
			owners[i] = ownerOf(uint64(crc32.Checksum(bytesOf(&keys[i]), castagnoli)), ranks)
		}
	case t.Size() == 1:
		findOwnersOfIntegers(owners, cast[uint8](keys), ranks)
	case t.Size() == 2:
		findOwnersOfIntegers(owners, cast[uint16](keys), ranks)
	case t.Size() == 4:
		findOwnersOfIntegers(owners, cast[uint32](keys), ranks)
	default:
		findOwnersOfIntegers(owners, cast[uint64](keys), ranks)
	}
}

func findOwnersOfIntegers[U uint8 | uint16 | uint32 | uint64](owners []int32, keys []U, ranks int) {
	for i, key := range keys {
		owners[i] = ownerOf(uint64(key), ranks)
	}
}

func ownerOf(key uint64, ranks int) int32 {
	return int32(digest.Mix(0, key) >> 32 * uint64(ranks) >> 32)
}

// cast views a slice as one of another type with the same memory layout.
func cast[To, From any](s []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), len(s))
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.String || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

// bytesOf returns the bytes, read-only, of a value whose type isBytes. A slice starts
// with a pointer and a length, as a string does.
func bytesOf[T any](v *T) []byte {
	text := *(*string)(unsafe.Pointer(v))
	return unsafe.Slice(unsafe.StringData(text), len(text))
}
