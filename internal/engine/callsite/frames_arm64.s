#include "textflag.h"

// func walkFrames(pcs *uintptr, n int)
TEXT ·walkFrames(SB), NOSPLIT|NOFRAME, $0-16
	MOVBU ·foreign(SB), R0
	CBNZ  R0, fromC

	MOVD pcs+0(FP), R0
	MOVD R29, R1
	MOVD n+8(FP), R2

frame:
	MOVD   8(R1), R3
	MOVD.P R3, 8(R0)
	SUB    $1, R2
	CBZ    R2, done
	MOVD   (R1), R3
	SUBS   R1, R3, R3 // a caller's frame is a little higher on the same stack
	BLE    end
	LSR    $16, R3, R4
	CBNZ   R4, end
	ADD    R3, R1
	B      frame

end:
	MOVD ZR, (R0)

done:
	RET

fromC:
	JMP ·captureForeign(SB)

// func Goroutine() uintptr
TEXT ·Goroutine(SB), NOSPLIT, $0-8
	MOVD g, R0
	MOVD R0, ret+0(FP)
	RET
