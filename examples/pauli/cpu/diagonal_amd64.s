// The kernels of a diagonal. Each has a Go twin in kernels_channel.go.

#include "go_asm.h"
#include "textflag.h"

// func maskCasesAVX2(t *transposed, d *diagonal)
TEXT ·maskCasesAVX2(SB), NOSPLIT, $0-16
	MOVQ t+0(FP), R14
	MOVQ d+8(FP), R15
	MOVQ transposed_columns(R14), SI
	MOVQ transposed_results(R14), DI
	MOVQ diagonal_bits(R15), R8
	MOVQ diagonal_ends(R15), R9
	MOVQ (diagonal_ends+8)(R15), R10
	XORL CX, CX

probe:
	VPXOR Y0, Y0, Y0
	MOVL  (R9), DX
	CMPL  CX, DX
	JCC   probed

column:
	MOVL  (R8)(CX*4), AX
	SHLL  $5, AX
	VPXOR (SI)(AX*1), Y0, Y0
	INCL  CX
	CMPL  CX, DX
	JCS   column

probed:
	VMOVDQU Y0, (DI)
	ADDQ    $32, DI
	ADDQ    $4, R9
	DECQ    R10
	JNE     probe

	MOVQ     transposed_masks(R14), DI
	MOVQ     diagonal_cases(R15), R8
	MOVQ     (diagonal_cases+8)(R15), R10
	VPCMPEQD Y2, Y2, Y2

case:
	MOVL diagonalCase_firstProbe(R8), SI
	SHLQ $5, SI
	ADDQ transposed_results(R14), SI
	MOVL diagonalCase_probes(R8), CX
	MOVL diagonalCase_pattern(R8), DX
	TESTL DX, DX
	JNE  pattern
	VPXOR Y0, Y0, Y0

any:
	VPOR (SI), Y0, Y0
	ADDQ $32, SI
	DECL CX
	JNE  any

masked:
	VMOVDQU Y0, (DI)
	ADDQ    $32, DI
	ADDQ    $diagonalCase__size, R8
	DECQ    R10
	JNE     case
	VZEROUPPER
	RET

pattern:
	VMOVDQA Y2, Y0

all:
	SHRL         $1, DX
	SBBL         AX, AX
	VMOVD        AX, X1
	VPBROADCASTD X1, Y1
	VPXOR        (SI), Y1, Y1
	VPANDN       Y0, Y1, Y0
	ADDQ         $32, SI
	DECL         CX
	JNE          all
	JMP          masked

// topRows moves bits 28 to 31 of a word to the signs of four elements.
DATA topRows<>+0(SB)/8, $35
DATA topRows<>+8(SB)/8, $34
DATA topRows<>+16(SB)/8, $33
DATA topRows<>+24(SB)/8, $32
GLOBL topRows<>(SB), RODATA|NOPTR, $32

// SCALE4 multiplies four coefficients by the factor or by 1, and moves on to the four before them.
#define SCALE4(coeffs) \
	VBLENDVPD Y8, Y9, Y10, Y12  \
	VPSLLQ    $4, Y8, Y8        \
	VMULPD    Y12, coeffs, coeffs

// func scaleMaskedAVX2(coeffs *[64]float64, masks []uint64, factors []float64, scratch []uint64)
TEXT ·scaleMaskedAVX2(SB), NOSPLIT, $0-80
	MOVQ         coeffs+0(FP), DI
	MOVQ         masks_base+8(FP), R8
	MOVQ         factors_base+32(FP), R9
	MOVQ         factors_len+40(FP), R10
	MOVQ         scratch_base+56(FP), R11
	MOVQ         $0x3ff0000000000000, AX
	VMOVQ        AX, X10
	VPBROADCASTQ X10, Y10
	VMOVDQU      topRows<>(SB), Y11
	MOVL         $2, DX

	// Thirty-two rows have few qubits between them, so most factors can be left out.
half:
	MOVQ R8, SI
	XORL CX, CX
	XORL R12, R12

	PCALIGN $32

choose:
	MOVL (SI), AX
	MOVL AX, (R11)(R12*8)
	MOVL CX, 4(R11)(R12*8)
	CMPL AX, $1
	SBBQ $-1, R12
	ADDQ $(8*const_blockWords), SI
	INCL CX
	CMPQ CX, R10
	JCS  choose

	// Their coefficients stay in registers while the others pass.
	VMOVUPD 0(DI), Y0
	VMOVUPD 32(DI), Y1
	VMOVUPD 64(DI), Y2
	VMOVUPD 96(DI), Y3
	VMOVUPD 128(DI), Y4
	VMOVUPD 160(DI), Y5
	VMOVUPD 192(DI), Y6
	VMOVUPD 224(DI), Y7
	XORL    CX, CX
	JMP     test

	PCALIGN $32

factor:
	VPBROADCASTD (R11)(CX*8), Y8
	MOVL         4(R11)(CX*8), AX
	VPSLLVQ      Y11, Y8, Y8
	VBROADCASTSD (R9)(AX*8), Y9
	SCALE4(Y7)
	SCALE4(Y6)
	SCALE4(Y5)
	SCALE4(Y4)
	SCALE4(Y3)
	SCALE4(Y2)
	SCALE4(Y1)
	SCALE4(Y0)
	INCQ         CX

test:
	CMPQ CX, R12
	JCS  factor

	VMOVUPD Y0, 0(DI)
	VMOVUPD Y1, 32(DI)
	VMOVUPD Y2, 64(DI)
	VMOVUPD Y3, 96(DI)
	VMOVUPD Y4, 128(DI)
	VMOVUPD Y5, 160(DI)
	VMOVUPD Y6, 192(DI)
	VMOVUPD Y7, 224(DI)
	ADDQ    $256, DI
	ADDQ    $4, R8
	DECL    DX
	JNE     half
	VZEROUPPER
	RET

// func transposeAVX2(m *[64]bitColumn)
TEXT ·transposeAVX2(SB), NOSPLIT, $0-8
	MOVQ m+0(FP), SI
	MOVL $32, CX                  // the size of the squares that change places
	MOVL $0xffffffff, R8

level:
	VMOVQ        CX, X4
	VMOVQ        R8, X5
	VPBROADCASTQ X5, Y5
	MOVQ         CX, R9
	SHLQ         $5, R9
	LEAQ         (SI)(R9*1), DI
	XORL         AX, AX

swap:
	VMOVDQU (SI)(AX*1), Y0
	VMOVDQU (DI)(AX*1), Y1
	VPSRLQ  X4, Y0, Y2
	VPXOR   Y1, Y2, Y2
	VPAND   Y5, Y2, Y2
	VPXOR   Y2, Y1, Y1
	VPSLLQ  X4, Y2, Y2
	VPXOR   Y2, Y0, Y0
	VMOVDQU Y0, (SI)(AX*1)
	VMOVDQU Y1, (DI)(AX*1)
	LEAQ    32(AX)(R9*1), AX
	ANDNQ   AX, R9, AX
	CMPQ    AX, $2048
	JCS     swap

	SHRL  $1, CX
	SHLXQ CX, R8, AX
	XORQ  AX, R8
	TESTL CX, CX
	JNE   level
	VZEROUPPER
	RET
