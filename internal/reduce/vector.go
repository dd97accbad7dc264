//go:build !purego && (amd64 || arm64)

package reduce

// blockSize is the unit of a vector loop, in bytes.
const blockSize = 32

// loop is a kernel in assembly for n bytes, a multiple of blockSize.
type loop func(dst, a, b *byte, n int)

// accelerate puts vector loops in front of the generic kernels, which then only
// finish what is less than a block.
func accelerate(kernels table) table {
	if !hasVectors() {
		return kernels
	}
	type row = [opCount]loop
	integers := func(sum, prod, least, greatest, both, either, differ loop) row {
		return row{
			Sum: sum, Prod: prod, Min: least, Max: greatest, And: and8, Or: or8, Xor: xor8,
			LogicalAnd: both, LogicalOr: either, LogicalXor: differ,
		}
	}
	for t, loops := range [typeCount]row{
		Bool:         integers(nil, nil, nil, nil, both8, either8, differ8),
		Int8:         integers(sum8, prod8, minI8, maxI8, both8, either8, differ8),
		Int16:        integers(sum16, prod16, minI16, maxI16, both16, either16, differ16),
		Int32:        integers(sum32, prod32, minI32, maxI32, both32, either32, differ32),
		Int64:        integers(sum64, nil, minI64, maxI64, both64, either64, differ64),
		Uint8:        integers(sum8, prod8, minU8, maxU8, both8, either8, differ8),
		Uint16:       integers(sum16, prod16, minU16, maxU16, both16, either16, differ16),
		Uint32:       integers(sum32, prod32, minU32, maxU32, both32, either32, differ32),
		Uint64:       integers(sum64, nil, minU64, maxU64, both64, either64, differ64),
		Float16Type:  {Sum: sumF16, Prod: prodF16, Min: minF16, Max: maxF16},
		BFloat16Type: {Sum: sumB16, Prod: prodB16, Min: minB16, Max: maxB16},
		Float32:      {Sum: sumF32, Prod: prodF32, Min: minF32, Max: maxF32},
		Float64:      {Sum: sumF64, Prod: prodF64, Min: minF64, Max: maxF64},
		Complex64:    {Sum: sumF32},
		Complex128:   {Sum: sumF64},
	} {
		for op, blocks := range loops {
			if blocks != nil {
				kernels[t][op] = vectorKernel(blocks, kernels[t][op])
			}
		}
	}
	return kernels
}

func vectorKernel(blocks loop, generic Kernel) Kernel {
	return func(dst, a, b []byte) {
		if n := len(dst) &^ (blockSize - 1); n > 0 {
			_, _ = a[n-1], b[n-1]
			blocks(&dst[0], &a[0], &b[0], n)
			if n == len(dst) {
				return
			}
			dst, a, b = dst[n:], a[n:], b[n:]
		}
		generic(dst, a, b)
	}
}

func and8(dst, a, b *byte, n int)
func or8(dst, a, b *byte, n int)
func xor8(dst, a, b *byte, n int)
func sum8(dst, a, b *byte, n int)
func sum16(dst, a, b *byte, n int)
func sum32(dst, a, b *byte, n int)
func sum64(dst, a, b *byte, n int)
func prod8(dst, a, b *byte, n int)
func prod16(dst, a, b *byte, n int)
func prod32(dst, a, b *byte, n int)
func minI8(dst, a, b *byte, n int)
func minI16(dst, a, b *byte, n int)
func minI32(dst, a, b *byte, n int)
func minI64(dst, a, b *byte, n int)
func minU8(dst, a, b *byte, n int)
func minU16(dst, a, b *byte, n int)
func minU32(dst, a, b *byte, n int)
func minU64(dst, a, b *byte, n int)
func maxI8(dst, a, b *byte, n int)
func maxI16(dst, a, b *byte, n int)
func maxI32(dst, a, b *byte, n int)
func maxI64(dst, a, b *byte, n int)
func maxU8(dst, a, b *byte, n int)
func maxU16(dst, a, b *byte, n int)
func maxU32(dst, a, b *byte, n int)
func maxU64(dst, a, b *byte, n int)
func both8(dst, a, b *byte, n int)
func both16(dst, a, b *byte, n int)
func both32(dst, a, b *byte, n int)
func both64(dst, a, b *byte, n int)
func either8(dst, a, b *byte, n int)
func either16(dst, a, b *byte, n int)
func either32(dst, a, b *byte, n int)
func either64(dst, a, b *byte, n int)
func differ8(dst, a, b *byte, n int)
func differ16(dst, a, b *byte, n int)
func differ32(dst, a, b *byte, n int)
func differ64(dst, a, b *byte, n int)
func sumF32(dst, a, b *byte, n int)
func prodF32(dst, a, b *byte, n int)
func minF32(dst, a, b *byte, n int)
func maxF32(dst, a, b *byte, n int)
func sumF64(dst, a, b *byte, n int)
func prodF64(dst, a, b *byte, n int)
func minF64(dst, a, b *byte, n int)
func maxF64(dst, a, b *byte, n int)
func sumF16(dst, a, b *byte, n int)
func prodF16(dst, a, b *byte, n int)
func minF16(dst, a, b *byte, n int)
func maxF16(dst, a, b *byte, n int)
func sumB16(dst, a, b *byte, n int)
func prodB16(dst, a, b *byte, n int)
func minB16(dst, a, b *byte, n int)
func maxB16(dst, a, b *byte, n int)
