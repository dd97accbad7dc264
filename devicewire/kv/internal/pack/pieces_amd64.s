#include "textflag.h"

// Both loops copy count pieces, at least one, whose width is a multiple of 64.

// BURST is in lines. Fetching a burst and then copying an earlier one keeps more
// misses in flight than alternating does.
#define BURST 64

// func gatherLines(packed, cache *byte, offsets *int, count, width int, stream bool)
TEXT ·gatherLines(SB), NOSPLIT, $0-41
	MOVQ packed+0(FP), DI
	MOVQ cache+8(FP), SI
	MOVQ offsets+16(FP), BX
	MOVQ count+24(FP), CX
	MOVQ width+32(FP), DX
	MOVB stream+40(FP), R13
	LEAQ (BX)(CX*8), CX     // the end of offsets

	// Two cursors, each the next offset, a line and the end of its piece.
	MOVQ (BX), R8       // copying: BX, R8, R9
	ADDQ SI, R8
	LEAQ (R8)(DX*1), R9
	ADDQ $8, BX
	MOVQ BX, R10        // fetching: R10, R11, R12
	MOVQ R8, R11
	MOVQ R9, R12
	MOVL $(3*BURST), AX

fetch:
	CMPQ R11, R12
	JB   fetchLine
	CMPQ R10, CX
	JAE  fetched
	MOVQ (R10), R11
	ADDQ SI, R11
	LEAQ (R11)(DX*1), R12
	ADDQ $8, R10

fetchLine:
	PREFETCHT1 (R11)
	ADDQ       $64, R11
	DECL       AX
	JNZ        fetch

fetched:
	MOVL $BURST, AX

copy:
	CMPQ R8, R9
	JB   copyLine
	CMPQ BX, CX
	JAE  done
	MOVQ (BX), R8
	ADDQ SI, R8
	LEAQ (R8)(DX*1), R9
	ADDQ $8, BX

copyLine:
	VMOVDQU (R8), Y0
	VMOVDQU 32(R8), Y1
	TESTB   R13, R13
	JNZ     streamLine
	VMOVDQU Y0, (DI)
	VMOVDQU Y1, 32(DI)

stored:
	ADDQ $64, R8
	ADDQ $64, DI
	DECL AX
	JNZ  copy
	MOVL $BURST, AX
	JMP  fetch

streamLine:
	VMOVNTDQ Y0, (DI)
	VMOVNTDQ Y1, 32(DI)
	JMP      stored

done:
	SFENCE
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
	PREFETCHT1 4096(DI)(AX*1)
	VMOVDQU    (DI)(AX*1), Y0
	VMOVDQU    32(DI)(AX*1), Y1
	VMOVNTDQ   Y0, (R9)(AX*1)
	VMOVNTDQ   Y1, 32(R9)(AX*1)
	ADDQ       $64, AX
	CMPQ       AX, DX
	JB         line
	ADDQ       DX, DI
	ADDQ       $8, BX
	DECQ       CX
	JNZ        piece
	SFENCE
	VZEROUPPER
	RET
