// The product of a row and a step's axis, for the kernels that make or pair terms.
// R14 is a row's size in bytes. Most rows end within 32 bytes of their tag, so the
// last 32 bytes have a path of their own. In the shortest rows they cover the tag.

DATA signAndTag<>+0(SB)/8, $0x8000000000000000
DATA signAndTag<>+8(SB)/8, $0xffffffffffffffff
GLOBL signAndTag<>(SB), RODATA|NOPTR, $16

// AXIS loads what the other macros need of a step: its change into R11, and the last
// 32 bytes of that into Y4; its sin and the change of a tag into X5; and into X6, X7 and X12
// what takes the sign of a product out of a tag. It overwrites BX.
#define AXIS(st) \
	MOVQ    step_change(st), R11               \
	VMOVDQU -32(R11)(R14*1), Y4                \
	VMOVSD  step_sin(st), X5                   \
	VMOVHPD (8*const_tagWord)(R11), X5, X5     \
	MOVL    $31, BX                            \
	SUBQ    step_slot(st), BX                  \
	VMOVQ   BX, X6                             \
	MOVL    $64, BX                            \
	SUBQ    step_odd(st), BX                   \
	VMOVQ   BX, X12                            \
	VMOVHPD signAndTag<>+8(SB), X12, X12       \
	VMOVDQU signAndTag<>(SB), X7

// SIGN puts the sign bit of a row's product into the lower lane of x, and the row's
// tag into the upper one. It overwrites X13.
#define SIGN(row, x) \
	VMOVDDUP (8*const_tagWord)(row), x \
	VPSLLVQ  X12, x, X13               \
	VPSLLVQ  X6, x, x                  \
	VPAND    X7, x, x                  \
	VPXOR    X13, x, x

// KEYMASK sets in Y3 the bits of a row's last 32 bytes that belong to its string.
#define KEYMASK \
	VPCMPEQD   Y3, Y3, Y3        \
	CMPQ       R14, $32          \
	JNE        2(PC)             \
	VPERM2I128 $8, Y3, Y3, Y3

// DIFFER clears the zero flag unless the string of one row is the other's times the
// axis. It needs KEYMASK, and overwrites at, Y0 and Y1.
#define DIFFER(a, b, at) \
	VPXOR -32(a)(R14*1), Y4, Y0 \
	VPXOR -32(b)(R14*1), Y0, Y0 \
	MOVQ  R14, at               \
	SUBQ  $48, at               \
	JLE   compared              \
words:                          \
	VMOVDQU (a)(at*1), X1       \
	VPXOR (b)(at*1), X1, X1     \
	VPXOR (R11)(at*1), X1, X1   \
	VPOR  Y1, Y0, Y0            \
	SUBQ  $16, at               \
	JNE   words                 \
compared:                       \
	VPTEST Y3, Y0

// DESCENT loads what DESCEND needs of a step, and of the shard in R15. The caller then
// puts the shard's hashes into R15. It takes eight bytes of the frame.
#define DESCENT(st) \
	MOVQ shard_stride(R15), R14 \
	SHLQ $3, R14                \
	AXIS(st)                    \
	MOVL step_flips(st), BX     \
	MOVL BX, flips-8(SP)        \
	MOVL step_hash(st), BX      \
	MOVL BX, hash-4(SP)         \
	MOVQ shard_rows(R15), SI    \
	MOVQ shard_labels(R15), R8  \
	MOVQ shard_coeffs(R15), R13

// DESCEND makes row BX the product of row AX, which may be the same, and the axis. X0
// is X5 with the coefficient multiplied in. It overwrites AX, BX, DX, Y0 and Y1. A piece
// may cover the first 16 bytes of the row, so those are read first and written last.
#define DESCEND \
	MOVL    (R8)(AX*4), DX         \
	XORL    flips-8(SP), DX        \
	MOVL    DX, (R8)(BX*4)         \
	IMULQ   R14, AX                \
	ADDQ    SI, AX                 \
	MOVL    (8*const_tagWord)(AX), DX \
	SHRL    $1, DX                 \
	XORL    hash-4(SP), DX         \
	MOVL    DX, (R15)(BX*4)        \
	SIGN(AX, X1)                   \
	VPXOR   X1, X0, X0             \
	VMOVSD  X0, (R13)(BX*8)        \
	IMULQ   R14, BX                \
	ADDQ    SI, BX                 \
	VPXOR   -32(AX)(R14*1), Y4, Y1 \
	VMOVDQU Y1, -32(BX)(R14*1)     \
	CMPQ    R14, $48               \
	JLS     written                \
	LEAQ    -64(R14), DX           \
piece:                             \
	VMOVDQU (AX)(DX*1), Y1         \
	VPXOR   (R11)(DX*1), Y1, Y1    \
	VMOVDQU Y1, (BX)(DX*1)         \
	SUBQ    $32, DX                \
	JGE     piece                  \
written:                           \
	VMOVDQU X0, (BX)
