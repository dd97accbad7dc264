#include "textflag.h"

// func walkFrames(s *site)
TEXT ·walkFrames(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ s+0(FP), DI
	MOVQ BP, AX
	MOVQ $8, CX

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
