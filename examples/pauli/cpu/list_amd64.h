// Four rows of a list at a time. The list is at DI, CX is the position in it, and the
// shard's coefficients are at SI.

// FETCH4 loads the rows into AX, BX, R8 and R15, and their coefficients into Y0. It overwrites X1.
#define FETCH4 \
	MOVL        (DI)(CX*4), AX      \
	MOVL        4(DI)(CX*4), BX     \
	MOVL        8(DI)(CX*4), R8     \
	MOVL        12(DI)(CX*4), R15   \
	VMOVSD      (SI)(AX*8), X0      \
	VMOVHPD     (SI)(BX*8), X0, X0  \
	VMOVSD      (SI)(R8*8), X1      \
	VMOVHPD     (SI)(R15*8), X1, X1 \
	VINSERTF128 $1, X1, Y0, Y0

// STORE4 writes their coefficients from Y3, which it overwrites.
#define STORE4 \
	VMOVLPD      X3, (SI)(AX*8) \
	VMOVHPD      X3, (SI)(BX*8) \
	VEXTRACTF128 $1, Y3, X3     \
	VMOVLPD      X3, (SI)(R8*8) \
	VMOVHPD      X3, (SI)(R15*8)

// SELECT4 appends those that have a sign in Y2 to the list that ends at R12. R14
// points to setBits. It overwrites AX, X2 and X3.
#define SELECT4 \
	VMOVMSKPD Y2, AX          \
	VPMOVZXBD (R14)(AX*8), X2 \
	VMOVDQU   (DI)(CX*4), X3  \
	VPERMILPS X2, X3, X3      \
	VMOVDQU   X3, (R12)       \
	POPCNTL   AX, AX          \
	LEAQ      (R12)(AX*4), R12
