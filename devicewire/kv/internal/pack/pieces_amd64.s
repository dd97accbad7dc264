#include "textflag.h"

// Each loop copies count pieces of width bytes, a multiple of 64.
//   DI packed   SI cache   BX offsets   CX pieces left   DX width   R8 ahead

// PIECE points R9 at the current piece and R10 at the one to prefetch.
#define PIECE \
	MOVQ    (BX), R9;        \
	ADDQ    SI, R9;          \
	LEAQ    -1(CX), R10;     \
	CMPQ    R10, R8;         \
	CMOVQGT R8, R10;         \
	MOVQ    (BX)(R10*8), R10; \
	ADDQ    SI, R10;         \
	XORL    AX, AX

#define NEXT(line, piece) \
	ADDQ $64, AX; \
	CMPQ AX, DX;  \
	JB   line;    \
	ADDQ DX, DI;  \
	ADDQ $8, BX;  \
	DECQ CX;      \
	JNZ  piece

// func gatherLines(packed, cache *byte, offsets *int, count, width, ahead int)
TEXT ·gatherLines(SB), NOSPLIT, $0-48
	MOVQ packed+0(FP), DI
	MOVQ cache+8(FP), SI
	MOVQ offsets+16(FP), BX
	MOVQ count+24(FP), CX
	MOVQ width+32(FP), DX
	MOVQ ahead+40(FP), R8

piece:
	PIECE

line:
	PREFETCHT1 (R10)(AX*1)
	VMOVDQU    (R9)(AX*1), Y0
	VMOVDQU    32(R9)(AX*1), Y1
	VMOVDQU    Y0, (DI)(AX*1)
	VMOVDQU    Y1, 32(DI)(AX*1)
	NEXT(line, piece)
	VZEROUPPER
	RET

// func scatterLines(cache, packed *byte, offsets *int, count, width, ahead int)
TEXT ·scatterLines(SB), NOSPLIT, $0-48
	MOVQ cache+0(FP), SI
	MOVQ packed+8(FP), DI
	MOVQ offsets+16(FP), BX
	MOVQ count+24(FP), CX
	MOVQ width+32(FP), DX
	MOVQ ahead+40(FP), R8

piece:
	PIECE

line:
	PREFETCHT1 (R10)(AX*1)
	VMOVDQU    (DI)(AX*1), Y0
	VMOVDQU    32(DI)(AX*1), Y1
	VMOVDQU    Y0, (R9)(AX*1)
	VMOVDQU    Y1, 32(R9)(AX*1)
	NEXT(line, piece)
	VZEROUPPER
	RET

// func streamLines(cache, packed *byte, offsets *int, count, width int)
TEXT ·streamLines(SB), NOSPLIT, $0-40
	MOVQ cache+0(FP), SI
	MOVQ packed+8(FP), DI
	MOVQ offsets+16(FP), BX
	MOVQ count+24(FP), CX
	MOVQ width+32(FP), DX

piece:
	MOVQ (BX), R9
	ADDQ SI, R9
	XORL AX, AX

line:
	PREFETCHT0 2048(DI)(AX*1)
	VMOVDQU    (DI)(AX*1), Y0
	VMOVDQU    32(DI)(AX*1), Y1
	VMOVNTDQ   Y0, (R9)(AX*1)
	VMOVNTDQ   Y1, 32(R9)(AX*1)
	NEXT(line, piece)
	SFENCE
	VZEROUPPER
	RET
