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

// FETCH starts on the lines of DI bytes at SI.
#define FETCH \
	XORL       DX, DX     \
line:                     \
	PREFETCHT0 (SI)(DX*1) \
	ADDQ       $64, DX    \
	CMPQ       DX, DI     \
	JL         line

// func AwaitFetching(p *uint32, v uint32, polls int, data unsafe.Pointer, n int) bool
TEXT ·AwaitFetching(SB), NOSPLIT, $0-41
	MOVQ p+0(FP), AX
	MOVL v+8(FP), BX
	MOVQ polls+16(FP), CX
	MOVQ data+24(FP), SI
	MOVQ n+32(FP), DI

poll:
	MOVL (AX), R8
	FETCH
	CMPL R8, BX
	JEQ  done
	DECQ CX
	JLE  done
	PAUSE
	JMP  poll

done:
	CMPL  R8, BX
	SETEQ ret+40(FP)
	RET

// func Fetch(p unsafe.Pointer, n int)
TEXT ·Fetch(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), SI
	MOVQ n+8(FP), DI
	FETCH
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

// MOVE128 moves 128 bytes from SI to an aligned DI, and counts them off CX.
#define MOVE128(STORE) \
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
	SUBQ    $128, CX

#define CLAIM BYTE $0x0f; BYTE $0x0d; BYTE $0x0c; BYTE $0x07 // PREFETCHW (DI)(AX*1)

#define AHEAD 1024

// copyCached claims the lines of dst ahead, because stores alone take lines from another core one at a
// time. It claims nothing past the end, which that core may be using.
//
// func copyCached(dst, src *byte, n int)
TEXT ·copyCached(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	CMPQ CX, $AHEAD
	JLE  tail
	XORL AX, AX

lead:
	CLAIM
	ADDQ $64, AX
	CMPQ AX, $AHEAD
	JL   lead
	PCALIGN $32

body:
	CLAIM
	ADDQ $64, AX
	CLAIM
	SUBQ $64, AX
	MOVE128(VMOVDQA)
	CMPQ CX, $AHEAD
	JG   body

tail:
	MOVE128(VMOVDQA)
	JNZ tail
	VZEROUPPER
	RET

// func copyStreaming(dst, src *byte, n int)
TEXT ·copyStreaming(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX

loop:
	MOVE128(VMOVNTDQ)
	JNZ loop
	VZEROUPPER
	SFENCE
	RET

// func copyString(dst, src *byte, n int)
TEXT ·copyString(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	REP
	MOVSB
	RET
