package program

// Kind says what an Op does to each term c·P of the sum.
type Kind uint8

const (
	// Rotate turns a term that anticommutes with Axis into
	// c·Cos·P + c·Sin·(i·Axis·P), and merges equal strings. With Cut, the
	// operation ends like a Truncate. Cut is set only when there is no weight
	// limit and every term is above the threshold beforehand, so it is enough
	// to test the terms that changed.
	Rotate Kind = iota

	// Scale multiplies c by Channel.Factors[k], where bit j of k says whether P
	// anticommutes with Channel.Probes[j]. Factors[0] is 1.
	Scale

	// Damp is amplitude damping. It is a Scale with two probes, of which the
	// first is Axis. In addition a term with k == 2 adds c·Sin·(Axis·P) to the
	// sum, with c taken before scaling. The term that receives it has k == 0.
	// Resets and readout errors take this form too.
	Damp

	// Truncate drops the terms at or below the threshold, and those above the
	// weight limit. It marks the end of a whole gate.
	Truncate

	// Prune drops the terms that anticommute with Axis. Nothing that they can
	// still turn into adds to the expectation value, so they are not a loss.
	Prune

	// These exist only during compilation.
	stepEnd
	removed
)

// An Op is one step of a Program. Products must be rounded before they are
// added (no fused multiply-add), so that all backends keep the same terms.
type Op struct {
	Kind     Kind
	Cut      bool
	Variable int32 // for a rotation that depends on parameters: 1 + its index in Program.Slopes
	Axis     String
	Cos, Sin float64
	Channel  *Channel

	angle float64 // identifies a rotation where math.Sincos may round otherwise
}

// A Channel holds the factors of a Scale or a Damp.
type Channel struct {
	Probes  []String  // at most MaxProbes
	Factors []float64 // 1<<len(Probes) of them
}

// MaxProbes bounds len(Channel.Probes).
const MaxProbes = 10

// EndsGate reports whether the sum is truncated after op. Peaks are measured there.
func (op *Op) EndsGate() bool { return op.Cut || op.Kind == Truncate }

// Branches reports whether op can turn a string P into P·Axis.
func (op *Op) Branches() bool { return op.Kind == Rotate || op.Kind == Damp }
