//go:build !race

#include "textflag.h"

// func Await(p *uint32, v uint32, polls int) bool
TEXT ·Await(SB), NOSPLIT, $0-25
	MOVQ p+0(FP), AX
	MOVL v+8(FP), BX
	MOVQ polls+16(FP), CX

poll:
	CMPL (AX), BX
	JEQ  found
	PAUSE
	DECQ CX
	JG   poll
	MOVB $0, ret+24(FP)
	RET

found:
	MOVB $1, ret+24(FP)
	RET

// func Claim(p unsafe.Pointer, n int)
TEXT ·Claim(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), AX
	MOVQ n+8(FP), CX

line:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX)
	ADDQ $64, AX
	SUBQ $64, CX
	JG   line
	RET

// COPY moves CX bytes, a positive multiple of 128, from SI to an aligned DI.
#define COPY(STORE) \
loop:                  \
	VMOVDQU (SI), Y0   \
	VMOVDQU 32(SI), Y1 \
	VMOVDQU 64(SI), Y2 \
	VMOVDQU 96(SI), Y3 \
	STORE   Y0, (DI)   \
	STORE   Y1, 32(DI) \
	STORE   Y2, 64(DI) \
	STORE   Y3, 96(DI) \
	ADDQ    $128, SI   \
	ADDQ    $128, DI   \
	SUBQ    $128, CX   \
	JNZ     loop       \
	VZEROUPPER

// func copyCached(dst, src *byte, n int)
TEXT ·copyCached(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	COPY(VMOVDQA)
	RET

// func copyStreaming(dst, src *byte, n int)
TEXT ·copyStreaming(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	COPY(VMOVNTDQ)
	SFENCE
	RET
