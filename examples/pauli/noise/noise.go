// Package noise attaches noise channels to gates.
//
// A Model is a list of rules. After each gate of a circuit, the channel of every
// rule that names the gate acts on the gate's qubits, in the order of the rules.
package noise

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// MaxWidth is the most qubits that a channel can act on jointly.
const MaxWidth = 5

// A Channel is a noise process. Make one with a function of this package.
type Channel struct {
	width   int       // 1 acts on each qubit of a gate alone; 0 is any width
	factors []float64 // see Factors
	damping float64
	err     error

	generators operator.Sum // of a Pauli-Lindblad layer
	readout    *Readout
}

// None does nothing. A rule with it says that a gate is meant to have no noise.
func None() Channel { return Depolarizing(0) }

// Depolarizing replaces each qubit by the maximally mixed state with probability p.
func Depolarizing(p float64) Channel {
	return Channel{width: 1, factors: []float64{1, 1 - p, 1 - p, 1 - p}, err: checkProbability(p)}
}

// JointDepolarizing replaces all qubits of a gate together by the maximally
// mixed state with probability p.
func JointDepolarizing(p float64) Channel {
	factors := slices.Repeat([]float64{1 - p}, 1<<(2*MaxWidth))
	factors[0] = 1
	return Channel{factors: factors, err: checkProbability(p)}
}

// Dephasing applies Z to each qubit with probability p.
func Dephasing(p float64) Channel { return Pauli(map[string]float64{"Z": p}) }

// AmplitudeDamping lets each qubit decay from |1⟩ to |0⟩ with probability gamma.
func AmplitudeDamping(gamma float64) Channel {
	keep := math.Sqrt(1 - gamma)
	factors := []float64{operator.I: 1, operator.X: keep, operator.Y: keep, operator.Z: 1 - gamma}
	return Channel{width: 1, factors: factors, damping: gamma, err: checkProbability(gamma)}
}

// GeneralizedAmplitudeDamping lets each qubit relax, with probability gamma, to
// the mixed state in which |0⟩ has probability ground.
func GeneralizedAmplitudeDamping(gamma, ground float64) Channel {
	c := AmplitudeDamping(gamma)
	c.damping, c.err = gamma*(2*ground-1), cmp.Or(c.err, checkProbability(ground))
	return c
}

// Lindblad is a sparse Pauli-Lindblad layer, exp(Σ λ(PρP − ρ)), with one term λ·P
// for each generator. It acts on the qubits that its generators name, whichever
// gate it follows.
func Lindblad(generators operator.Sum) Channel {
	c := None()
	c.generators = generators
	for _, g := range generators {
		if !(g.Coeff >= 0) {
			c.err = fmt.Errorf("the rate of generator %v is negative", g)
		}
	}
	return c
}

// Generators returns the terms of a channel that Lindblad made, or nil.
func (c Channel) Generators() operator.Sum { return c.generators }

// A Readout holds the probabilities that the final measurement of a qubit is wrong.
type Readout struct{ ZeroAsOne, OneAsZero float64 }

// ReadoutError is the channel of a rule whose gate is "readout". Each factor of
// the observable is measured in its own basis, where 0 is the eigenvalue +1.
func ReadoutError(r Readout) Channel {
	c := None()
	c.readout, c.err = &r, cmp.Or(checkProbability(r.ZeroAsOne), checkProbability(r.OneAsZero))
	return c
}

// Pauli applies each labelled error with its probability, and otherwise nothing.
// Labels of one letter act on each qubit of a gate alone. Longer ones, such as
// "XZ", act on gates of that many qubits; the first letter is on the first qubit.
func Pauli(errs map[string]float64) Channel {
	labels := slices.Sorted(maps.Keys(errs))
	if len(labels) == 0 || labels[0] == "" || len(labels[0]) > MaxWidth {
		return Channel{err: fmt.Errorf("a Pauli channel needs labels of 1 to %d letters", MaxWidth)}
	}
	c := Channel{width: len(labels[0])}
	c.factors = slices.Repeat([]float64{1}, 1<<(2*c.width))
	total := 0.0
	for _, label := range labels {
		if len(label) != c.width || strings.Trim(label, "IXYZixyz") != "" {
			return Channel{err: fmt.Errorf("label %.40q is not %d of the letters I, X, Y and Z", label, c.width)}
		}
		if err := checkProbability(errs[label]); err != nil {
			return Channel{err: err}
		}
		total += errs[label]
		for k := range c.factors {
			if anticommutes(label, k) {
				c.factors[k] -= errs[label] + errs[label]
			}
		}
	}
	if total > 1+1e-12 {
		c.err = fmt.Errorf("the probabilities add up to %v, more than 1", total)
	}
	return c
}

func anticommutes(label string, index int) (odd bool) {
	for i := range len(label) {
		p, _ := operator.ParsePauli(label[i])
		odd = odd != p.Anticommutes(operator.Pauli(index>>(2*i)&3))
	}
	return odd
}

func checkProbability(p float64) error {
	if !(p >= 0 && p <= 1) {
		return fmt.Errorf("probability %v is not between 0 and 1", p)
	}
	return nil
}

// Err reports why the channel's parameters are invalid, if they are.
func (c Channel) Err() error {
	if c.err == nil && c.factors == nil {
		return errors.New("the channel is empty")
	}
	return c.err
}

// Fits reports why the channel cannot act on a gate with this many qubits, if so.
func (c Channel) Fits(qubits int) error {
	if err := c.Err(); err != nil {
		return err
	}
	_, _, err := c.Factors(qubits)
	return err
}

// Equal reports whether two channels were made alike.
func (c Channel) Equal(d Channel) bool { return reflect.DeepEqual(c, d) }

// Factors says how the channel acts after a gate on the given number of qubits:
// on each run of width qubits, it multiplies a Pauli string by factors[k], where
// bits 2i and 2i+1 of k hold the string's operator.Pauli on the run's qubit i.
func (c Channel) Factors(qubits int) (width int, factors []float64, err error) {
	switch {
	case c.width == 0 && qubits > MaxWidth:
		return 0, nil, fmt.Errorf("a joint channel acts on at most %d qubits, not %d", MaxWidth, qubits)
	case c.width == 0:
		return qubits, c.factors[:1<<(2*qubits)], nil
	case c.width != 1 && c.width != qubits:
		return 0, nil, fmt.Errorf("a channel on %d qubits cannot follow a gate on %d", c.width, qubits)
	}
	return c.width, c.factors, nil
}

// Damping returns how much of an observable's Z also turns into the identity.
func (c Channel) Damping() float64 { return c.damping }
