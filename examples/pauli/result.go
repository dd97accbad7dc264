package main

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A run is one result as the command prints it.
type run struct {
	Observable string             `json:"observable,omitempty"`
	Params     map[string]float64 `json:"params,omitempty"` // those that are swept
	Step       int                `json:"step,omitempty"`
	Value      *float64           `json:"value"` // nil if the operator is lost
	propagate.Result
	ErrorBound float64  `json:"error_bound"`
	Seconds    float64  `json:"seconds"`
	Kick       *float64 `json:"kick,omitempty"`
	Gradient   gradient `json:"gradient,omitzero"`
	Advice     string   `json:"advice,omitempty"`

	observable int
	requested  float64 // the threshold before any budget raised it
	largest    float64 // of the observable's coefficients
	norm       float64 // their Σc², without a constant
	anyLeft    bool    // some part has terms left
	anyLost    bool
}

// addPart adds the result for one part of the observable.
func (r *run) addPart(part propagate.Result, derivatives []float64, elapsed time.Duration) {
	r.Result.Value += part.Value
	r.FinalTerms += part.FinalTerms
	r.PeakTerms = max(r.PeakTerms, part.PeakTerms)
	r.Threshold = max(r.Threshold, part.Threshold)
	r.Discarded.Abs += part.Discarded.Abs
	r.Discarded.Squared += part.Discarded.Squared
	r.ResumedAt = part.ResumedAt
	r.Seconds += elapsed.Seconds()
	r.anyLeft = r.anyLeft || !part.Lost && part.FinalTerms > 0
	r.anyLost = r.anyLost || part.Lost
	r.Lost = r.anyLost && !r.anyLeft
	if r.Gradient.values == nil {
		r.Gradient.values = derivatives
		return
	}
	for i, d := range derivatives {
		r.Gradient.values[i] += d
	}
}

// advise says what to change after the operator was lost.
func (r *run) advise(maxWeight int) string {
	lower := fmt.Sprintf("--min-abs-coeff %.0e", math.Pow(10, math.Floor(math.Log10(min(r.requested, r.largest))+1e-9)-2))
	switch {
	case r.Threshold > r.requested:
		return fmt.Sprintf("the budget raised the threshold to %.3g; try a larger --max-terms or --max-memory", r.Threshold)
	case maxWeight > 0 && r.requested == 0:
		return fmt.Sprintf("try --max-weight %d", 2*maxWeight)
	case maxWeight > 0:
		return fmt.Sprintf("try %s, or --max-weight %d", lower, 2*maxWeight)
	}
	return "try " + lower
}

// mostlyLost is the share of Σc² beyond which a value is marked as not to be trusted.
const mostlyLost = 0.95

// caution returns a warning if truncation has left almost nothing, or else "".
func (r *run) caution(maxWeight int) string {
	remedy := "lower the threshold"
	switch {
	case r.Threshold > r.requested:
		remedy = "raise --max-terms or --max-memory"
	case maxWeight > 0 && r.requested == 0:
		remedy = "raise --max-weight"
	case maxWeight > 0:
		remedy += ", or raise --max-weight"
	}
	nonzero := func(d float64) bool { return d != 0 }
	if r.Threshold > exactThreshold && r.Discarded.Abs > 0 && !r.Gradient.IsZero() && !slices.ContainsFunc(r.Gradient.values, nonzero) {
		return "every derivative is 0, but truncation may have dropped the terms that have one; " + remedy
	}
	if r.Discarded.Squared <= mostlyLost*r.norm {
		return ""
	}
	return "truncation dropped nearly all of the operator's Σc², so this value has not converged; " + remedy
}

// A gradient is a JSON object whose keys keep the circuit's order.
type gradient struct {
	names  []string
	values []float64
}

func (g gradient) IsZero() bool { return g.values == nil }

func (g gradient) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, value := range g.values {
		if i > 0 {
			text = append(text, ',')
		}
		name, _ := json.Marshal(g.names[i]) // a string always encodes
		number, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "%s:%s", name, number)
	}
	return append(text, '}'), nil
}
