// The kernels that find the receivers of damping. screenGo, enterGo and transfer define what they do.

#include "go_asm.h"
#include "textflag.h"
#include "product_amd64.h"

// INDEX loads the prints of the shard in R15 into R10, and into R11 the bits of twice a hash
// that choose a group. Those are its place among the prints, in units of 8 bytes.
#define INDEX \
	MOVQ (shard_index+rowIndex_prints)(R15), R10   \
	MOVQ (shard_index+rowIndex_prints+8)(R15), R11 \
	LEAL -2(R11)(R11*1), R11

// CHANGE takes a change of hashes in AX. It leaves there what turns twice a hash into the
// other's, and in each lane of Y8 what turns the upper half of the hash into the other's print.
#define CHANGE \
	RORXL        $16, AX, DX          \
	ORL          $const_occupied, DX  \
	VMOVD        DX, X8               \
	VPBROADCASTW X8, Y8               \
	ADDL         AX, AX

// GROUP takes a row in at to the place of the group that it looks for. The change is in R12.
#define GROUP(at) \
	MOVL (SI)(at*4), at \
	ADDL at, at         \
	XORL R12, at        \
	ANDL R11, at

// PROBE2 looks for two hits, each in one half of y. A lane gets its sign if it has the print,
// or if it is the first of a full group. Y14 has the signs of first lanes.
#define PROBE2(first, second, y) \
	MOVL         (4*first)(DI)(CX*4), AX  \
	MOVL         (4*second)(DI)(CX*4), BX \
	VPBROADCASTD (SI)(AX*4), y            \
	VPBROADCASTD (SI)(BX*4), Y2           \
	VPBLENDD     $0xf0, Y2, y, y          \
	VPSHUFB      Y13, y, y                \
	VPXOR        Y8, y, y                 \
	GROUP(AX)                             \
	GROUP(BX)                             \
	VMOVDQU      (R10)(AX*8), X2          \
	VINSERTI128  $1, (R10)(BX*8), Y2, Y2  \
	VPCMPEQW     Y2, y, y                 \
	VPAND        Y14, Y2, Y2              \
	VPOR         Y2, y, y

// func probeAVX2(s *shard, change, mark, keep uint32)
TEXT ·probeAVX2(SB), NOSPLIT, $0-20
	MOVQ         s+0(FP), R15
	INDEX
	MOVL         change+8(FP), AX
	CHANGE
	MOVL         AX, R12
	MOVL         mark+12(FP), AX
	VMOVD        AX, X9
	VPBROADCASTD X9, X9
	MOVL         keep+16(FP), AX
	VMOVD        AX, X10
	VPBROADCASTD X10, X10
	MOVL         $0x0302, AX
	VMOVD        AX, X13
	VPBROADCASTW X13, Y13         // picks the upper half of a hash
	MOVL         $const_occupied, AX
	VMOVD        AX, X14
	VINSERTI128  $1, X14, Y14, Y14
	VPXOR        X15, X15, X15
	MOVQ         shard_hashes(R15), SI
	MOVQ         shard_hits(R15), DI
	MOVQ         (shard_hits+8)(R15), R13
	MOVQ         shard_marks(R15), R9
	XORL         CX, CX

	PCALIGN $32

loop:
	PROBE2(0, 2, Y0)
	PROBE2(1, 3, Y1)

	// Saturation keeps what is not zero, as eight lanes shrink to one.
	VPACKSSWB Y1, Y0, Y0
	VPACKSSWB Y0, Y0, Y0
	VPERMQ    $0x08, Y0, Y0
	VPCMPEQD  X15, X0, X0
	VPANDN    X9, X0, X0
	VPAND     (R9)(CX*4), X10, X1
	VPOR      X1, X0, X0
	VMOVDQU   X0, (R9)(CX*4)
	ADDQ      $4, CX
	CMPQ      CX, R13
	JCS       loop
	VZEROUPPER
	RET

// LOSS takes one of four hits to the place of its loss in R10, in units of 8 bytes.
#define LOSS(k, at) \
	MOVL   (4*k)(DI)(CX*4), at \
	BEXTRL R12, (SI)(at*4), at \
	ADDL   at, at

// func weighAVX2(s *shard, st *step, limit float64) (all uint32, abs, squared float64)
TEXT ·weighAVX2(SB), NOSPLIT, $0-48
	MOVQ         s+0(FP), R15
	MOVQ         st+8(FP), BX
	POPCNTL      (step_fate+fate_mask)(BX), R11
	MOVL         R11, R12
	SHLL         $8, R12
	ADDQ         step_slot(BX), R12
	ADDL         $2, R12          // the field of a label that chooses its loss
	MOVQ         (step_fate+fate_losses)(BX), R10
	VBROADCASTSD loss_abs(R10), Y4
	VBROADCASTSD loss_norm(R10), Y5
	MOVQ         shard_labels(R15), SI
	MOVQ         shard_hits(R15), DI
	MOVQ         (shard_hits+8)(R15), R13
	MOVQ         shard_own(R15), R8
	MOVQ         shard_marks(R15), R9
	VBROADCASTSD limit+16(FP), Y10
	VPCMPEQD     Y9, Y9, Y9
	VPSLLD       $16, X9, X11     // mustMake
	VPSRLQ       $1, Y9, Y9       // all but the sign
	VPXOR        X6, X6, X6       // all marks
	VPXOR        X7, X7, X7       // abs
	VPXOR        X8, X8, X8       // squared
	VPXOR        X15, X15, X15
	XORL         CX, CX

	PCALIGN $32

loop:
	TESTL       R11, R11
	JEQ         weigh
	LOSS(0, AX)
	LOSS(1, BX)
	LOSS(2, DX)
	LOSS(3, R14)
	VMOVUPD     (R10)(AX*8), X0
	VMOVUPD     (R10)(BX*8), X1
	VINSERTF128 $1, (R10)(DX*8), Y0, Y0
	VINSERTF128 $1, (R10)(R14*8), Y1, Y1
	VUNPCKLPD   Y1, Y0, Y4
	VUNPCKHPD   Y1, Y0, Y5

weigh:
	VANDPD       (R8)(CX*8), Y9, Y0
	VCMPPD       $1, Y0, Y10, Y1  // above the limit
	VEXTRACTF128 $1, Y1, X2
	VPACKSSDW    X2, X1, X1
	VPAND        X11, X1, X1
	VPOR         (R9)(CX*4), X1, X1
	VMOVDQU      X1, (R9)(CX*4)
	VPOR         X1, X6, X6
	VPCMPEQD     X15, X1, X1
	VPMOVSXDQ    X1, Y1
	VANDPD       Y1, Y0, Y0
	VMULPD       Y4, Y0, Y1
	VADDPD       Y1, Y7, Y7
	VMULPD       Y5, Y0, Y0
	VFMADD231PD  Y0, Y0, Y8
	ADDQ         $4, CX
	CMPQ         CX, R13
	JCS          loop

	VPEXTRQ      $1, X6, AX
	VMOVQ        X6, BX
	ORQ          BX, AX
	RORXQ        $32, AX, BX
	ORL          BX, AX
	MOVL         AX, all+24(FP)
	VHADDPD      Y8, Y7, Y0
	VEXTRACTF128 $1, Y0, X1
	VADDPD       X1, X0, X0
	VMOVLPD      X0, abs+32(FP)
	VMOVHPD      X0, squared+40(FP)
	VZEROUPPER
	RET

// func enterAVX2(x *rowIndex, hashes, rows []uint32)
TEXT ·enterAVX2(SB), NOSPLIT, $0-56
	MOVQ x+0(FP), R15
	MOVQ hashes_base+8(FP), SI
	MOVQ rows_base+32(FP), DI
	MOVQ rows_len+40(FP), AX
	LEAQ (DI)(AX*4), R13
	MOVQ rowIndex_counts(R15), R8
	MOVQ rowIndex_rows(R15), R9
	MOVQ rowIndex_prints(R15), R10
	MOVQ (rowIndex_prints+8)(R15), R11
	MOVQ rowIndex_places(R15), R14
	DECQ R11
	JMP  test

	PCALIGN $32

row:
	MOVL (DI), CX
	MOVL (SI)(CX*4), AX
	MOVL AX, BX

group:
	ANDL    R11, BX
	MOVBLZX (R8)(BX*1), DX
	CMPL    DX, $const_groupSlots
	JEQ     full
	LEAL    1(DX), R12
	MOVB    R12, (R8)(BX*1)
	XORL    $(const_groupSlots-1), DX
	LEAQ    (DX)(BX*const_groupSlots), DX
	SHRL    $16, AX
	ORL     $const_occupied, AX
	MOVW    AX, (R10)(DX*2)
	MOVL    CX, (R9)(DX*4)
	MOVL    DX, (R14)(CX*4)
	ADDQ    $4, DI

test:
	CMPQ DI, R13
	JCS  row
	RET

full:
	INCL BX
	JMP  group

// func deliverAVX2(s *shard, st *step, positions []uint32, rounding, threshold float64) (left, small int)
TEXT ·deliverAVX2(SB), NOSPLIT, $32-72
	MOVQ s+0(FP), R15
	MOVQ st+8(FP), BX
	INDEX
	MOVL step_hash(BX), AX
	CHANGE
	ANDL R11, AX
	MOVL AX, receiver-4(SP)
	MOVQ shard_hits(R15), R12
	MOVQ shard_hashes(R15), SI
	MOVQ positions_base+16(FP), DI
	MOVQ positions_len+24(FP), R13
	LEAQ (DI)(R13*4), R13
	MOVQ shard_receivers(R15), R8
	MOVQ (shard_index+rowIndex_rows)(R15), R9

	// First the latest row with the receiver's print, or else row 0, into receivers.
	PCALIGN $32

candidate:
	MOVL         (DI), CX
	MOVL         (R12)(CX*4), CX
	MOVL         (SI)(CX*4), DX
	ADDL         DX, DX
	ANDL         R11, DX
	XORL         receiver-4(SP), DX
	VPBROADCASTW 2(SI)(CX*4), X0
	VPXOR        X8, X0, X0
	VPCMPEQW     (R10)(DX*8), X0, X0
	VPMOVMSKB    X0, AX
	TZCNTL       AX, BX
	LEAQ         (BX)(DX*8), BX
	CMOVLCC      (R9)(BX*2), AX
	MOVL         AX, (R8)
	ADDQ         $4, R8
	ADDQ         $4, DI
	CMPQ         DI, R13
	JCS          candidate

	MOVQ     R13, end-16(SP)
	MOVQ     st+8(FP), AX
	MOVQ     shard_stride(R15), R14
	SHLQ     $3, R14
	AXIS(AX)
	KEYMASK
	VPCMPEQD X9, X9, X9
	VPSRLQ   $1, X9, X9                      // all but the sign
	MOVQ     shard_rows(R15), SI
	MOVQ     positions_base+16(FP), DI
	MOVQ     DI, R9
	MOVQ     shard_receivers(R15), R8
	MOVQ     shard_own(R15), R10
	MOVQ     shard_marks(R15), AX
	MOVQ     AX, marks-24(SP)
	MOVQ     shard_coeffs(R15), AX
	MOVQ     AX, coeffs-32(SP)
	MOVQ     R8, R15                         // the end of the small receivers
	VMOVSD   threshold+48(FP), X10

	PCALIGN $32

source:
	MOVL  (DI), CX
	MOVL  (R12)(CX*4), AX
	MOVL  (R8), BX
	MOVL  BX, (R15)
	MOVQ  coeffs-32(SP), R13
	LEAQ  (R13)(BX*8), R13
	IMULQ R14, AX
	IMULQ R14, BX
	ADDQ  SI, AX
	ADDQ  SI, BX
	DIFFER(AX, BX, DX)
	JNE   leave
	CMPQ  (R13), $0
	JEQ   leave

	VMULSD   (R10)(CX*8), X5, X0
	SIGN(AX, X1)
	VPXOR    X1, X0, X0
	VADDSD   (R13), X0, X0
	VANDPD   X9, X0, X1
	VUCOMISD rounding+40(FP), X1
	JLS      leave
	VMOVSD   X0, (R13)
	MOVQ     marks-24(SP), AX
	MOVL     $0, (AX)(CX*4)
	LEAQ     4(R15), AX
	VUCOMISD X10, X1
	CMOVQLS  AX, R15

next:
	ADDQ $4, R8
	ADDQ $4, DI
	CMPQ DI, end-16(SP)
	JCS  source
	SUBQ positions_base+16(FP), R9
	SHRQ $2, R9
	MOVQ R9, left+56(FP)
	MOVQ s+0(FP), AX
	SUBQ shard_receivers(AX), R15
	SHRQ $2, R15
	MOVQ R15, small+64(FP)
	VZEROUPPER
	RET

leave:
	MOVL CX, (R9)
	ADDQ $4, R9
	JMP  next
