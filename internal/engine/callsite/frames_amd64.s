#include "textflag.h"

// func walkFrames(pcs *uintptr, n int)
TEXT ·walkFrames(SB), NOSPLIT|NOFRAME, $0-16
	CMPB ·foreign(SB), $0
	JNE  fromC
	MOVQ pcs+0(FP), DI
	MOVQ n+8(FP), CX
	LEAQ -8(DI)(CX*8), CX // the last place
	MOVQ BP, AX

frame:
	MOVQ 8(AX), DX
	MOVQ DX, (DI)
	CMPQ DI, CX
	JEQ  done
	ADDQ $8, DI
	MOVQ AX, DX
	MOVQ (AX), AX         // only this load is on the path from one frame to the next
	SUBQ AX, DX
	CMPQ DX, $-(1<<16)    // a caller's frame is a little higher on the same stack
	JHI  frame
	MOVQ $0, (DI)

done:
	RET

fromC:
	JMP ·captureForeign(SB)

// func Goroutine() uintptr
TEXT ·Goroutine(SB), NOSPLIT, $0-8
	MOVQ (TLS), AX
	MOVQ AX, ret+0(FP)
	RET
