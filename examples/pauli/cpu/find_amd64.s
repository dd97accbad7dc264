// The kernels that list rows by their labels. Each has a Go twin in kernels.go or kernels_channel.go.

#include "go_asm.h"
#include "textflag.h"

DATA lanes<>+0(SB)/8, $0x0706050403020100
DATA lanes<>+8(SB)/8, $0x0f0e0d0c0b0a0908
GLOBL lanes<>(SB), RODATA|NOPTR, $16

// EIGHT lists the hits among the labels at the given offset. DI moves on as if all
// were hits, and DX counts down the misses.
#define EIGHT(at) \
	VPAND     at(SI), Y0, Y4   \
	VPCMPEQD  Y3, Y4, Y4       \
	VMOVMSKPS Y4, AX           \
	VPMOVZXBD (R8)(AX*8), Y4   \
	VPADDD    Y2, Y4, Y4       \
	VMOVDQU   Y4, at(DI)(DX*4) \
	POPCNTL   AX, AX           \
	SUBQ      AX, DX           \
	VPADDD    Y1, Y2, Y2

// func findAVX2(hits, labels []uint32, mask uint32) int
TEXT ·findAVX2(SB), NOSPLIT, $0-64
	MOVQ         hits_base+0(FP), DI
	MOVQ         labels_base+24(FP), SI
	MOVQ         labels_len+32(FP), CX
	LEAQ         (SI)(CX*4), CX
	LEAQ         ·clearBits(SB), R8
	MOVL         mask+48(FP), AX
	VMOVD        AX, X0
	VPBROADCASTD X0, Y0
	MOVL         $8, AX
	VMOVD        AX, X1
	VPBROADCASTD X1, Y1
	VPXOR        Y2, Y2, Y2       // the first row of this vector
	VPXOR        Y3, Y3, Y3
	XORL         DX, DX

	PCALIGN $32

loop:
	EIGHT(0)
	EIGHT(32)
	EIGHT(64)
	EIGHT(96)
	ADDQ $128, DI
	ADDQ $128, SI
	CMPQ SI, CX
	JCS  loop

	SUBQ hits_base+0(FP), DI
	SHRQ $2, DI
	ADDQ DI, DX
	MOVQ DX, ret+56(FP)
	VZEROUPPER
	RET

// LIST appends to a list the rows of Y2 for the bits of a byte.
#define LIST(byte, end) \
	VPMOVZXBD (R8)(byte*8), Y4 \
	VPADDD    Y2, Y4, Y4       \
	VMOVDQU   Y4, (end)        \
	POPCNTL   byte, byte       \
	LEAQ      (end)(byte*4), end

// SORT lists the others and the sources among the labels at the given offset.
#define SORT(at) \
	VMOVDQU   at(SI), Y4 \
	VPSLLVD   Y0, Y4, Y4 \
	VMOVMSKPS Y4, BX     \
	VPADDD    Y4, Y4, Y4 \
	VMOVMSKPS Y4, AX     \
	ANDNL     BX, AX, BX \
	LIST(AX, DI)         \
	LIST(BX, DX)         \
	VPADDD    Y1, Y2, Y2

// func findDampedAVX2(others, sources, labels []uint32, slot int) (o, s int)
TEXT ·findDampedAVX2(SB), NOSPLIT, $0-96
	MOVQ         others_base+0(FP), DI
	MOVQ         sources_base+24(FP), DX
	MOVQ         labels_base+48(FP), SI
	MOVQ         labels_len+56(FP), CX
	LEAQ         (SI)(CX*4), CX
	LEAQ         ·setBits(SB), R8
	MOVL         $30, AX
	SUBQ         slot+72(FP), AX
	VMOVD        AX, X0
	VPBROADCASTD X0, Y0           // takes the second probe to the sign
	MOVL         $8, AX
	VMOVD        AX, X1
	VPBROADCASTD X1, Y1
	VPXOR        Y2, Y2, Y2       // the first row of this vector

	PCALIGN $32

loop:
	SORT(0)
	SORT(32)
	SORT(64)
	SORT(96)
	ADDQ $128, SI
	CMPQ SI, CX
	JCS  loop

	SUBQ others_base+0(FP), DI
	SHRQ $2, DI
	MOVQ DI, o+80(FP)
	SUBQ sources_base+24(FP), DX
	SHRQ $2, DX
	MOVQ DX, s+88(FP)
	VZEROUPPER
	RET

// func findAVX512(hits, labels []uint32, mask uint32) int
TEXT ·findAVX512(SB), NOSPLIT, $0-64
	MOVQ         hits_base+0(FP), DI
	MOVQ         labels_base+24(FP), SI
	MOVQ         labels_len+32(FP), CX
	LEAQ         (SI)(CX*4), CX
	MOVL         mask+48(FP), AX
	VPBROADCASTD AX, Z0
	MOVL         $16, AX
	VPBROADCASTD AX, Z1
	VPMOVZXBD    lanes<>(SB), Z2  // the rows of this vector
	XORL         DX, DX

	PCALIGN $32

loop:
	VPTESTMD    (SI), Z0, K1
	VMOVDQA64   Z2, Z4            // merging into a fresh copy avoids a false dependency
	VPCOMPRESSD Z2, K1, Z4
	VMOVDQU32   Z4, (DI)(DX*4)
	KMOVW       K1, AX
	POPCNTL     AX, AX
	ADDQ        AX, DX
	VPADDD      Z1, Z2, Z2
	ADDQ        $64, SI
	CMPQ        SI, CX
	JCS         loop
	MOVQ        DX, ret+56(FP)
	VZEROUPPER
	RET

// LIST16 appends to a list the rows of Z2 for the bits of a mask.
#define LIST16(k, end) \
	VMOVDQA64   Z2, Z4    \
	VPCOMPRESSD Z2, k, Z4 \
	VMOVDQU32   Z4, (end) \
	KMOVW       k, AX     \
	POPCNTL     AX, AX    \
	LEAQ        (end)(AX*4), end

// func findDampedAVX512(others, sources, labels []uint32, slot int) (o, s int)
TEXT ·findDampedAVX512(SB), NOSPLIT, $0-96
	MOVQ         others_base+0(FP), DI
	MOVQ         sources_base+24(FP), DX
	MOVQ         labels_base+48(FP), SI
	MOVQ         labels_len+56(FP), CX
	LEAQ         (SI)(CX*4), CX
	MOVQ         slot+72(FP), BX
	MOVL         $1, AX
	SHLXL        BX, AX, AX
	VPBROADCASTD AX, Z0           // the first probe
	VPADDD       Z0, Z0, Z5       // the second
	VPORD        Z0, Z5, Z6
	MOVL         $16, AX
	VPBROADCASTD AX, Z1
	VPMOVZXBD    lanes<>(SB), Z2  // the rows of this vector

	PCALIGN $32

loop:
	VPANDD   (SI), Z6, Z3
	VPTESTMD Z3, Z0, K1
	VPCMPEQD Z3, Z5, K2
	LIST16(K1, DI)
	LIST16(K2, DX)
	VPADDD   Z1, Z2, Z2
	ADDQ     $64, SI
	CMPQ     SI, CX
	JCS      loop

	SUBQ others_base+0(FP), DI
	SHRQ $2, DI
	MOVQ DI, o+80(FP)
	SUBQ sources_base+24(FP), DX
	SHRQ $2, DX
	MOVQ DX, s+88(FP)
	VZEROUPPER
	RET
