//go:build !purego

#include "textflag.h"

// Go's assembler lacks most of these instructions, so all are encoded here and
// vector registers are plain numbers. I3 sets d = n op m on 128 bits.
#define I3(code, size, d, n, m) WORD $((code) | ((size)<<22) | ((m)<<16) | ((n)<<5) | (d))
#define I2(code, d, n)          I3(code, 0, d, n, 0)

// Integer lanes have 8<<size bits.
#define iADD   0x4e208400
#define iSUB   0x6e208400
#define iMUL   0x4e209c00
#define iSMAX  0x4e206400
#define iSMIN  0x4e206c00
#define iUMAX  0x6e206400
#define iUMIN  0x6e206c00
#define iCMGT  0x4e203400
#define iCMHI  0x6e203400
#define iCMTST 0x4e208c00
#define iZIP1  0x4e003800
#define iZIP2  0x4e007800
#define iUZP2  0x4e005800

// These take size 0.
#define iAND    0x4e201c00
#define iORR    0x4ea01c00
#define iORN    0x4ee01c00
#define iEOR    0x6e201c00
#define iBIT    0x6ea01c00
#define iBIF    0x6ee01c00
#define iFCVTL  0x0e217800
#define iFCVTL2 0x4e217800
#define iFCVTN  0x0e216800
#define iFCVTN2 0x4e216800

// Float lanes have 32<<size bits. FMIN and FMAX already order zeros as Go does.
#define iFADD  0x4e20d400
#define iFMUL  0x6e20dc00
#define iFMIN  0x4ea0f400
#define iFMAX  0x4e20f400
#define iFCMEQ 0x4e20e400

#define ZERO   20
#define BIAS32 21 // 0x00007fff
#define BIT16  22 // 0x00010000

// KERNEL defines a loop over n bytes. OP(code, size, x, y) sets x = x op y, and
// may spoil y and registers 16 to 19.
#define KERNEL(name, OP, code, size) \
TEXT name(SB), NOSPLIT, $0-32; \
	MOVD   dst+0(FP), R0; \
	MOVD   a+8(FP), R1; \
	MOVD   b+16(FP), R2; \
	MOVD   n+24(FP), R3; \
	VEOR   V20.B16, V20.B16, V20.B16; \
	MOVD   $0x7fff, R4; \
	VDUP   R4, V21.S4; \
	MOVD   $0x10000, R4; \
	VDUP   R4, V22.S4; \
	TBZ    $5, R3, four; \
	VLD1.P 32(R1), [V0.B16, V1.B16]; \
	VLD1.P 32(R2), [V4.B16, V5.B16]; \
	OP(code, size, 0, 4); \
	OP(code, size, 1, 5); \
	VST1.P [V0.B16, V1.B16], 32(R0); \
four: \
	SUBS   $64, R3; \
	BLT    done; \
	VLD1.P 64(R1), [V0.B16, V1.B16, V2.B16, V3.B16]; \
	VLD1.P 64(R2), [V4.B16, V5.B16, V6.B16, V7.B16]; \
	OP(code, size, 0, 4); \
	OP(code, size, 1, 5); \
	OP(code, size, 2, 6); \
	OP(code, size, 3, 7); \
	VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0); \
	B      four; \
done: \
	RET

#define PLAIN(code, size, x, y) I3(code, size, x, x, y)

KERNEL(·and8, PLAIN, iAND, 0)
KERNEL(·or8, PLAIN, iORR, 0)
KERNEL(·xor8, PLAIN, iEOR, 0)
KERNEL(·sum8, PLAIN, iADD, 0)
KERNEL(·sum16, PLAIN, iADD, 1)
KERNEL(·sum32, PLAIN, iADD, 2)
KERNEL(·sum64, PLAIN, iADD, 3)
KERNEL(·prod8, PLAIN, iMUL, 0)
KERNEL(·prod16, PLAIN, iMUL, 1)
KERNEL(·prod32, PLAIN, iMUL, 2)

// 64-bit lanes compare, and then take y where x is greater, or where it is not.
#define LESSER(code, size, x, y)  I3(code, size, 16, x, y); I3(iBIT, 0, x, y, 16)
#define GREATER(code, size, x, y) I3(code, size, 16, x, y); I3(iBIF, 0, x, y, 16)

KERNEL(·minI8, PLAIN, iSMIN, 0)
KERNEL(·minI16, PLAIN, iSMIN, 1)
KERNEL(·minI32, PLAIN, iSMIN, 2)
KERNEL(·minI64, LESSER, iCMGT, 3)
KERNEL(·minU8, PLAIN, iUMIN, 0)
KERNEL(·minU16, PLAIN, iUMIN, 1)
KERNEL(·minU32, PLAIN, iUMIN, 2)
KERNEL(·minU64, LESSER, iCMHI, 3)
KERNEL(·maxI8, PLAIN, iSMAX, 0)
KERNEL(·maxI16, PLAIN, iSMAX, 1)
KERNEL(·maxI32, PLAIN, iSMAX, 2)
KERNEL(·maxI64, GREATER, iCMGT, 3)
KERNEL(·maxU8, PLAIN, iUMAX, 0)
KERNEL(·maxU16, PLAIN, iUMAX, 1)
KERNEL(·maxU32, PLAIN, iUMAX, 2)
KERNEL(·maxU64, GREATER, iCMHI, 3)

// LOGICAL turns what is not zero into -1, combines that, and negates it.
#define LOGICAL(code, size, x, y) \
	I3(iCMTST, size, x, x, x); \
	I3(iCMTST, size, y, y, y); \
	I3(code, 0, x, x, y); \
	I3(iSUB, size, x, ZERO, x)

KERNEL(·both8, LOGICAL, iAND, 0)
KERNEL(·both16, LOGICAL, iAND, 1)
KERNEL(·both32, LOGICAL, iAND, 2)
KERNEL(·both64, LOGICAL, iAND, 3)
KERNEL(·either8, LOGICAL, iORR, 0)
KERNEL(·either16, LOGICAL, iORR, 1)
KERNEL(·either32, LOGICAL, iORR, 2)
KERNEL(·either64, LOGICAL, iORR, 3)
KERNEL(·differ8, LOGICAL, iEOR, 0)
KERNEL(·differ16, LOGICAL, iEOR, 1)
KERNEL(·differ32, LOGICAL, iEOR, 2)
KERNEL(·differ64, LOGICAL, iEOR, 3)

// ORDERED also sets y to the mask of results that are not NaN.
#define ORDERED(code, size, x, y) I3(code, size, x, x, y); I3(iFCMEQ, size, y, x, x)
#define FLOAT(code, size, x, y)   ORDERED(code, size, x, y); I3(iORN, 0, x, x, y)

KERNEL(·sumF32, FLOAT, iFADD, 0)
KERNEL(·prodF32, FLOAT, iFMUL, 0)
KERNEL(·minF32, FLOAT, iFMIN, 0)
KERNEL(·maxF32, FLOAT, iFMAX, 0)
KERNEL(·sumF64, FLOAT, iFADD, 1)
KERNEL(·prodF64, FLOAT, iFMUL, 1)
KERNEL(·minF64, FLOAT, iFMIN, 1)
KERNEL(·maxF64, FLOAT, iFMAX, 1)

#define HALF(code, size, x, y) \
	I2(iFCVTL, 16, x); \
	I2(iFCVTL, 17, y); \
	I2(iFCVTL2, 18, x); \
	I2(iFCVTL2, 19, y); \
	FLOAT(code, size, 16, 17); \
	FLOAT(code, size, 18, 19); \
	I2(iFCVTN, x, 16); \
	I2(iFCVTN2, x, 18)

KERNEL(·sumF16, HALF, iFADD, 0)
KERNEL(·prodF16, HALF, iFMUL, 0)
KERNEL(·minF16, HALF, iFMIN, 0)
KERNEL(·maxF16, HALF, iFMAX, 0)

// ROUNDED leaves the nearest bfloat16 to x op y in the high halves of x.
#define ROUNDED(code, x, y, spare) \
	ORDERED(code, 0, x, y); \
	I3(iCMTST, 2, spare, x, BIT16); \
	I3(iADD, 2, x, x, BIAS32); \
	I3(iSUB, 2, x, x, spare); \
	I3(iORN, 0, x, x, y)

#define BRAIN(code, size, x, y) \
	I3(iZIP1, 1, 16, ZERO, x); \
	I3(iZIP1, 1, 17, ZERO, y); \
	I3(iZIP2, 1, 18, ZERO, x); \
	I3(iZIP2, 1, 19, ZERO, y); \
	ROUNDED(code, 16, 17, x); \
	ROUNDED(code, 18, 19, y); \
	I3(iUZP2, 1, x, 16, 18)

KERNEL(·sumB16, BRAIN, iFADD, 0)
KERNEL(·prodB16, BRAIN, iFMUL, 0)
KERNEL(·minB16, BRAIN, iFMIN, 0)
KERNEL(·maxB16, BRAIN, iFMAX, 0)
