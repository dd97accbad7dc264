// The kernels of a diagonal. Each has a Go twin in kernels_channel.go.

#include "go_asm.h"
#include "textflag.h"

// func maskCasesAVX2(t *transposed, d *diagonal) int
TEXT ·maskCasesAVX2(SB), NOSPLIT, $0-24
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
	MOVQ     transposed_present(R14), R11
	XORL     R12, R12
	XORL     R13, R13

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
	MOVL    R12, (R11)(R13*4)
	XORL    AX, AX
	VPTEST  Y0, Y0
	SETNE   AX
	ADDQ    AX, R13
	ADDQ    $32, DI
	ADDQ    $diagonalCase__size, R8
	INCQ    R12
	CMPQ    R12, R10
	JCS     case
	MOVQ    R13, ret+16(FP)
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

DATA one<>+0(SB)/8, $1.0
GLOBL one<>(SB), RODATA|NOPTR, $8

// SCALE4 multiplies four coefficients by the factor or by 1, and moves on to the four before them.
#define SCALE4(at) \
	VBLENDVPD Y8, Y9, Y10, Y0 \
	VPSLLQ    $4, Y8, Y8      \
	VMULPD    at(DI), Y0, Y0  \
	VMOVUPD   Y0, at(DI)

// func scaleMaskedAVX2(coeffs *[blockRows]float64, mask *bitColumn, factor float64)
TEXT ·scaleMaskedAVX2(SB), NOSPLIT, $0-24
	MOVQ         coeffs+0(FP), DI
	MOVQ         mask+8(FP), SI
	VBROADCASTSD factor+16(FP), Y9
	VBROADCASTSD one<>(SB), Y10
	XORL         CX, CX

	PCALIGN $32

loop:
	VPBROADCASTD (SI)(CX*4), Y8
	VPSLLVQ      topRows<>(SB), Y8, Y8
	SCALE4(224)
	SCALE4(192)
	SCALE4(160)
	SCALE4(128)
	SCALE4(96)
	SCALE4(64)
	SCALE4(32)
	SCALE4(0)
	ADDQ         $256, DI
	INCL         CX
	CMPL         CX, $(const_blockRows/32)
	JCS          loop
	VZEROUPPER
	RET

// SCALE16 multiplies those of 16 coefficients that have a bit in the mask's k-th pair of bytes.
#define SCALE16(k) \
	KMOVW    (2*k)(SI), K1       \
	KSHIFTRW $8, K1, K2          \
	VMOVUPD  (128*k)(DI), Z0     \
	VMOVUPD  (128*k+64)(DI), Z1  \
	VMULPD   Z9, Z0, K1, Z0      \
	VMULPD   Z9, Z1, K2, Z1      \
	VMOVUPD  Z0, (128*k)(DI)     \
	VMOVUPD  Z1, (128*k+64)(DI)

// func scaleMaskedAVX512(coeffs *[blockRows]float64, mask *bitColumn, factor float64)
TEXT ·scaleMaskedAVX512(SB), NOSPLIT, $0-24
	MOVQ         coeffs+0(FP), DI
	MOVQ         mask+8(FP), SI
	VBROADCASTSD factor+16(FP), Z9
	MOVL         $const_blockWords, CX

loop:
	SCALE16(0)
	SCALE16(1)
	SCALE16(2)
	SCALE16(3)
	ADDQ $512, DI
	ADDQ $8, SI
	DECL CX
	JNE  loop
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
