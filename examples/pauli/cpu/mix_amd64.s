// The passes that hold coefficients against the threshold. Each has a Go twin in kernels.go.

#include "go_asm.h"
#include "textflag.h"
#include "list_amd64.h"

// func mixAVX2(s *shard, cos, sin, threshold, cancellation, rounding float64) (parents, dropped int, abs, squared float64)
TEXT ·mixAVX2(SB), NOSPLIT, $0-80
	MOVQ         s+0(FP), R15
	VBROADCASTSD cos+8(FP), Y8
	VBROADCASTSD sin+16(FP), Y9
	VBROADCASTSD threshold+24(FP), Y10
	VMOVAPD      Y10, Y11         // the threshold for a sum, which may be residue
	VPCMPEQD     Y12, Y12, Y12
	VPSRLQ       $1, Y12, Y12     // all but the sign
	VPXOR        Y13, Y13, Y13    // discarded: abs
	VPXOR        Y14, Y14, Y14    // and squared
	VPXOR        Y15, Y15, Y15
	VPXOR        X7, X7, X7       // position, in each lane
	MOVL         $4, AX
	VMOVD        AX, X6
	VPBROADCASTD X6, X6
	MOVQ         shard_coeffs(R15), SI
	MOVQ         shard_hits(R15), DI
	MOVQ         shard_own(R15), R9
	MOVQ         shard_incoming(R15), R10
	MOVQ         shard_parents(R15), R11
	MOVQ         shard_dropped(R15), R12
	MOVQ         (shard_hits+8)(R15), R13
	LEAQ         ·setBits(SB), R14
	MOVQ         R15, DX
	CMPQ         shard_ghostBelow(R15), $0
	JNE          start
	VUCOMISD     rounding+40(FP), X10
	JCS          start
	XORL         DX, DX           // the threshold alone decides; for ghosts and residue DX keeps the shard

start:
	XORL         CX, CX

	PCALIGN $32

loop:
	FETCH4
	VMOVUPD Y0, (R9)(CX*8)
	VMOVUPD (R10)(CX*8), Y1
	VMOVUPD Y15, (R10)(CX*8)
	VMULPD  Y8, Y0, Y2            // kept
	VMULPD  Y9, Y1, Y3
	VADDPD  Y3, Y2, Y3            // the new coefficient
	TESTQ   DX, DX
	JNE     delicate

mix:
	VANDPD  Y12, Y3, Y4
	VCMPPD  $2, Y11, Y4, Y2       // dropped
	VANDNPD Y3, Y2, Y3
	VANDPD  Y4, Y2, Y4            // discarded with it

	VMULPD  Y9, Y0, Y0
	VANDPD  Y12, Y0, Y0
	VCMPPD  $0, Y15, Y1, Y1       // has no partner
	VANDPD  Y1, Y0, Y0            // the child's magnitude
	VCMPPD  $1, Y0, Y10, Y1       // is a parent
	VANDNPD Y0, Y1, Y0            // discarded with the child

	VADDPD      Y0, Y4, Y5
	VADDPD      Y5, Y13, Y13
	VMULPD      Y0, Y0, Y0
	VFMADD231PD Y4, Y4, Y0
	VADDPD      Y0, Y14, Y14

	STORE4
	SELECT4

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

	MOVQ         s+0(FP), R15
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

delicate:
	CMPQ shard_ghostBelow(DX), $0
	JEQ  residue

	// A hit whose two parts are both ghosts has the lower threshold.
	VANDPD       Y12, Y0, Y4
	VANDPD       Y12, Y1, Y5
	VMAXPD       Y4, Y5, Y4
	VBROADCASTSD shard_ghostBelow(DX), Y5
	VCMPPD       $1, Y5, Y4, Y4
	VBROADCASTSD threshold+24(FP), Y10
	VBROADCASTSD shard_ghostThreshold(DX), Y5
	VMINPD       Y10, Y5, Y5
	VBLENDVPD    Y4, Y5, Y10, Y10

residue:
	VANDPD       Y12, Y2, Y2
	VBROADCASTSD cancellation+32(FP), Y4
	VMULPD       Y4, Y2, Y2
	VBROADCASTSD rounding+40(FP), Y4
	VMINPD       Y4, Y2, Y2
	VMAXPD       Y10, Y2, Y11
	JMP          mix

// func siftAVX2(s *shard, threshold float64) (dropped int, abs, squared float64)
TEXT ·siftAVX2(SB), NOSPLIT, $0-40
	MOVQ   s+0(FP), R15
	MOVQ   threshold+8(FP), R8
	MOVQ   shard_coeffs(R15), SI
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
