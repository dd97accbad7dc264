// The passes of a rotation that pair and make terms. Each has a Go twin in kernels.go.
// None branches on a term's data, except where a hash collides.

#include "go_asm.h"
#include "textflag.h"
#include "product_amd64.h"

// INSERT puts one hit into the table. R12 is one less than the epoch, and DX the hit's entry.
#define INSERT(at) \
	MOVL  at(DI)(CX*4), AX  \
	MOVL  (SI)(AX*4), AX    \
	MOVL  R8, BX            \
	XORL  AX, BX            \
	IMULL BX, AX            \
	SHRXL R9, AX, AX        \
	MOVL  R12, BX           \
	SUBL  (R11)(AX*4), BX   \
	MOVL  DX, (R11)(AX*4)   \
	MOVL  BX, at(R10)(CX*4) \
	INCL  DX

// func linkAVX2(s *shard, st *step)
TEXT ·linkAVX2(SB), NOSPLIT, $0-16
	MOVQ s+0(FP), R15
	MOVQ st+8(FP), AX
	MOVL step_hash(AX), R8
	MOVL shard_shift(R15), R9
	MOVQ shard_hashes(R15), SI
	MOVQ shard_hits(R15), DI
	MOVQ (shard_hits+8)(R15), R13
	MOVQ shard_chain(R15), R10
	MOVQ shard_table(R15), R11
	MOVL shard_epoch(R15), DX
	LEAL -1(DX), R12
	XORL CX, CX

	PCALIGN $32

loop:
	INSERT(0)
	INSERT(4)
	INSERT(8)
	INSERT(12)
	ADDQ $4, CX
	CMPQ CX, R13
	JCS  loop
	RET

// func pairAVX2(s *shard, st *step)
TEXT ·pairAVX2(SB), NOSPLIT, $8-16
	MOVQ s+0(FP), R15
	MOVQ st+8(FP), AX
	MOVQ shard_stride(R15), R14
	SHLQ $3, R14
	AXIS(AX)
	KEYMASK
	MOVQ shard_rows(R15), SI
	MOVQ shard_hits(R15), R8
	MOVQ shard_incoming(R15), R9
	MOVQ shard_chain(R15), R10
	MOVQ shard_suspects(R15), R12
	MOVQ (shard_suspects+8)(R15), AX
	LEAQ (R12)(AX*4), AX
	MOVQ AX, end-8(SP)
	MOVQ shard_coeffs(R15), R13
	MOVQ shard_mates(R15), R15
	JMP  test

	PCALIGN $32

suspect:
	MOVL   (R12), CX
	ADDQ   $4, R12
	MOVL   (R8)(CX*4), AX
	VMOVSD (R13)(AX*8), X8
	IMULQ  R14, AX
	ADDQ   SI, AX
	MOVL   (R10)(CX*4), DX
	NOTL   DX

candidate:
	MOVL   (R8)(DX*4), BX
	VMOVSD (R13)(BX*8), X9
	IMULQ  R14, BX
	ADDQ   SI, BX
	DIFFER(AX, BX, DI)
	JNE    collision
	MOVL   DX, (R15)(CX*4)
	SIGN(AX, X2)
	VPXOR  X8, X2, X0
	VMOVSD X0, (R9)(DX*8)
	VPXOR  X7, X2, X2
	VPXOR  X9, X2, X0
	VMOVSD X0, (R9)(CX*8)

test:
	CMPQ R12, end-8(SP)
	JCS  suspect
	VZEROUPPER
	RET

collision:
	MOVL (R10)(DX*4), DX
	XORL $-1, DX
	JPL  candidate
	JMP  test

// func spawnAVX2(s *shard, st *step, born []uint32)
TEXT ·spawnAVX2(SB), NOSPLIT, $8-40
	MOVQ s+0(FP), R15
	MOVQ st+8(FP), AX
	DESCENT(AX)
	MOVQ shard_hits(R15), DI
	MOVQ shard_own(R15), R9
	MOVQ shard_parents(R15), R10
	MOVQ born_base+16(FP), R12
	MOVQ shard_hashes(R15), R15
	XORL CX, CX
	JMP  test

	PCALIGN $32

loop:
	MOVL   (R10)(CX*4), DX
	MOVL   (DI)(DX*4), AX
	MOVL   (R12)(CX*4), BX
	VMULSD (R9)(DX*8), X5, X0
	DESCEND
	INCQ   CX

test:
	CMPQ CX, born_len+24(FP)
	JCS  loop
	VZEROUPPER
	RET
