package layout

import "unsafe"

// The loops here check no bounds: Over has checked those of the whole layout. Runs of the
// common element sizes are moved without a call.

// copyRuns copies count runs of some length, with a stride on each side.
func copyRuns(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, length, count int) {
	switch length {
	case 1:
		copyEach[[1]byte](dst, dstStride, src, srcStride, count)
	case 2:
		copyEach[[2]byte](dst, dstStride, src, srcStride, count)
	case 4:
		copyEach[[4]byte](dst, dstStride, src, srcStride, count)
	case 8:
		copyEach[[8]byte](dst, dstStride, src, srcStride, count)
	case 12:
		copyEach[[12]byte](dst, dstStride, src, srcStride, count)
	case 16:
		copyEach[[16]byte](dst, dstStride, src, srcStride, count)
	case 24:
		copyEach[[24]byte](dst, dstStride, src, srcStride, count)
	default:
		for i := range count {
			copy(bytesAt(dst, i*dstStride, length), bytesAt(src, i*srcStride, length))
		}
	}
}

func copyEach[T any](dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, count int) {
	for i := range count {
		*(*T)(unsafe.Add(dst, i*dstStride)) = *(*T)(unsafe.Add(src, i*srcStride))
	}
}

// copyListed packs or unpacks the runs of a strip that has places.
func copyListed(packed, spread unsafe.Pointer, s Strip, places []int, unpack bool) {
	switch s.Length {
	case 4:
		copyEachListed[[4]byte](packed, spread, s, places, unpack)
	case 8:
		copyEachListed[[8]byte](packed, spread, s, places, unpack)
	case 16:
		copyEachListed[[16]byte](packed, spread, s, places, unpack)
	default:
		for i, place := range places {
			dst, src := bytesAt(packed, i*s.Length, s.Length), bytesAt(spread, s.Offset+place*s.Stride, s.Length)
			if unpack {
				dst, src = src, dst
			}
			copy(dst, src)
		}
	}
}

func copyEachListed[T any](packed, spread unsafe.Pointer, s Strip, places []int, unpack bool) {
	items := unsafe.Slice((*T)(packed), len(places))
	for i, place := range places {
		if item := (*T)(unsafe.Add(spread, s.Offset+place*s.Stride)); unpack {
			*item = items[i]
		} else {
			items[i] = *item
		}
	}
}

func bytesAt(p unsafe.Pointer, offset, n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(p, offset)), n)
}
