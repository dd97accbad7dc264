// The kernels that label rows by tables and by bit matrices. labelGo defines what they do.

#include "go_asm.h"
#include "textflag.h"

// func labelAVX2(labels []uint32, rows, ahead []uint64, stride int, m *labeler) uint32
TEXT ·labelAVX2(SB), NOSPLIT, $16-92
	MOVQ labels_base+0(FP), DI
	MOVQ labels_len+8(FP), AX
	LEAQ (DI)(AX*4), AX
	MOVQ AX, end-8(SP)
	MOVQ rows_base+24(FP), SI
	MOVQ ahead_base+48(FP), R13
	SUBQ SI, R13
	MOVQ stride+72(FP), R14
	MOVQ m+80(FP), R15
	MOVQ labeler_offsets(R15), AX
	MOVQ (labeler_offsets+8)(R15), BX
	LEAQ (AX)(BX*4), R11
	XORL R12, R12

	PCALIGN $32

row:
	PREFETCHT1 (SI)(R13*1)
	XORL       DX, DX
	XORL       R8, R8
	MOVQ       labeler_offsets(R15), R10
	MOVQ       labeler_tables(R15), R9

piece:
	MOVL    (R10), AX
	MOVL    (SI)(AX*1), AX
	MOVBLZX AL, BX
	MOVBLZX AH, CX
	SHRL    $16, AX
	XORQ    (R9)(BX*8), DX
	XORQ    2048(R9)(CX*8), R8
	MOVBLZX AL, BX
	SHRL    $8, AX
	XORQ    4096(R9)(BX*8), DX
	XORQ    6144(R9)(AX*8), R8
	ADDQ    $8192, R9
	ADDQ    $4, R10
	CMPQ    R10, R11
	JCS     piece

	XORQ    R8, DX
	MOVL    DX, (DI)
	ORL     DX, R12
	SHRQ    $32, DX
	MOVL    DX, 12(SI)
	LEAQ    (SI)(R14*8), SI
	ADDQ    $4, DI
	CMPQ    DI, end-8(SP)
	JCS     row
	MOVL    R12, ret+88(FP)
	RET

// byRow turns eight result bytes of eight rows into the rows' lower halves and upper halves.
DATA byRow<>+0(SB)/8, $0x1911090118100800
DATA byRow<>+8(SB)/8, $0x1b130b031a120a02
DATA byRow<>+16(SB)/8, $0x1d150d051c140c04
DATA byRow<>+24(SB)/8, $0x1f170f071e160e06
DATA byRow<>+32(SB)/8, $0x3931292138302820
DATA byRow<>+40(SB)/8, $0x3b332b233a322a22
DATA byRow<>+48(SB)/8, $0x3d352d253c342c24
DATA byRow<>+56(SB)/8, $0x3f372f273e362e26
GLOBL byRow<>(SB), RODATA|NOPTR, $64

// CHUNKS loads 16 bytes from each of eight rows into Z1 and Z2. It moves AX.
#define CHUNKS \
	VMOVDQU      (AX), X1                 \
	VINSERTI128  $1, (AX)(R14*1), Y1, Y1  \
	VINSERTI32X4 $2, (AX)(R14*2), Z1, Z1  \
	VINSERTI32X4 $3, (AX)(R12*1), Z1, Z1  \
	LEAQ         (AX)(R14*4), AX          \
	VMOVDQU      (AX), X2                 \
	VINSERTI128  $1, (AX)(R14*1), Y2, Y2  \
	VINSERTI32X4 $2, (AX)(R14*2), Z2, Z2  \
	VINSERTI32X4 $3, (AX)(R12*1), Z2, Z2

// TAGS writes the four lanes of x to the upper halves of the tags of four rows.
#define TAGS(x, at) \
	VMOVD   x, 12(at)            \
	VPEXTRD $1, x, 12(at)(R14*1) \
	VPEXTRD $2, x, 12(at)(R14*2) \
	VPEXTRD $3, x, 12(at)(R12*1)

// func labelGFNI(labels []uint32, rows, ahead []uint64, stride int, m *labeler) uint32
//
// It takes eight rows at a time. The last eight may repeat some, which does no harm.
TEXT ·labelGFNI(SB), NOSPLIT, $0-92
	MOVQ      labels_base+0(FP), DI
	MOVQ      ahead_base+48(FP), R13
	SUBQ      rows_base+24(FP), R13
	MOVQ      stride+72(FP), R14
	SHLQ      $3, R14
	LEAQ      (R14)(R14*2), R12
	MOVQ      m+80(FP), R15
	MOVQ      labeler_chunks(R15), AX
	MOVQ      (labeler_chunks+8)(R15), BX
	LEAQ      (AX)(BX*8), R11
	MOVQ      labels_len+8(FP), R8
	SUBQ      $8, R8                     // the first row of the last eight
	VMOVDQU64 byRow<>(SB), Z8
	VPXOR     Y10, Y10, Y10
	XORL      DX, DX

	PCALIGN $32

eight:
	MOVQ  DX, SI
	IMULQ R14, SI
	ADDQ  rows_base+24(FP), SI
	TESTQ R13, R13
	JEQ   first
	LEAQ  (SI)(R13*1), AX
	LEAQ  (AX)(R14*8), BX

prefetch:
	PREFETCHT1 (AX)
	ADDQ       $64, AX
	CMPQ       AX, BX
	JCS        prefetch

first:
	MOVQ  labeler_chunks(R15), R10
	MOVQ  labeler_matrices(R15), R9
	VPXOR Y0, Y0, Y0

chunk:
	MOVL chunk_offset(R10), AX
	ADDQ SI, AX
	CHUNKS
	MOVL chunk_matrices(R10), CX

matrix:
	VMOVDQU64      byteMatrix_pick(R9), Z3
	VPERMI2B       Z2, Z1, Z3
	VGF2P8AFFINEQB $0, byteMatrix_bits(R9), Z3, Z3
	VPXORQ         Z3, Z0, Z0
	ADDQ           $byteMatrix__size, R9
	DECL           CX
	JNE            matrix

	ADDQ $chunk__size, R10
	CMPQ R10, R11
	JCS  chunk

	VPERMB        Z0, Z8, Z0
	VMOVDQU       Y0, (DI)(DX*4)
	VPOR          Y0, Y10, Y10
	VEXTRACTI32X4 $2, Z0, X1
	VEXTRACTI32X4 $3, Z0, X2
	LEAQ          (SI)(R14*4), AX
	TAGS(X1, SI)
	TAGS(X2, AX)
	CMPQ          DX, R8
	JEQ           done
	ADDQ          $8, DX
	CMPQ          DX, R8
	CMOVQHI       R8, DX
	JMP           eight

done:
	VEXTRACTI128 $1, Y10, X1
	VPOR         X1, X10, X1
	VPEXTRQ      $1, X1, AX
	VMOVQ        X1, BX
	ORQ          AX, BX
	RORXQ        $32, BX, AX
	ORL          AX, BX
	MOVL         BX, ret+88(FP)
	VZEROUPPER
	RET
