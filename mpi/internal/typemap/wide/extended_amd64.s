#include "textflag.h"

// func addExtended(x, y Extended) (z Extended)
TEXT ·addExtended(SB), NOSPLIT, $0-48
	MOVQ   $0, z_High+40(FP)
	FMOVX  x_Low+0(FP), F0
	FMOVX  y_Low+16(FP), F0
	FADDDP F0, F1
	FMOVXP F0, z_Low+32(FP)
	RET

// func mulExtended(x, y Extended) (z Extended)
TEXT ·mulExtended(SB), NOSPLIT, $0-48
	MOVQ   $0, z_High+40(FP)
	FMOVX  x_Low+0(FP), F0
	FMOVX  y_Low+16(FP), F0
	FMULDP F0, F1
	FMOVXP F0, z_Low+32(FP)
	RET
