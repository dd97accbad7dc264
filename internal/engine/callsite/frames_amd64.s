#include "textflag.h"

// func walkFrames(pcs *uintptr, n int)
TEXT ·walkFrames(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ pcs+0(FP), DI
	MOVQ BP, AX
	MOVQ n+8(FP), CX

frame:
	MOVQ 8(AX), DX
	MOVQ DX, (DI)
	DECQ CX
	JZ   done
	ADDQ $8, DI
	MOVQ (AX), DX
	SUBQ AX, DX          // a caller's frame is a little higher on the same stack
	JLE  end
	CMPQ DX, $(1<<16)
	JAE  end
	ADDQ DX, AX
	JMP  frame

end:
	MOVQ $0, (DI)

done:
	RET

// func Goroutine() uintptr
TEXT ·Goroutine(SB), NOSPLIT, $0-8
	MOVQ (TLS), AX
	MOVQ AX, ret+0(FP)
	RET
