// The kernels of noise and of the weight limit. Each has a Go twin in kernels.go or kernels_channel.go.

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

// func scaleAVX2(s *shard, st *step, factors []float64) (small int)
TEXT ·scaleAVX2(SB), NOSPLIT, $0-48
	MOVQ     s+0(FP), R15
	MOVQ     st+8(FP), AX
	POPCNTL  step_slots(AX), R12
	SHLL     $8, R12
	ADDQ     step_slot(AX), R12   // the field of a label that chooses its factor
	MOVQ     factors_base+16(FP), R11
	MOVQ     shard_rows(R15), SI
	MOVQ     shard_hits(R15), DI
	MOVQ     (shard_hits+8)(R15), R13
	MOVQ     shard_labels(R15), R8
	MOVQ     shard_own(R15), R9
	MOVQ     shard_marks(R15), R10
	MOVQ     shard_stride(R15), R14
	VMOVSD   shard_threshold(R15), X2
	VPCMPEQD X3, X3, X3
	VPSRLQ   $1, X3, X3           // all but the sign
	MOVL     $1, R15
	MOVQ     $0, small+40(FP)
	XORL     CX, CX

	PCALIGN $32

loop:
	MOVL     (DI)(CX*4), AX
	BEXTRL   R12, (R8)(AX*4), BX
	IMULQ    R14, AX
	VMOVSD   (SI)(AX*8), X0
	VMOVSD   X0, (R9)(CX*8)
	VMULSD   (R11)(BX*8), X0, X0
	VMOVSD   X0, (SI)(AX*8)
	ANDNL    R15, BX, BX
	MOVL     BX, (R10)(CX*4)
	VANDPD   X3, X0, X0
	VUCOMISD X0, X2
	JCC      small

next:
	INCQ CX
	CMPQ CX, R13
	JCS  loop
	RET

small:
	MOVQ s+0(FP), DX
	MOVQ shard_dropped(DX), DX
	MOVQ small+40(FP), BX
	MOVL (DI)(CX*4), AX
	MOVL AX, (DX)(BX*4)
	INCQ small+40(FP)
	JMP  next
