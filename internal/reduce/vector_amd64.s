//go:build !purego

#include "textflag.h"

// func hasF16C() bool
TEXT ·hasF16C(SB), NOSPLIT, $0-1
	MOVL  $1, AX
	CPUID
	BTL   $29, CX
	SETCS ret+0(FP)
	RET

#define ZERO    Y15
#define ONES    Y14
#define SIGN64  Y13
#define BIAS32  Y12 // 0x00007fff
#define HIGH16  Y11 // 0xffff0000

#define STEP(OP, at) \
	VMOVDQU at(SI)(AX*1), Y0; \
	VMOVDQU at(DX)(AX*1), Y1; \
	OP; \
	VMOVDQU Y0, at(DI)(AX*1)

#define FOUR(OP) \
	STEP(OP, 0); \
	STEP(OP, 32); \
	STEP(OP, 64); \
	STEP(OP, 96); \
	SUBQ $-128, AX

// An operand is often in another core's cache, from which the loop's own loads fetch too few lines
// at a time. So a loop of more than LONG bytes asks for them AHEAD of their use, but never past their end.
#define LONG  5120
#define AHEAD 4096

// KERNEL defines a loop over n bytes. OP sets Y0 = Y0 op Y1, and may spoil Y1 to Y6.
#define KERNEL(name, OP) \
TEXT name(SB), NOSPLIT, $0-32; \
	MOVQ     dst+0(FP), DI; \
	MOVQ     a+8(FP), SI; \
	MOVQ     b+16(FP), DX; \
	MOVQ     n+24(FP), CX; \
	VPXOR    ZERO, ZERO, ZERO; \
	VPCMPEQB ONES, ONES, ONES; \
	VPSLLQ   $63, ONES, SIGN64; \
	VPSRLD   $17, ONES, BIAS32; \
	VPSLLD   $16, ONES, HIGH16; \
	XORL     AX, AX; \
	MOVQ     CX, BX; \
	ANDQ     $-128, BX; \
	JZ       rest; \
	CMPQ     CX, $LONG; \
	JBE      four; \
	LEAQ     -AHEAD(BX), R8; \
	PCALIGN  $32; \
ahead: \
	PREFETCHT0 AHEAD(SI)(AX*1); \
	PREFETCHT0 AHEAD(DX)(AX*1); \
	PREFETCHT0 (AHEAD+64)(SI)(AX*1); \
	PREFETCHT0 (AHEAD+64)(DX)(AX*1); \
	FOUR(OP); \
	CMPQ     AX, R8; \
	JB       ahead; \
	PCALIGN  $32; \
four: \
	FOUR(OP); \
	CMPQ     AX, BX; \
	JB       four; \
rest: \
	CMPQ     AX, CX; \
	JAE      done; \
	STEP(OP, 0); \
	ADDQ     $32, AX; \
	JMP      rest; \
done: \
	VZEROUPPER; \
	RET

#define PLAIN(I) I Y1, Y0, Y0

KERNEL(·and8, PLAIN(VPAND))
KERNEL(·or8, PLAIN(VPOR))
KERNEL(·xor8, PLAIN(VPXOR))
KERNEL(·sum8, PLAIN(VPADDB))
KERNEL(·sum16, PLAIN(VPADDW))
KERNEL(·sum32, PLAIN(VPADDD))
KERNEL(·sum64, PLAIN(VPADDQ))

// Bytes are multiplied as the low and the high halves of words.
#define PROD8 \
	VPSRLW  $8, Y0, Y2; \
	VPSRLW  $8, Y1, Y3; \
	VPMULLW Y1, Y0, Y0; \
	VPMULLW Y3, Y2, Y2; \
	VPSRLW  $8, ONES, Y3; \
	VPAND   Y3, Y0, Y0; \
	VPSLLW  $8, Y2, Y2; \
	VPOR    Y2, Y0, Y0

KERNEL(·prod8, PROD8)
KERNEL(·prod16, PLAIN(VPMULLW))
KERNEL(·prod32, PLAIN(VPMULLD))

// PICK takes y where Y0 > Y1 and x elsewhere. Unsigned numbers compare as
// signed ones once their top bits are flipped.
#define PICK(flip, x, y) \
	VPXOR     flip, Y0, Y2; \
	VPXOR     flip, Y1, Y3; \
	VPCMPGTQ  Y3, Y2, Y2; \
	VBLENDVPD Y2, y, x, Y0

KERNEL(·minI8, PLAIN(VPMINSB))
KERNEL(·minI16, PLAIN(VPMINSW))
KERNEL(·minI32, PLAIN(VPMINSD))
KERNEL(·minI64, PICK(ZERO, Y0, Y1))
KERNEL(·minU8, PLAIN(VPMINUB))
KERNEL(·minU16, PLAIN(VPMINUW))
KERNEL(·minU32, PLAIN(VPMINUD))
KERNEL(·minU64, PICK(SIGN64, Y0, Y1))
KERNEL(·maxI8, PLAIN(VPMAXSB))
KERNEL(·maxI16, PLAIN(VPMAXSW))
KERNEL(·maxI32, PLAIN(VPMAXSD))
KERNEL(·maxI64, PICK(ZERO, Y1, Y0))
KERNEL(·maxU8, PLAIN(VPMAXUB))
KERNEL(·maxU16, PLAIN(VPMAXUW))
KERNEL(·maxU32, PLAIN(VPMAXUD))
KERNEL(·maxU64, PICK(SIGN64, Y1, Y0))

// LOGICAL finds the zeros, combines them into -1 for false and 0 for true, and
// adds 1.
#define LOGICAL(EQ, SUB, COMBINE) \
	EQ      ZERO, Y0, Y0; \
	EQ      ZERO, Y1, Y1; \
	COMBINE Y1, Y0, Y0; \
	SUB     ONES, Y0, Y0

KERNEL(·both8, LOGICAL(VPCMPEQB, VPSUBB, VPOR))
KERNEL(·both16, LOGICAL(VPCMPEQW, VPSUBW, VPOR))
KERNEL(·both32, LOGICAL(VPCMPEQD, VPSUBD, VPOR))
KERNEL(·both64, LOGICAL(VPCMPEQQ, VPSUBQ, VPOR))
KERNEL(·either8, LOGICAL(VPCMPEQB, VPSUBB, VPAND))
KERNEL(·either16, LOGICAL(VPCMPEQW, VPSUBW, VPAND))
KERNEL(·either32, LOGICAL(VPCMPEQD, VPSUBD, VPAND))
KERNEL(·either64, LOGICAL(VPCMPEQQ, VPSUBQ, VPAND))
KERNEL(·differ8, LOGICAL(VPCMPEQB, VPSUBB, VPCMPEQB))
KERNEL(·differ16, LOGICAL(VPCMPEQW, VPSUBW, VPCMPEQB))
KERNEL(·differ32, LOGICAL(VPCMPEQD, VPSUBD, VPCMPEQB))
KERNEL(·differ64, LOGICAL(VPCMPEQQ, VPSUBQ, VPCMPEQB))

// The float operators set x = x op y, and y to the mask of results that are NaN.
#define ARITHMETIC(I, CMP, x, y) \
	I   y, x, x; \
	CMP $3, x, x, y

// The instructions return one fixed operand for two zeros, so both orders are
// taken and their signs joined.
#define EXTREME(I, JOIN, CMP, x, y) \
	I    y, x, Y4; \
	I    x, y, Y5; \
	CMP  $3, x, y, y; \
	JOIN Y4, Y5, x

#define SUMS(x, y)  ARITHMETIC(VADDPS, VCMPPS, x, y)
#define PRODS(x, y) ARITHMETIC(VMULPS, VCMPPS, x, y)
#define MINS(x, y)  EXTREME(VMINPS, VORPS, VCMPPS, x, y)
#define MAXS(x, y)  EXTREME(VMAXPS, VANDPS, VCMPPS, x, y)
#define SUMD(x, y)  ARITHMETIC(VADDPD, VCMPPD, x, y)
#define PRODD(x, y) ARITHMETIC(VMULPD, VCMPPD, x, y)
#define MIND(x, y)  EXTREME(VMINPD, VORPD, VCMPPD, x, y)
#define MAXD(x, y)  EXTREME(VMAXPD, VANDPD, VCMPPD, x, y)

#define FLOAT(F) \
	F(Y0, Y1); \
	VORPS Y1, Y0, Y0

KERNEL(·sumF32, FLOAT(SUMS))
KERNEL(·prodF32, FLOAT(PRODS))
KERNEL(·minF32, FLOAT(MINS))
KERNEL(·maxF32, FLOAT(MAXS))
KERNEL(·sumF64, FLOAT(SUMD))
KERNEL(·prodF64, FLOAT(PRODD))
KERNEL(·minF64, FLOAT(MIND))
KERNEL(·maxF64, FLOAT(MAXD))

#define HALF(F) \
	VEXTRACTI128 $1, Y0, X2; \
	VEXTRACTI128 $1, Y1, X3; \
	VCVTPH2PS    X0, Y0; \
	VCVTPH2PS    X1, Y1; \
	VCVTPH2PS    X2, Y2; \
	VCVTPH2PS    X3, Y3; \
	FLOAT(F); \
	F(Y2, Y3); \
	VORPS        Y3, Y2, Y2; \
	VCVTPS2PH    $0, Y0, X0; \
	VCVTPS2PH    $0, Y2, X2; \
	VINSERTI128  $1, X2, Y0, Y0

KERNEL(·sumF16, HALF(SUMS))
KERNEL(·prodF16, HALF(PRODS))
KERNEL(·minF16, HALF(MINS))
KERNEL(·maxF16, HALF(MAXS))

// ROUNDED leaves the nearest bfloat16 to x op y in the high halves of x.
#define ROUNDED(F, x, y) \
	F(x, y); \
	VPSLLD $15, x, Y6; \
	VPSRLD $31, Y6, Y6; \
	VPADDD BIAS32, x, x; \
	VPADDD Y6, x, x; \
	VPOR   y, x, x

// BRAIN works on the even elements in Y0, and the odd ones in Y2.
#define BRAIN(F) \
	VPAND    HIGH16, Y0, Y2; \
	VPAND    HIGH16, Y1, Y3; \
	VPSLLD   $16, Y0, Y0; \
	VPSLLD   $16, Y1, Y1; \
	ROUNDED(F, Y0, Y1); \
	ROUNDED(F, Y2, Y3); \
	VPSRLD   $16, Y0, Y0; \
	VPBLENDW $0xaa, Y2, Y0, Y0

KERNEL(·sumB16, BRAIN(SUMS))
KERNEL(·prodB16, BRAIN(PRODS))
KERNEL(·minB16, BRAIN(MINS))
KERNEL(·maxB16, BRAIN(MAXS))
