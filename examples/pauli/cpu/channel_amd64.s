// The kernels of noise and of the weight limit. Each has a Go twin in kernels.go.

#include "go_asm.h"
#include "textflag.h"
#include "product_amd64.h"

// func turnAVX2(s *shard, st *step)
TEXT ·turnAVX2(SB), NOSPLIT, $0-16
	MOVQ   s+0(FP), R15
	MOVQ   st+8(FP), AX
	MOVL   step_flips(AX), R9
	AXIS(AX)
	MOVQ   shard_rows(R15), SI
	MOVQ   shard_hits(R15), DI
	MOVQ   (shard_hits+8)(R15), R13
	MOVQ   shard_labels(R15), R8
	MOVQ   shard_stride(R15), R14
	SHLQ   $3, R14
	XORL   CX, CX
	JMP    test

	PCALIGN $32

loop:
	MOVL   (DI)(CX*4), AX
	XORL   R9, (R8)(AX*4)
	IMULQ  R14, AX
	ADDQ   SI, AX
	VMULSD (AX), X5, X0
	PRODUCT(AX, AX)
	INCQ   CX

test:
	CMPQ CX, R13
	JCS  loop
	VZEROUPPER
	RET

// func heavyAVX2(s *shard, rows []uint32) int
TEXT ·heavyAVX2(SB), NOSPLIT, $0-40
	MOVQ s+0(FP), R15
	MOVQ rows_base+8(FP), DI
	MOVQ rows_len+16(FP), R13
	LEAQ (DI)(R13*4), R13
	MOVQ shard_rows(R15), SI
	MOVQ shard_dropped(R15), R12
	MOVQ shard_maxWeight(R15), R11
	MOVQ shard_stride(R15), R14
	LEAQ -8(R14*4), R10           // the bytes in half of a string
	SHLQ $3, R14
	XORL R9, R9
	JMP  test

	PCALIGN $32

loop:
	MOVL  (DI), AX
	MOVL  AX, (R12)(R9*4)
	IMULQ R14, AX
	LEAQ  16(SI)(AX*1), AX
	LEAQ  (AX)(R10*1), CX
	XORL  BX, BX

words:
	MOVQ    (AX), DX
	ORQ     (AX)(R10*1), DX
	POPCNTQ DX, DX
	ADDQ    DX, BX
	ADDQ    $8, AX
	CMPQ    AX, CX
	JCS     words
	CMPQ    R11, BX
	ADCQ    $0, R9
	ADDQ    $4, DI

test:
	CMPQ DI, R13
	JCS  loop
	MOVQ R9, ret+32(FP)
	RET

// func scaleAVX2(s *shard, st *step, factors []float64) int
TEXT ·scaleAVX2(SB), NOSPLIT, $0-48
	MOVQ s+0(FP), R15
	MOVQ st+8(FP), AX
	MOVL step_slots(AX), R10
	MOVQ step_slot(AX), CX
	MOVQ factors_base+16(FP), R11
	MOVQ shard_rows(R15), SI
	MOVQ shard_hits(R15), DI
	MOVQ (shard_hits+8)(R15), R13
	LEAQ (DI)(R13*4), R13
	MOVQ shard_labels(R15), R8
	MOVQ shard_dropped(R15), R12
	MOVQ shard_stride(R15), R14
	MOVQ shard_threshold(R15), R15
	LEAQ 1(R15)(R15*1), R15       // magnitudes compare as integers, without the sign bit
	XORL R9, R9
	JMP  test

	PCALIGN $32

loop:
	MOVL   (DI), AX
	MOVL   AX, (R12)(R9*4)
	MOVL   (R8)(AX*4), BX
	ANDL   R10, BX
	SHRXL  CX, BX, BX
	IMULQ  R14, AX
	VMOVSD (SI)(AX*8), X0
	VMULSD (R11)(BX*8), X0, X0
	VMOVSD X0, (SI)(AX*8)
	VMOVQ  X0, DX
	ADDQ   DX, DX
	CMPQ   DX, R15
	ADCQ   $0, R9
	ADDQ   $4, DI

test:
	CMPQ DI, R13
	JCS  loop
	MOVQ R9, ret+40(FP)
	RET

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

// func scaleMaskedAVX2(coeffs *[64]float64, masks []uint64, factors []float64)
TEXT ·scaleMaskedAVX2(SB), NOSPLIT, $0-56
	MOVQ         coeffs+0(FP), DI
	MOVQ         masks_base+8(FP), R8
	MOVQ         factors_base+32(FP), R9
	MOVQ         factors_len+40(FP), R10
	MOVQ         $0x3ff0000000000000, AX
	VMOVQ        AX, X10
	VPBROADCASTQ X10, Y10
	VMOVDQU      topRows<>(SB), Y11
	MOVL         $2, DX

	// Thirty-two coefficients stay in registers while all the factors pass.
half:
	VMOVUPD 0(DI), Y0
	VMOVUPD 32(DI), Y1
	VMOVUPD 64(DI), Y2
	VMOVUPD 96(DI), Y3
	VMOVUPD 128(DI), Y4
	VMOVUPD 160(DI), Y5
	VMOVUPD 192(DI), Y6
	VMOVUPD 224(DI), Y7
	MOVQ    R8, SI
	XORL    CX, CX

	PCALIGN $32

factor:
	VPBROADCASTD (SI), Y8
	VPSLLVQ      Y11, Y8, Y8
	VBROADCASTSD (R9)(CX*8), Y9
	SCALE4(Y7)
	SCALE4(Y6)
	SCALE4(Y5)
	SCALE4(Y4)
	SCALE4(Y3)
	SCALE4(Y2)
	SCALE4(Y1)
	SCALE4(Y0)
	ADDQ         $(8*const_blockWords), SI
	INCQ         CX
	CMPQ         CX, R10
	JCS          factor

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
