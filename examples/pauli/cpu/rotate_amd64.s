// The passes of a rotation over a shard. Each has a Go twin in kernels.go.
// None branches on a term's data, except where a hash collides.

#include "go_asm.h"
#include "textflag.h"
#include "product_amd64.h"

DATA lanes<>+0(SB)/8, $0x0706050403020100
DATA lanes<>+8(SB)/8, $0x0f0e0d0c0b0a0908
GLOBL lanes<>(SB), RODATA|NOPTR, $16

// func findAVX2(hits, labels []uint32, mask uint32) int
TEXT ·findAVX2(SB), NOSPLIT, $0-64
	MOVQ         hits_base+0(FP), DI
	MOVQ         labels_base+24(FP), SI
	MOVQ         labels_len+32(FP), CX
	LEAQ         (SI)(CX*4), CX
	LEAQ         ·setBits(SB), R8
	MOVL         mask+48(FP), AX
	VMOVD        AX, X0
	VPBROADCASTD X0, Y0
	MOVL         $8, AX
	VMOVD        AX, X1
	VPBROADCASTD X1, Y1
	VPXOR        Y2, Y2, Y2       // the first row of this vector
	VPXOR        Y3, Y3, Y3
	XORL         DX, DX

	PCALIGN $32

loop:
	VPAND     (SI), Y0, Y4
	VPCMPEQD  Y3, Y4, Y4
	VMOVMSKPS Y4, AX
	XORL      $255, AX
	VPMOVZXBD (R8)(AX*8), Y4
	VPADDD    Y2, Y4, Y4
	VMOVDQU   Y4, (DI)(DX*4)
	POPCNTL   AX, AX
	ADDQ      AX, DX
	VPADDD    Y1, Y2, Y2
	ADDQ      $32, SI
	CMPQ      SI, CX
	JCS       loop
	MOVQ      DX, ret+56(FP)
	VZEROUPPER
	RET

// func findAVX512(hits, labels []uint32, mask uint32) int
TEXT ·findAVX512(SB), NOSPLIT, $0-64
	MOVQ         hits_base+0(FP), DI
	MOVQ         labels_base+24(FP), SI
	MOVQ         labels_len+32(FP), CX
	LEAQ         (SI)(CX*4), CX
	MOVL         mask+48(FP), AX
	VPBROADCASTD AX, Z0
	MOVL         $16, AX
	VPBROADCASTD AX, Z1
	VPMOVZXBD    lanes<>(SB), Z2  // the rows of this vector
	XORL         DX, DX

	PCALIGN $32

loop:
	VPTESTMD    (SI), Z0, K1
	VMOVDQA64   Z2, Z4            // merging into a fresh copy avoids a false dependency
	VPCOMPRESSD Z2, K1, Z4
	VMOVDQU32   Z4, (DI)(DX*4)
	KMOVW       K1, AX
	POPCNTL     AX, AX
	ADDQ        AX, DX
	VPADDD      Z1, Z2, Z2
	ADDQ        $64, SI
	CMPQ        SI, CX
	JCS         loop
	MOVQ        DX, ret+56(FP)
	VZEROUPPER
	RET

// ROW puts the place of hit k, in words, into reg.
#define ROW(k, reg) \
	MOVL  (4*k)(DI)(CX*4), reg \
	IMULQ R14, reg

// func linkAVX2(s *shard, st *step)
TEXT ·linkAVX2(SB), NOSPLIT, $0-16
	MOVQ         s+0(FP), R15
	MOVQ         st+8(FP), AX
	MOVQ         step_change(AX), AX
	VPBROADCASTD (8*const_tagWord)(AX), X8
	VPBROADCASTD shard_mask(R15), X9
	VPBROADCASTQ shard_stride(R15), Y10
	VPSLLQ       $3, Y10, Y10
	MOVQ         shard_stride(R15), R14
	MOVQ         shard_rows(R15), SI
	MOVQ         shard_hits(R15), DI
	MOVQ         (shard_hits+8)(R15), R13
	MOVQ         shard_offsets(R15), R8
	MOVQ         shard_own(R15), R9
	MOVQ         shard_chain(R15), R10
	XORL         CX, CX

	// First all the loads from the rows, four at a time, with each slot left in chain.
	PCALIGN $32

gather:
	ROW(0, AX)
	ROW(1, BX)
	ROW(2, DX)
	ROW(3, R11)
	VMOVDQU      (SI)(AX*8), X0
	VMOVDQU      (SI)(BX*8), X1
	VINSERTI128  $1, (SI)(DX*8), Y0, Y0
	VINSERTI128  $1, (SI)(R11*8), Y1, Y1
	VPUNPCKLQDQ  Y1, Y0, Y2
	VMOVDQU      Y2, (R9)(CX*8)
	VPUNPCKHDQ   Y1, Y0, Y2
	VPERMQ       $8, Y2, Y2
	VPXOR        X8, X2, X3
	VPMINUD      X3, X2, X2
	VPSRLD       $1, X2, X2
	VPAND        X9, X2, X2
	VMOVDQU      X2, (R10)(CX*4)
	VPMOVZXDQ    (DI)(CX*4), Y3
	VPMULUDQ     Y10, Y3, Y3
	VMOVDQU      Y3, (R8)(CX*8)
	ADDQ         $4, CX
	CMPQ         CX, R13
	JCS          gather

	MOVQ shard_table(R15), R11
	MOVL shard_epoch(R15), DX
	LEAL -1(DX), R12
	LEAQ (R10)(R13*4), R13

	PCALIGN $32

insert:
	MOVL (R10), AX
	MOVL R12, BX
	SUBL (R11)(AX*4), BX
	MOVL DX, (R11)(AX*4)
	MOVL BX, (R10)
	INCL DX
	ADDQ $4, R10
	CMPQ R10, R13
	JCS  insert
	VZEROUPPER
	RET

// func pairAVX2(s *shard, st *step)
TEXT ·pairAVX2(SB), NOSPLIT, $0-16
	MOVQ s+0(FP), R15
	MOVQ st+8(FP), AX
	AXIS(AX)
	VPCMPEQD X7, X7, X7
	VPSLLQ $63, X7, X7
	MOVQ shard_rows(R15), SI
	MOVQ shard_offsets(R15), R8
	MOVQ shard_incoming(R15), R9
	MOVQ shard_chain(R15), R10
	MOVQ shard_suspects(R15), R12
	MOVQ (shard_suspects+8)(R15), AX
	LEAQ (R12)(AX*4), R13
	MOVQ shard_stride(R15), R14
	SHLQ $3, R14
	JMP  test

	PCALIGN $32

suspect:
	MOVL (R12), CX
	ADDQ $4, R12
	MOVQ (R8)(CX*8), AX
	ADDQ SI, AX
	MOVL (R10)(CX*4), DX
	NOTL DX

candidate:
	MOVQ    (R8)(DX*8), BX
	ADDQ    SI, BX
	DIFFER(AX, BX, DI)
	JNE     collision
	MOVQ    shard_mates(R15), DI
	MOVL    DX, (DI)(CX*4)
	SIGN(AX, X2, X2)
	VPXOR   (AX), X2, X0
	VMOVSD  X0, (R9)(DX*8)
	VPXOR   X7, X2, X2
	VPXOR   (BX), X2, X0
	VMOVSD  X0, (R9)(CX*8)

test:
	CMPQ R12, R13
	JCS  suspect
	RET

collision:
	MOVL (R10)(DX*4), DX
	XORL $-1, DX
	JPL  candidate
	JMP  test

// func mixAVX2(s *shard, cos, sin, threshold, cancellation, rounding float64) (parents, dropped int, abs, squared float64)
TEXT ·mixAVX2(SB), NOSPLIT, $0-80
	MOVQ         s+0(FP), R15
	VBROADCASTSD cos+8(FP), Y8
	VBROADCASTSD sin+16(FP), Y9
	VBROADCASTSD threshold+24(FP), Y10
	VBROADCASTSD cancellation+32(FP), Y11
	VPCMPEQD     Y12, Y12, Y12
	VPSRLQ       $1, Y12, Y12     // all but the sign
	VPXOR        Y13, Y13, Y13    // discarded: abs
	VPXOR        Y14, Y14, Y14    // and squared
	VPXOR        Y15, Y15, Y15
	VPXOR        X7, X7, X7       // position, in each lane
	MOVL         $4, AX
	VMOVD        AX, X6
	VPBROADCASTD X6, X6
	MOVQ         shard_rows(R15), SI
	MOVQ         shard_hits(R15), DI
	MOVQ         shard_offsets(R15), R8
	MOVQ         shard_own(R15), R9
	MOVQ         shard_incoming(R15), R10
	MOVQ         shard_parents(R15), R11
	MOVQ         shard_dropped(R15), R12
	MOVQ         (shard_hits+8)(R15), R13
	LEAQ         ·setBits(SB), R14
	XORL         CX, CX

	PCALIGN $32

loop:
	VMOVUPD (R9)(CX*8), Y0
	VMOVUPD (R10)(CX*8), Y1
	VMOVUPD Y15, (R10)(CX*8)
	CMPQ    shard_ghostBelow(R15), $0
	JNE     ghosts

mix:
	VMULPD  Y8, Y0, Y2            // kept
	VMULPD  Y9, Y1, Y3
	VADDPD  Y3, Y2, Y3            // the new coefficient
	VANDPD  Y12, Y2, Y2
	VMULPD  Y11, Y2, Y2
	VBROADCASTSD rounding+40(FP), Y4
	VMINPD  Y4, Y2, Y2            // residue
	VMAXPD  Y10, Y2, Y2
	VANDPD  Y12, Y3, Y4
	VCMPPD  $2, Y2, Y4, Y2        // dropped
	VANDNPD Y3, Y2, Y3
	VANDPD  Y4, Y2, Y4            // discarded with it

	VMULPD  Y9, Y0, Y0
	VANDPD  Y12, Y0, Y0
	VCMPPD  $0, Y15, Y1, Y1       // has no partner
	VANDPD  Y1, Y0, Y0            // the child's magnitude
	VCMPPD  $1, Y0, Y10, Y1       // is a parent
	VANDNPD Y0, Y1, Y0            // discarded with the child

	VADDPD Y0, Y4, Y5
	VADDPD Y5, Y13, Y13
	VMULPD Y0, Y0, Y0
	VMULPD Y4, Y4, Y4
	VADDPD Y0, Y4, Y5
	VADDPD Y5, Y14, Y14

	MOVQ         (R8)(CX*8), AX
	MOVQ         8(R8)(CX*8), BX
	VMOVLPD      X3, (SI)(AX*1)
	VMOVHPD      X3, (SI)(BX*1)
	VEXTRACTF128 $1, Y3, X3
	MOVQ         16(R8)(CX*8), AX
	MOVQ         24(R8)(CX*8), BX
	VMOVLPD      X3, (SI)(AX*1)
	VMOVHPD      X3, (SI)(BX*1)

	VMOVMSKPD Y2, AX
	VPMOVZXBD (R14)(AX*8), X2
	VMOVDQU   (DI)(CX*4), X3
	VPERMILPS X2, X3, X3
	VMOVDQU   X3, (R12)
	POPCNTL   AX, AX
	LEAQ      (R12)(AX*4), R12

	VMOVMSKPD Y1, BX
	VPMOVZXBD (R14)(BX*8), X1
	VPADDD    X7, X1, X1
	VMOVDQU   X1, (R11)
	POPCNTL   BX, BX
	LEAQ      (R11)(BX*4), R11

	VPADDD X6, X7, X7
	ADDQ   $4, CX
	CMPQ   CX, R13
	JCS    loop

	SUBQ         shard_parents(R15), R11
	SHRQ         $2, R11
	MOVQ         R11, parents+48(FP)
	SUBQ         shard_dropped(R15), R12
	SHRQ         $2, R12
	MOVQ         R12, dropped+56(FP)
	VHADDPD      Y14, Y13, Y0
	VEXTRACTF128 $1, Y0, X1
	VADDPD       X1, X0, X0
	VMOVLPD      X0, abs+64(FP)
	VMOVHPD      X0, squared+72(FP)
	VZEROUPPER
	RET

	// A hit whose two parts are both ghosts has the lower threshold.
ghosts:
	VANDPD       Y12, Y0, Y2
	VANDPD       Y12, Y1, Y3
	VMAXPD       Y2, Y3, Y2
	VBROADCASTSD shard_ghostBelow(R15), Y3
	VCMPPD       $1, Y3, Y2, Y2
	VBROADCASTSD threshold+24(FP), Y10
	VBROADCASTSD shard_ghostThreshold(R15), Y3
	VMINPD       Y10, Y3, Y3
	VBLENDVPD    Y2, Y3, Y10, Y10
	JMP          mix

// func spawnAVX2(s *shard, st *step, born []uint32)
TEXT ·spawnAVX2(SB), NOSPLIT, $8-40
	MOVQ   s+0(FP), R15
	MOVQ   st+8(FP), AX
	MOVL   step_flips(AX), BX
	MOVL   BX, flips-8(SP)
	AXIS(AX)
	MOVQ   shard_rows(R15), SI
	MOVQ   shard_hits(R15), DI
	MOVQ   shard_labels(R15), R8
	MOVQ   shard_own(R15), R9
	MOVQ   shard_parents(R15), R10
	MOVQ   born_base+16(FP), R12
	MOVQ   born_len+24(FP), R13
	MOVQ   shard_stride(R15), R14
	SHLQ   $3, R14
	XORL   CX, CX
	JMP    test

	PCALIGN $32

loop:
	MOVL   (R10)(CX*4), DX
	MOVL   (DI)(DX*4), AX         // the parent
	MOVL   (R12)(CX*4), BX        // the child
	VMULSD (R9)(DX*8), X5, X0
	MOVL   (R8)(AX*4), DX
	XORL   flips-8(SP), DX
	MOVL   DX, (R8)(BX*4)
	IMULQ  R14, AX
	IMULQ  R14, BX
	ADDQ   SI, AX
	ADDQ   SI, BX
	PRODUCT(AX, BX)
	INCQ   CX

test:
	CMPQ CX, R13
	JCS  loop
	VZEROUPPER
	RET

// func siftAVX2(s *shard, threshold float64) (dropped int, abs, squared float64)
TEXT ·siftAVX2(SB), NOSPLIT, $0-40
	MOVQ   s+0(FP), R15
	MOVQ   threshold+8(FP), R8
	MOVQ   shard_stride(R15), R14
	MOVQ   shard_rows(R15), SI
	MOVQ   shard_touched(R15), DI
	MOVQ   (shard_touched+8)(R15), R13
	MOVQ   shard_dropped(R15), R12
	XORL   CX, CX
	XORL   R9, R9
	VXORPD X0, X0, X0             // abs and squared
	JMP    test

	PCALIGN $32

loop:
	MOVL      (DI)(CX*4), AX
	MOVL      AX, (R12)(R9*4)
	IMULQ     R14, AX
	MOVQ      (SI)(AX*8), BX
	MOVQ      BX, DX
	BTRQ      $63, DX
	LEAQ      -1(DX), R10
	MOVQ      R8, R11
	CMPQ      DX, shard_ghostBelow(R15)
	CMOVQCS   shard_ghostThreshold(R15), R11
	CMPQ      R10, R11
	SBBQ      R10, R10            // all ones if it is dropped
	SUBQ      R10, R9
	ANDNQ     BX, R10, BX
	MOVQ      BX, (SI)(AX*8)
	ANDQ      R10, DX
	VMOVQ     DX, X1
	VMULSD    X1, X1, X2
	VUNPCKLPD X2, X1, X1
	VADDPD    X1, X0, X0
	INCQ      CX

test:
	CMPQ    CX, R13
	JCS     loop
	MOVQ    R9, dropped+16(FP)
	VMOVLPD X0, abs+24(FP)
	VMOVHPD X0, squared+32(FP)
	RET
