// The kernels of noise and of the weight limit. Each has a Go twin in kernels.go or kernels_channel.go.

#include "go_asm.h"
#include "textflag.h"
#include "list_amd64.h"
#include "product_amd64.h"

// HEAVY lists the row at DI, whose address is in BX, and moves on R12 if it is above the
// limit in R9. R10 is the size of half a string. It overwrites AX, BX, CX and DX.
#define HEAVY \
	MOVL    (DI), AX           \
	MOVL    AX, (R12)          \
	LEAQ    16(BX)(R10*1), CX  \
	MOVQ    16(BX), AX         \
	ORQ     (CX), AX           \
	POPCNTQ AX, AX             \
	ADDQ    $24, BX            \
	CMPQ    BX, CX             \
	JCC     weighed            \
word:                          \
	MOVQ    (BX), DX           \
	ORQ     (BX)(R10*1), DX    \
	POPCNTQ DX, DX             \
	ADDQ    DX, AX             \
	ADDQ    $8, BX             \
	CMPQ    BX, CX             \
	JCS     word               \
weighed:                       \
	LEAQ    4(R12), DX         \
	CMPQ    AX, R9             \
	CMOVQGT DX, R12

// func turnAVX2(s *shard, st *step, limit int) int
TEXT ·turnAVX2(SB), NOSPLIT, $16-32
	MOVQ s+0(FP), R15
	MOVQ st+8(FP), AX
	DESCENT(AX)
	MOVQ shard_hits(R15), DI
	MOVQ (shard_hits+8)(R15), AX
	LEAQ (DI)(AX*4), AX
	MOVQ AX, end-16(SP)
	MOVQ shard_dropped(R15), R12
	MOVQ limit+16(FP), R9
	LEAQ -16(R14), R10
	SHRQ $1, R10
	MOVQ shard_hashes(R15), R15
	JMP  test

	PCALIGN $32

loop:
	MOVL   (DI), BX
	IMULQ  R14, BX
	ADDQ   SI, BX
	HEAVY
	MOVL   (DI), AX
	MOVL   AX, BX
	VMULSD (R13)(AX*8), X5, X0
	DESCEND
	ADDQ   $4, DI

test:
	CMPQ DI, end-16(SP)
	JCS  loop
	MOVQ s+0(FP), R15
	SUBQ shard_dropped(R15), R12
	SHRQ $2, R12
	MOVQ R12, ret+24(FP)
	VZEROUPPER
	RET

// func heavyAVX2(s *shard, rows []uint32, limit int) int
TEXT ·heavyAVX2(SB), NOSPLIT, $0-48
	MOVQ s+0(FP), R15
	MOVQ rows_base+8(FP), DI
	MOVQ rows_len+16(FP), R13
	LEAQ (DI)(R13*4), R13
	MOVQ shard_rows(R15), SI
	MOVQ shard_dropped(R15), R12
	MOVQ limit+32(FP), R9
	MOVQ shard_stride(R15), R14
	LEAQ -8(R14*4), R10
	SHLQ $3, R14
	JMP  test

	PCALIGN $32

loop:
	MOVL  (DI), BX
	IMULQ R14, BX
	ADDQ  SI, BX
	HEAVY
	ADDQ  $4, DI

test:
	CMPQ DI, R13
	JCS  loop
	SUBQ shard_dropped(R15), R12
	SHRQ $2, R12
	MOVQ R12, ret+40(FP)
	RET

// func scaleAVX2(s *shard, rows []uint32, factor, threshold float64) (small int)
TEXT ·scaleAVX2(SB), NOSPLIT, $0-56
	MOVQ         s+0(FP), DX
	MOVQ         shard_coeffs(DX), SI
	MOVQ         shard_own(DX), R9
	MOVQ         shard_small(DX), R12
	MOVQ         rows_base+8(FP), DI
	MOVQ         rows_len+16(FP), R13
	LEAQ         ·setBits(SB), R14
	VBROADCASTSD factor+32(FP), Y8
	VBROADCASTSD threshold+40(FP), Y9
	VPCMPEQD     Y10, Y10, Y10
	VPSRLQ       $1, Y10, Y10     // all but the sign
	XORL         CX, CX
	JMP          test

	PCALIGN $32

loop:
	FETCH4
	VMOVUPD Y0, (R9)(CX*8)
	VMULPD  Y8, Y0, Y3
	VANDPD  Y10, Y3, Y2
	VCMPPD  $2, Y9, Y2, Y2
	STORE4
	SELECT4
	ADDQ    $4, CX

test:
	CMPQ CX, R13
	JCS  loop
	SUBQ shard_small(DX), R12
	SHRQ $2, R12
	MOVQ R12, small+48(FP)
	VZEROUPPER
	RET
