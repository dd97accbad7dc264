package noise

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rankwire/rankwire/examples/pauli/internal/text"
	"github.com/rankwire/rankwire/examples/pauli/operator"
)

var simpleChannels = map[string]func(float64) Channel{
	"depolarizing":       Depolarizing,
	"joint-depolarizing": JointDepolarizing,
	"dephasing":          Dephasing,
	"amplitude-damping":  AmplitudeDamping,
}

// ParseRule reads "GATES [on PLACES]: CHANNEL PARAMETERS", for example
//
//	rx, ry: depolarizing 0.001
//	cz on (3,4) (4,5): joint-depolarizing 0.01
//	all on 7, 10-12: amplitude-damping 2e-4
//	cx: pauli XI=0.001 ZZ=0.004
//	barrier[1::3]: pauli-lindblad X0=0.001 Z0Z1=0.004
//	readout on 3: 0.01 0.02
func ParseRule(s string) (rule Rule, err error) {
	s = text.Decode([]byte(s))
	colon := strings.LastIndexByte(s, ':')
	words := fields(s[colon+1:])
	if colon >= 0 {
		err = rule.parseTarget(s[:colon])
	}
	switch {
	case err != nil:
	case len(rule.Gates) == 0 || len(words) == 0:
		err = notARule(s)
	case slices.ContainsFunc(rule.Gates, isReadout):
		rule.Channel, err = parseReadout(s[colon+1:])
	case len(words) == 1 && strings.EqualFold(words[0], "none"):
		rule.Channel = None()
	case len(words) == 1:
		err = notARule(s)
	default:
		rule.Channel, err = parseChannel(words[0], words[1:])
	}
	if err != nil {
		return Rule{}, err
	}
	return rule, rule.check()
}

func notARule(s string) error {
	return fmt.Errorf("%.60q is not GATES: CHANNEL PARAMETERS, as in \"2q: depolarizing 0.01\"", s)
}

var (
	onWord     = regexp.MustCompile(`(?i)\son\b`)
	tuple      = regexp.MustCompile(`\(([^()]*)\)`)
	occurrence = regexp.MustCompile(`\[([^\[\]]*)\]\s*$`)
)

// parseTarget reads what stands before a rule's colon.
func (r *Rule) parseTarget(s string) error {
	if at := onWord.FindStringIndex(s); at != nil {
		if err := r.parsePlaces(s[at[1]:]); err != nil {
			return err
		}
		s = s[:at[0]]
	}
	if at := occurrence.FindStringSubmatchIndex(s); at != nil {
		if err := r.Uses.parse(s[at[2]:at[3]]); err != nil {
			return err
		}
		s = s[:at[0]]
	}
	if strings.ContainsAny(s, ":()[]") {
		return fmt.Errorf("%.60q is not a list of gates; name qubits as in \"cz on (3,4)\" or \"sx on 3\"", s)
	}
	r.Gates = fields(s)
	return nil
}

func (r *Rule) parsePlaces(s string) error {
	for _, match := range tuple.FindAllStringSubmatch(s, -1) {
		var edge []int
		for _, word := range fields(match[1]) {
			q, err := strconv.ParseUint(word, 10, 31)
			if err != nil {
				return fmt.Errorf("%.40q is not an edge such as (3,4)", match[0])
			}
			edge = append(edge, int(q))
		}
		r.Edges = append(r.Edges, edge)
	}
	for _, word := range fields(tuple.ReplaceAllString(s, " ")) {
		from, to, isRange := strings.Cut(word, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 31)
		last, err2 := strconv.ParseUint(to, 10, 31)
		if err1 != nil || err2 != nil || first > last {
			return fmt.Errorf("%.40q is not a qubit, a range such as 5-9 or an edge such as (3,4)", word)
		}
		r.Qubits = append(r.Qubits, Range{int(first), int(last)})
	}
	if len(r.Qubits)+len(r.Edges) == 0 {
		return errors.New("\"on\" needs qubits, or edges such as (3,4)")
	}
	return nil
}

// parse reads "K" or "START:STOP:STEP", as Python does but without negative numbers.
func (u *Slice) parse(s string) error {
	parts := strings.Split(s, ":")
	malformed := fmt.Errorf("[%.40s] does not select uses: write [2], [0:4] or [1::3], counting from 0", s)
	if len(parts) > 3 || strings.TrimSpace(s) == "" {
		return malformed
	}
	for i, part := range parts {
		part = strings.TrimSpace(part)
		if part == "" {
			continue
		}
		n, err := strconv.ParseUint(part, 10, 30)
		if err != nil || i > 0 && n == 0 {
			return malformed
		}
		*[]*int{&u.Start, &u.Stop, &u.Step}[i] = int(n)
	}
	if len(parts) == 1 {
		u.Stop = u.Start + 1
	}
	return nil
}

// parseReadout does not split at commas alone, so "0,01" is not two numbers.
func parseReadout(s string) (Channel, error) {
	words := strings.Fields(strings.ReplaceAll(s, ", ", " "))
	malformed := fmt.Errorf("readout takes one probability, or those of reading 0 as 1 and 1 as 0, not %.40q", strings.TrimSpace(s))
	if len(words) < 1 || len(words) > 2 {
		return Channel{}, malformed
	}
	first, err1 := strconv.ParseFloat(words[0], 64)
	last, err2 := strconv.ParseFloat(words[len(words)-1], 64)
	if err1 != nil || err2 != nil {
		return Channel{}, malformed
	}
	return ReadoutError(Readout{first, last}), nil
}

func parseChannel(word string, params []string) (Channel, error) {
	name := strings.NewReplacer("_", "-", "ising", "izing").Replace(strings.ToLower(word))
	if build, ok := simpleChannels[name]; ok {
		p, err := strconv.ParseFloat(params[0], 64)
		if err != nil || len(params) > 1 {
			return Channel{}, fmt.Errorf("%s takes one probability, such as 0.01, not %.40q", name, strings.Join(params, " "))
		}
		return build(p), nil
	}
	switch name {
	case "pauli":
		errs, err := parseLabelled(params, "pauli takes LABEL=PROBABILITY, such as X=0.01")
		return Pauli(errs), err
	case "pauli-lindblad":
		return parseLindblad(params)
	}
	return Channel{}, fmt.Errorf("unknown channel %.40q: use depolarizing, joint-depolarizing, dephasing, amplitude-damping, pauli, pauli-lindblad or none", word)
}

func parseLabelled(words []string, usage string) (map[string]float64, error) {
	values := make(map[string]float64)
	for ; len(words) > 0; words = words[2:] {
		label := strings.ToUpper(words[0])
		value, err := strconv.ParseFloat(words[min(1, len(words)-1)], 64)
		if err != nil || len(words) < 2 {
			return nil, fmt.Errorf("%s, not %.40q", usage, words[0])
		}
		if _, repeated := values[label]; repeated {
			return nil, fmt.Errorf("label %.40q is given twice", words[0])
		}
		values[label] = value
	}
	return values, nil
}

var sparseString = regexp.MustCompile(`^([XYZ][0-9]+\*?)+$`)

func parseLindblad(words []string) (Channel, error) {
	const usage = "pauli-lindblad takes GENERATOR=RATE, such as X3=0.001 Z3Z4=0.002"
	rates, err := parseLabelled(words, usage)
	if err != nil {
		return Channel{}, err
	}
	var generators operator.Sum
	for _, label := range slices.Sorted(maps.Keys(rates)) {
		if !sparseString.MatchString(label) {
			return Channel{}, fmt.Errorf("%s, not %.40q", usage, label)
		}
		sum, err := operator.Parse(label, math.MaxInt32, operator.Unstated)
		if err != nil {
			return Channel{}, err
		}
		generators = append(generators, operator.Term{Coeff: rates[label], Factors: sum[0].Factors})
	}
	return Lindblad(generators), nil
}

func fields(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == '=' || unicode.IsSpace(r) })
}

// ParseFile reads one rule from each line of a file. # starts a comment, and
// errors begin with "name:line: ".
func ParseFile(name string, data []byte) (Model, error) {
	var model Model
	err := text.Lines(name, data, func(line string) error {
		rule, err := ParseRule(line)
		model = append(model, rule)
		return err
	})
	if err != nil {
		return nil, err
	}
	return model, nil
}
