// The three passes of labelPlanes. A vector has rows 0 to 15 of a group in its
// lower lane, and rows 16 to 31 in its upper one.

#include "go_asm.h"
#include "textflag.h"

// TWO interleaves the windows of two rows in each lane, and moves on. A window is
// the upper half of what is loaded, so no load passes the end of a row.
#define TWO(x, y) \
	VMOVDQU     (AX), x               \
	VINSERTI128 $1, (BX), y, y        \
	VMOVDQU     (AX)(R14*1), X8       \
	VINSERTI128 $1, (BX)(R14*1), Y8, Y8 \
	VPUNPCKHBW  Y8, y, y              \
	LEAQ        (AX)(R14*2), AX       \
	LEAQ        (BX)(R14*2), BX

// NIBBLES stores the two planes of byte k of a window.
#define NIBBLES(y, k) \
	VPAND   Y15, y, Y14                      \
	VMOVDQU Y14, (2*(k)*const_planeRows)(DI) \
	VPSRLW  $4, y, y                         \
	VPAND   Y15, y, y                        \
	VMOVDQU y, ((2*(k)+1)*const_planeRows)(DI)

// FOUR finishes the transposition for the four bytes from k on.
#define FOUR(unpack, k) \
	unpack      Y1, Y0, Y8    \
	unpack      Y3, Y2, Y9    \
	unpack      Y5, Y4, Y10   \
	unpack      Y7, Y6, Y11   \
	VPUNPCKLDQ  Y9, Y8, Y12   \
	VPUNPCKHDQ  Y9, Y8, Y8    \
	VPUNPCKLDQ  Y11, Y10, Y13 \
	VPUNPCKHDQ  Y11, Y10, Y10 \
	VPUNPCKLQDQ Y13, Y12, Y9  \
	VPUNPCKHQDQ Y13, Y12, Y12 \
	VPUNPCKLQDQ Y10, Y8, Y11  \
	VPUNPCKHQDQ Y10, Y8, Y8   \
	NIBBLES(Y9, k)            \
	NIBBLES(Y12, k+1)         \
	NIBBLES(Y11, k+2)         \
	NIBBLES(Y8, k+3)

// func splitAVX2(planes []plane, at int, rows []uint64, stride int, windows []window)
TEXT ·splitAVX2(SB), NOSPLIT, $0-88
	MOVQ         planes_base+0(FP), DI
	ADDQ         at+24(FP), DI
	MOVQ         rows_base+32(FP), SI
	MOVQ         stride+56(FP), R14
	SHLQ         $3, R14
	MOVQ         R14, R13
	SHLQ         $4, R13
	MOVQ         windows_base+64(FP), R8
	MOVQ         windows_len+72(FP), CX
	MOVL         $15, AX
	VMOVD        AX, X15
	VPBROADCASTB X15, Y15
	JMP          test

window:
	MOVL window_offset(R8), AX
	LEAQ -8(SI)(AX*1), AX
	LEAQ (AX)(R13*1), BX
	TWO(X0, Y0)
	TWO(X1, Y1)
	TWO(X2, Y2)
	TWO(X3, Y3)
	TWO(X4, Y4)
	TWO(X5, Y5)
	TWO(X6, Y6)
	TWO(X7, Y7)
	FOUR(VPUNPCKLWD, 0)
	CMPB window_wide(R8), $0
	JEQ  next
	FOUR(VPUNPCKHWD, 4)

next:
	ADDQ $window__size, R8
	ADDQ $(16*const_planeRows), DI

test:
	DECQ CX
	JGE  window
	VZEROUPPER
	RET

// func lookUpAVX2(result, planes []plane, p *planeMap)
TEXT ·lookUpAVX2(SB), NOSPLIT, $0-56
	MOVQ result_base+0(FP), DI
	MOVQ planes_base+24(FP), SI
	MOVQ p+48(FP), R15
	MOVQ planeMap_lookups(R15), R8
	XORL DX, DX

byte:
	MOVQ  planeMap_counts(R15)(DX*8), CX
	VPXOR Y0, Y0, Y0
	VPXOR Y1, Y1, Y1
	VPXOR Y2, Y2, Y2
	VPXOR Y3, Y3, Y3
	JMP   test

	PCALIGN $32

lookup:
	VBROADCASTI128 lookup_table(R8), Y4
	MOVQ           lookup_plane(R8), AX
	ADDQ           SI, AX
	VPSHUFB        (AX), Y4, Y5
	VPXOR          Y5, Y0, Y0
	VPSHUFB        32(AX), Y4, Y5
	VPXOR          Y5, Y1, Y1
	VPSHUFB        64(AX), Y4, Y5
	VPXOR          Y5, Y2, Y2
	VPSHUFB        96(AX), Y4, Y5
	VPXOR          Y5, Y3, Y3
	ADDQ           $lookup__size, R8

test:
	DECQ    CX
	JGE     lookup
	VMOVDQU Y0, (DI)
	VMOVDQU Y1, 32(DI)
	VMOVDQU Y2, 64(DI)
	VMOVDQU Y3, 96(DI)
	ADDQ    $const_planeRows, DI
	INCL    DX
	CMPL    DX, $8
	JCS     byte
	VZEROUPPER
	RET

// HALVES joins the four bytes of the result from k on. Y0 gets rows 0 to 3 of each
// lane, Y1 the next four, and so on.
#define HALVES(k) \
	VMOVDQU    ((k)*const_planeRows)(R8), Y0       \
	VMOVDQU    ((k+2)*const_planeRows)(R8), Y1     \
	VPUNPCKLBW ((k+1)*const_planeRows)(R8), Y0, Y4 \
	VPUNPCKHBW ((k+1)*const_planeRows)(R8), Y0, Y5 \
	VPUNPCKLBW ((k+3)*const_planeRows)(R8), Y1, Y6 \
	VPUNPCKHBW ((k+3)*const_planeRows)(R8), Y1, Y7 \
	VPUNPCKLWD Y6, Y4, Y0                          \
	VPUNPCKHWD Y6, Y4, Y1                          \
	VPUNPCKLWD Y7, Y5, Y2                          \
	VPUNPCKHWD Y7, Y5, Y3

// INORDER stores those by row.
#define INORDER(to) \
	VMOVDQU      X0, (to)       \
	VMOVDQU      X1, 16(to)     \
	VMOVDQU      X2, 32(to)     \
	VMOVDQU      X3, 48(to)     \
	VEXTRACTI128 $1, Y0, 64(to) \
	VEXTRACTI128 $1, Y1, 80(to) \
	VEXTRACTI128 $1, Y2, 96(to) \
	VEXTRACTI128 $1, Y3, 112(to)

// func joinAVX2(labels []uint32, rows, ahead []uint64, stride int, result *uint8) uint32
TEXT ·joinAVX2(SB), NOSPLIT, $128-92
	MOVQ labels_base+0(FP), DI
	MOVQ rows_base+24(FP), SI
	MOVQ ahead_base+48(FP), R13
	MOVQ stride+72(FP), R14
	SHLQ $3, R14
	LEAQ (R14)(R14*2), R12
	MOVQ result+80(FP), R8
	LEAQ upper-128(SP), R9
	HALVES(4)
	INORDER(R9)
	HALVES(0)
	INORDER(DI)

	VPOR         Y1, Y0, Y0
	VPOR         Y3, Y2, Y2
	VPOR         Y2, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPOR         X1, X0, X0
	VPEXTRQ      $1, X0, AX
	VMOVQ        X0, BX
	ORQ          AX, BX
	RORXQ        $32, BX, AX
	ORL          AX, BX
	MOVL         BX, ret+88(FP)
	CMPQ         R13, SI
	JEQ          start
	IMUL3Q       $const_groupRows, R14, CX
	ADDQ         R13, CX

prefetch:
	PREFETCHT0 (R13)
	PREFETCHT0 64(R13)
	ADDQ       $128, R13
	CMPQ       R13, CX
	JCS        prefetch

start:
	MOVL $(const_groupRows/4), CX

tags:
	MOVL       (R9), AX
	MOVL       AX, 12(SI)
	MOVL       4(R9), AX
	MOVL       AX, 12(SI)(R14*1)
	MOVL       8(R9), AX
	MOVL       AX, 12(SI)(R14*2)
	MOVL       12(R9), AX
	MOVL       AX, 12(SI)(R12*1)
	LEAQ       (SI)(R14*4), SI
	ADDQ       $16, R9
	DECL       CX
	JNE        tags
	VZEROUPPER
	RET
