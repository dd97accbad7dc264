package noise

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/rankwire/rankwire/examples/pauli/internal/text"
)

var simpleChannels = map[string]func(float64) Channel{
	"depolarizing":       Depolarizing,
	"joint-depolarizing": JointDepolarizing,
	"dephasing":          Dephasing,
	"amplitude-damping":  AmplitudeDamping,
}

// ParseRule reads "GATES: CHANNEL PARAMETERS", for example
//
//	rx, ry: depolarizing 0.001
//	2q: joint-depolarizing 0.01
//	all: amplitude-damping 2e-4
//	h: dephasing 0.01
//	cx: pauli XI=0.001 ZZ=0.004
func ParseRule(s string) (Rule, error) {
	gates, channel, _ := strings.Cut(s, ":")
	rule := Rule{Gates: fields(gates)}
	words := fields(channel)
	if len(rule.Gates) == 0 || len(words) < 2 {
		return Rule{}, fmt.Errorf("%.60q is not GATES: CHANNEL PARAMETERS, as in \"2q: depolarizing 0.01\"", s)
	}
	name := strings.NewReplacer("_", "-", "ising", "izing").Replace(strings.ToLower(words[0]))
	if build, ok := simpleChannels[name]; ok {
		p, err := strconv.ParseFloat(words[1], 64)
		if err != nil || len(words) > 2 {
			return Rule{}, fmt.Errorf("%s takes one probability, such as 0.01, not %.40q", name, strings.Join(words[1:], " "))
		}
		rule.Channel = build(p)
		return rule, rule.Channel.Err()
	}
	if name != "pauli" {
		return Rule{}, fmt.Errorf("unknown channel %.40q: use depolarizing, joint-depolarizing, dephasing, amplitude-damping or pauli", words[0])
	}
	errs := make(map[string]float64)
	for words = words[1:]; len(words) > 0; words = words[2:] {
		label := strings.ToUpper(words[0])
		p, err := strconv.ParseFloat(words[min(1, len(words)-1)], 64)
		if err != nil || len(words) < 2 {
			return Rule{}, fmt.Errorf("pauli takes LABEL=PROBABILITY, such as X=0.01, not %.40q", words[0])
		}
		if _, repeated := errs[label]; repeated {
			return Rule{}, fmt.Errorf("label %.40q is given twice", words[0])
		}
		errs[label] = p
	}
	rule.Channel = Pauli(errs)
	return rule, rule.Channel.Err()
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
