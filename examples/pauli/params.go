package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/examples/pauli/internal/text"
	"github.com/rankwire/rankwire/examples/pauli/qasm"
)

// parameters holds the values of the circuit's inputs. One with several values is swept.
type parameters struct {
	values map[string][]float64
	swept  []string // in the order given
}

func (p *parameters) add(name, values string) error {
	list, err := parseValues(values)
	if err != nil {
		return err
	}
	return p.set(name, list)
}

func (p *parameters) set(name string, values []float64) error {
	if _, repeated := p.values[name]; repeated {
		return fmt.Errorf("%.40s is given twice; a list such as 0.1,0.2 sweeps it", name)
	}
	if p.values == nil {
		p.values = make(map[string][]float64)
	}
	p.values[name] = values
	if len(values) > 1 {
		p.swept = append(p.swept, name)
	}
	points := 1
	for _, name := range p.swept {
		points *= len(p.values[name])
	}
	if points > maxPoints {
		return fmt.Errorf("the sweep has more than %d points", maxPoints)
	}
	return nil
}

const maxPoints = 1_000_000

func (p *parameters) parseFlag(v string) error {
	name, values, ok := strings.Cut(v, "=")
	name = strings.TrimSpace(name)
	if !ok || name == "" {
		return errors.New("give NAME=VALUE, such as theta=pi/4")
	}
	return p.add(name, values)
}

var parameterLine = regexp.MustCompile(`^([^\s=:,;]+)\s*[=:,;\s]\s*([^,]+?)[\s;]*$`)

// parseFile reads a JSON object, or one "NAME=VALUE" on each line. It takes no
// lists, so a decimal comma cannot pass for a sweep.
func (p *parameters) parseFile(file string, data []byte) error {
	if decoded := text.Decode(data); strings.HasPrefix(strings.TrimSpace(decoded), "{") {
		var values map[string]*float64
		err := json.Unmarshal([]byte(decoded), &values)
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if err == nil && values[name] == nil {
				err = fmt.Errorf("%.40s has no value", name)
			} else if err == nil {
				err = p.set(name, []float64{*values[name]})
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		return nil
	}
	return text.Lines(file, data, func(line string) error {
		parts := parameterLine.FindStringSubmatch(line)
		if parts == nil {
			return fmt.Errorf("%.60q is not NAME=VALUE, such as theta=0.5", line)
		}
		value, err := qasm.Evaluate(parts[2])
		if err != nil {
			return err
		}
		return p.set(parts[1], []float64{value})
	})
}

// points yields each combination of values. The last swept parameter changes fastest.
func (p *parameters) points() iter.Seq[map[string]float64] {
	return func(yield func(map[string]float64) bool) {
		for n := 0; ; n++ {
			point := make(map[string]float64, len(p.values))
			for name, values := range p.values {
				point[name] = values[0]
			}
			rest := n
			for _, name := range slices.Backward(p.swept) {
				values := p.values[name]
				point[name] = values[rest%len(values)]
				rest /= len(values)
			}
			if rest > 0 || !yield(point) {
				return
			}
		}
	}
}

const maxValues = 10_000

// parseValues reads a list of expressions, or FROM:TO:COUNT.
func parseValues(v string) (values []float64, err error) {
	separator := ","
	if strings.Contains(v, ":") {
		separator = ":"
	}
	for item := range strings.SplitSeq(v, separator) {
		value, err := qasm.Evaluate(item)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	if separator == "," {
		return values, nil
	}
	if len(values) != 3 || values[2] != math.Trunc(values[2]) || values[2] < 2 || values[2] > maxValues {
		return nil, fmt.Errorf("a range is FROM:TO:COUNT, with 2 to %d values", maxValues)
	}
	from, to, count := values[0], values[1], values[2]
	values = nil
	for i := 0.0; i < count; i++ {
		values = append(values, from+(to-from)*i/(count-1))
	}
	return values, nil
}
