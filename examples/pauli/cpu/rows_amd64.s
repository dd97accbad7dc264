// Passes over whole runs of rows. Each has a Go twin in kernels.go.
// A row is a multiple of 16 bytes, and at least 32.

#include "go_asm.h"
#include "textflag.h"

// COPYROW copies size bytes in pieces of 32, of which the first two may overlap.
// The rows must be equal or apart.
#define COPYROW(from, to, size, at, again) \
	VMOVDQU (from), Y0          \
	LEAQ    -32(size), at       \
again:                          \
	VMOVDQU (from)(at*1), Y1    \
	VMOVDQU Y1, (to)(at*1)      \
	SUBQ    $32, at             \
	JGT     again               \
	VMOVDQU Y0, (to)

// func uniteAVX2(union, rows []uint64)
TEXT ·uniteAVX2(SB), NOSPLIT, $0-48
	MOVQ union_base+0(FP), DI
	MOVQ union_len+8(FP), R8
	SHLQ $3, R8
	MOVQ rows_base+24(FP), SI
	MOVQ rows_len+32(FP), CX
	LEAQ (SI)(CX*8), CX
	LEAQ -32(R8), DX

piece:
	VMOVDQU (DI)(DX*1), Y0
	LEAQ    (SI)(DX*1), AX

row:
	VPOR    (AX), Y0, Y0
	ADDQ    R8, AX
	CMPQ    AX, CX
	JCS     row
	VMOVDQU Y0, (DI)(DX*1)
	SUBQ    $32, DX
	JGE     piece
	VZEROUPPER
	RET

// func admitAVX2(s *shard, first int, rows, ahead []uint64)
TEXT ·admitAVX2(SB), NOSPLIT, $0-64
	MOVQ  s+0(FP), R15
	MOVQ  first+8(FP), BX
	MOVQ  rows_base+16(FP), SI
	MOVQ  rows_len+24(FP), CX
	LEAQ  (SI)(CX*8), CX
	MOVQ  ahead_base+40(FP), R13
	TESTQ R13, R13
	CMOVQEQ SI, R13
	SUBQ  SI, R13
	MOVQ  shard_stride(R15), R8
	SHLQ  $3, R8
	MOVQ  BX, DI
	IMULQ R8, DI
	ADDQ  shard_rows(R15), DI
	MOVQ  shard_coeffs(R15), R9
	MOVQ  shard_hashes(R15), R10
	JMP   test

	PCALIGN $32

row:
	PREFETCHT0 (SI)(R13*1)
	MOVL   (8*const_tagWord)(SI), AX
	COPYROW(SI, DI, R8, DX, copy)
	VMOVSD X0, (R9)(BX*8)
	SHRL   $1, AX
	MOVL   AX, (R10)(BX*4)
	INCQ   BX
	ADDQ   R8, DI
	ADDQ   R8, SI

test:
	CMPQ SI, CX
	JCS  row
	VZEROUPPER
	RET

// func emitAVX2(s *shard, next int, rows []uint64) int
TEXT ·emitAVX2(SB), NOSPLIT, $0-48
	MOVQ  s+0(FP), R15
	MOVQ  next+8(FP), BX
	MOVQ  rows_base+16(FP), DI
	MOVQ  rows_len+24(FP), CX
	LEAQ  (DI)(CX*8), CX
	MOVQ  shard_stride(R15), R8
	SHLQ  $3, R8
	MOVQ  BX, SI
	IMULQ R8, SI
	ADDQ  shard_rows(R15), SI
	MOVQ  shard_coeffs(R15), R9
	JMP   test

	PCALIGN $32

row:
	MOVQ    (R9)(BX*8), AX
	COPYROW(SI, DI, R8, DX, copy)
	MOVQ    AX, (DI)
	TESTQ   AX, AX
	CMOVQNE R8, AX
	ADDQ    AX, DI
	ADDQ    R8, SI
	INCQ    BX

test:
	CMPQ DI, CX
	JCS  row
	MOVQ BX, ret+40(FP)
	VZEROUPPER
	RET

// func packAVX2(rows []uint64, stride int) (bytes int)
TEXT ·packAVX2(SB), NOSPLIT, $0-40
	MOVQ rows_base+0(FP), SI
	MOVQ rows_len+8(FP), CX
	LEAQ (SI)(CX*8), CX
	MOVQ stride+24(FP), R8
	SHLQ $3, R8
	MOVQ SI, DI
	JMP  test

	PCALIGN $32

row:
	MOVQ    (SI), AX
	COPYROW(SI, DI, R8, DX, copy)
	TESTQ   AX, AX
	CMOVQNE R8, AX
	ADDQ    AX, DI
	ADDQ    R8, SI

test:
	CMPQ SI, CX
	JCS  row
	SUBQ rows_base+0(FP), DI
	MOVQ DI, bytes+32(FP)
	VZEROUPPER
	RET

// The assembler lacks PREFETCHW, which also takes a line from the rank that read it last.
#define PREFETCHW_128_DI BYTE $0x0f; BYTE $0x0d; BYTE $0x8f; LONG $128

// func dealAVX2(d *dealer, rows []uint64) int
TEXT ·dealAVX2(SB), NOSPLIT, $0-40
	MOVQ d+0(FP), R15
	MOVQ rows_base+8(FP), SI
	MOVQ rows_len+16(FP), CX
	LEAQ (SI)(CX*8), CX
	MOVQ dealer_stride(R15), R9
	LEAQ (R9*8), R8
	MOVQ dealer_piles(R15), R10
	MOVQ dealer_owners(R15), R11
	MOVQ dealer_rank(R15), R12
	MOVQ dealer_mask(R15), R13
	MOVQ dealer_ranks(R15), R14
	JMP  test

	PCALIGN $32

row:
	MOVL    12(SI), AX
	MOVL    AX, BX
	IMULQ   R11, AX
	SHRQ    $32, AX
	ADDQ    dealer_firstOwner(R15), AX
	ANDQ    R13, BX
	ADDQ    R14, BX
	CMPQ    AX, R12
	CMOVQEQ BX, AX
	IMUL3Q  $pile__size, AX, AX
	ADDQ    R10, AX
	MOVQ    pile_used(AX), BX
	CMPQ    BX, (pile_page+8)(AX)
	JEQ     done
	MOVQ    pile_page(AX), DI
	LEAQ    (DI)(BX*8), DI
	ADDQ    R9, BX
	MOVQ    BX, pile_used(AX)
	PREFETCHW_128_DI
	COPYROW(SI, DI, R8, DX, copy)
	ADDQ    R8, SI

test:
	CMPQ SI, CX
	JCS  row

done:
	SUBQ rows_base+8(FP), SI
	SHRQ $3, SI
	MOVQ SI, ret+32(FP)
	VZEROUPPER
	RET
