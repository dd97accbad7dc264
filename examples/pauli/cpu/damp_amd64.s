// The kernels that find the receivers of damping. screenGo and transfer define what they do.

#include "go_asm.h"
#include "textflag.h"
#include "product_amd64.h"

// INDEX loads the prints of the shard in R15 into R10, and into R11 the bits of a
// tag that choose a group. Those are its place among the prints, in units of 8 bytes.
// Each lane of X15 gets the bit that marks a print.
#define INDEX \
	MOVQ     (shard_index+rowIndex_prints)(R15), R10   \
	MOVQ     (shard_index+rowIndex_prints+8)(R15), R11 \
	LEAL     -2(R11)(R11*1), R11                       \
	VPCMPEQD X15, X15, X15                             \
	VPSLLW   $15, X15, X15

// CHANGE keeps what turns a tag into another in a word, and the same for a print in x.
#define CHANGE(tag, word, x) \
	MOVL         tag, AX  \
	MOVL         AX, word \
	SHRL         $16, AX  \
	VMOVD        AX, x    \
	VPBROADCASTW x, x     \
	VPANDN       x, X15, x

// MAYHAVE sets a sign bit in a byte of result if the tag in AX and the print in X0
// may be in the index after a change. X14 has only the mark of a group's first print.
#define MAYHAVE(word, x, result) \
	MOVL     word, DX           \
	XORL     AX, DX             \
	ANDL     R11, DX            \
	VMOVDQU  (R10)(DX*8), X1    \
	VPXOR    x, X0, result      \
	VPCMPEQW X1, result, result \
	VPAND    X14, X1, X1        \
	VPOR     X1, result, result

// func screenAVX2(s *shard, st *step, limit float64) (abs, squared float64)
TEXT ·screenAVX2(SB), NOSPLIT, $56-40
	MOVQ     s+0(FP), R15
	MOVQ     st+8(FP), BX
	INDEX
	VPSRLDQ  $14, X15, X14
	MOVQ     step_change(BX), DX
	CHANGE((8*const_tagWord)(DX), receiver-4(SP), X11)
	CHANGE((step_fate+fate_rivals)(BX), first-8(SP), X12)
	CHANGE((step_fate+fate_rivals+4)(BX), second-12(SP), X13)
	MOVBLZX  (step_fate+fate_hasRivals)(BX), AX
	MOVL     AX, hasRivals-16(SP)
	POPCNTL  (step_fate+fate_mask)(BX), AX
	SHLL     $8, AX
	ADDQ     step_slot(BX), AX
	LEAL     2(AX), R12                      // the field of a label that chooses its loss
	MOVQ     (step_fate+fate_losses)(BX), AX
	MOVQ     AX, losses-24(SP)
	MOVQ     shard_stride(R15), AX
	MOVQ     AX, stride-32(SP)
	MOVQ     shard_rows(R15), SI
	MOVQ     shard_sources(R15), DI
	MOVQ     (shard_sources+8)(R15), AX
	LEAQ     (DI)(AX*4), AX
	MOVQ     AX, end-40(SP)
	MOVQ     shard_own(R15), R8
	MOVQ     shard_marks(R15), R9
	MOVQ     shard_labels(R15), R14
	VMOVDDUP limit+16(FP), X10
	VPCMPEQD X9, X9, X9
	VPSRLQ   $1, X9, X9                      // all but the sign
	VXORPD   X7, X7, X7                      // abs, in the lower lane
	VXORPD   X8, X8, X8                      // squared, in the upper lane
	MOVQ     shard_hits(R15), R15
	VMOVUPD  X7, noLoss-56(SP)

	PCALIGN $32

source:
	MOVL         (DI), CX
	MOVL         (R15)(CX*4), BX
	BEXTRL       R12, (R14)(BX*4), R13
	IMULQ        stride-32(SP), BX
	MOVL         (8*const_tagWord)(SI)(BX*8), AX
	VPBROADCASTW (8*const_tagWord+2)(SI)(BX*8), X0
	VPOR         X15, X0, X0
	VMOVDDUP     (R8)(CX*8), X4
	VANDPD       X9, X4, X4
	VCMPPD       $1, X4, X10, X3             // must be made
	CMPL         hasRivals-16(SP), $0
	JEQ          receiver
	MAYHAVE(first-8(SP), X12, X2)
	VPOR         X2, X3, X3
	MAYHAVE(second-12(SP), X13, X2)
	VPOR         X2, X3, X3

receiver:
	MAYHAVE(receiver-4(SP), X11, X2)
	VINSERTI128 $1, X3, Y2, Y2
	VPMOVMSKB   Y2, AX
	MOVL        AX, (R9)(CX*4)
	SHLL        $4, R13
	ADDQ        losses-24(SP), R13
	LEAQ        noLoss-56(SP), BX
	TESTL       AX, AX
	CMOVQNE     BX, R13
	VMULPD      (R13), X4, X4
	VADDPD      X4, X7, X7
	VMULPD      X4, X4, X4
	VADDPD      X4, X8, X8
	ADDQ        $4, DI
	CMPQ        DI, end-40(SP)
	JCS         source
	VMOVLPD     X7, abs+24(FP)
	VMOVHPD     X8, squared+32(FP)
	VZEROUPPER
	RET

// SOURCE puts the position at DI into CX, and the address of its row into AX.
#define SOURCE \
	MOVL  (DI), CX            \
	MOVQ  shard_hits(R15), AX \
	MOVL  (AX)(CX*4), AX      \
	IMULQ R14, AX             \
	ADDQ  SI, AX

// func deliverAVX2(s *shard, st *step, positions []uint32, small float64) (left int)
TEXT ·deliverAVX2(SB), NOSPLIT, $0-56
	MOVQ         s+0(FP), R15
	INDEX
	MOVQ         R11, R12
	MOVQ         st+8(FP), AX
	AXIS(AX)
	VPBROADCASTW (8*const_tagWord+2)(R11), X8
	VPCMPEQD     X9, X9, X9
	VPSRLQ       $1, X9, X9                  // all but the sign
	MOVQ         shard_rows(R15), SI
	MOVQ         shard_stride(R15), R14
	SHLQ         $3, R14
	MOVQ         positions_base+16(FP), DI
	MOVQ         positions_len+24(FP), R13
	LEAQ         (DI)(R13*4), R13
	MOVQ         shard_receivers(R15), R8
	MOVQ         (shard_index+rowIndex_rows)(R15), R9

	// First the latest row with the receiver's print, or else row 0, into receivers.
	PCALIGN $32

candidate:
	SOURCE
	MOVL         (8*const_tagWord)(AX), DX
	XORL         (8*const_tagWord)(R11), DX
	VPBROADCASTW (8*const_tagWord+2)(AX), X0
	VPXOR        X8, X0, X0
	VPOR         X15, X0, X0
	ANDL         R12, DX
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

	MOVQ positions_base+16(FP), DI
	MOVQ DI, R9
	MOVQ shard_receivers(R15), R8
	MOVQ shard_own(R15), R10
	MOVQ shard_marks(R15), R12

	PCALIGN $32

source:
	SOURCE
	MOVL  (R8), BX
	IMULQ R14, BX
	ADDQ  SI, BX
	DIFFER(AX, BX, DX)
	JNE   leave
	CMPQ  (BX), $0
	JEQ   leave

	VMULSD   (R10)(CX*8), X5, X0
	SIGN(AX, X1, X1)
	VPXOR    X1, X0, X0
	VADDSD   (BX), X0, X0
	VANDPD   X9, X0, X1
	VUCOMISD small+40(FP), X1
	JLS      leave
	VMOVSD   X0, (BX)
	MOVL     $0, (R12)(CX*4)

next:
	ADDQ $4, R8
	ADDQ $4, DI
	CMPQ DI, R13
	JCS  source
	SUBQ positions_base+16(FP), R9
	SHRQ $2, R9
	MOVQ R9, left+48(FP)
	RET

leave:
	MOVL CX, (R9)
	ADDQ $4, R9
	JMP  next
