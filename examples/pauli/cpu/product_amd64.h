// The product of a row and a step's axis, for the kernels that make or pair terms.

// AXIS loads what the other macros need of a step: its change into R11, its sin into X5,
// and into X6 the place of its sign in a tag. It overwrites BX.
#define AXIS(st) \
	MOVQ   step_change(st), R11 \
	VMOVSD step_sin(st), X5     \
	MOVQ   step_slot(st), BX    \
	ADDQ   $32, BX              \
	VMOVQ  BX, X6

// SIGN puts a row's tag into both lanes of one register, and the sign bit of its
// product into both lanes of another or the same.
#define SIGN(row, tag, sign) \
	VMOVDDUP (8*const_tagWord)(row), tag \
	VPSRLQ   X6, tag, sign               \
	VPSLLQ   $63, sign, sign

// DIFFER clears the zero flag unless the string of one row is the other's times the
// axis. R14 is a row's size in bytes. It overwrites at, X0 and X1.
#define DIFFER(a, b, at) \
	VPXOR   X0, X0, X0          \
	LEAQ    -16(R14), at        \
words:                          \
	VMOVDQU (a)(at*1), X1       \
	VPXOR   (b)(at*1), X1, X1   \
	VPXOR   (R11)(at*1), X1, X1 \
	VPOR    X1, X0, X0          \
	SUBQ    $16, at             \
	JNE     words               \
	VPTEST  X0, X0

// PRODUCT writes a row times the axis to another row, or to the same one. The
// coefficient is X0 with the sign of the product, and R14 is a row's size in bytes.
// It overwrites DX, Y0, Y1 and Y2. The last piece of 32 bytes may cover the first
// 16 of the row, so those are read first and written last.
#define PRODUCT(from, to) \
	SIGN(from, X1, X2)              \
	VPXOR    X2, X0, X0             \
	VPXOR    (R11), X1, X1          \
	VPBLENDD $3, X0, X1, X0         \
	LEAQ     -32(R14), DX           \
piece:                              \
	VMOVDQU  (from)(DX*1), Y1       \
	VPXOR    (R11)(DX*1), Y1, Y1    \
	VMOVDQU  Y1, (to)(DX*1)         \
	SUBQ     $32, DX                \
	JGE      piece                  \
	VMOVDQU  X0, (to)
