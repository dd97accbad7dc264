package noise_test

import (
	"fmt"
	"log"
	"reflect"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/examples/pauli/noise"
)

func ExampleParseRule() {
	rule, err := noise.ParseRule("rx, 2q: dephasing 0.125")
	if err != nil {
		log.Fatal(err)
	}
	_, factors, _ := rule.Channel.Factors(1)
	fmt.Println(rule.Matches("cx", 2), rule.Matches("ry", 1), factors)
	// Output: true false [1 0.75 1 0.75]
}

func TestParseFile(t *testing.T) {
	got, err := noise.ParseFile("f", []byte("\ufeff# device\r\n\r\nrx,ry : Depolarising 1e-3\r\n"+
		"2q:joint_depolarizing\t.01 # fitted\r\ncx: pauli xi = 0.1, ZZ=0.2\r\nall: amplitude-damping 0.5"))
	want := noise.Model{
		{Gates: []string{"rx", "ry"}, Channel: noise.Depolarizing(1e-3)},
		{Gates: []string{"2q"}, Channel: noise.JointDepolarizing(.01)},
		{Gates: []string{"cx"}, Channel: noise.Pauli(map[string]float64{"XI": .1, "ZZ": .2})},
		{Gates: []string{"all"}, Channel: noise.AmplitudeDamping(.5)},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"depolarizing 0.1":          "is not GATES",
		"h: depolarizing":           "is not GATES",
		"h: thermal 0.1":            "unknown channel",
		"h: dephasing 0,1":          "one probability",
		"h: dephasing 1%":           "one probability",
		"h: dephasing 1.5":          "between 0 and 1",
		"h: depolarizing nan":       "between 0 and 1",
		"h: pauli X=0.6 Z=0.6":      "more than 1",
		"h: pauli X=0.1 x=0.1":      "twice",
		"h: pauli X=0.1 ZZ=0.1":     `"ZZ"`,
		"cx on (1,x): none":         "not an edge",
		"cx on 1 (1,2): none":       "not both",
		"cx(1,2): none":             "cz on (3,4)",
		"cx[1:0]: none":             "does not select",
		"readout: 0,01":             "readout takes",
		"readout, h: 0.1":           "rule of its own",
		"box: pauli-lindblad XZ=1":  "GENERATOR=RATE",
		"box: pauli-lindblad X1=-1": "negative",
		"h: pauli 0.1":              "LABEL=PROBABILITY",
		"h: pauli XXXXXX=0.1":       "1 to 5 letters",
		"h: pauli X=0.1 Y=-0.001":   "between 0 and 1",
	} {
		_, err := noise.ParseFile("n.txt", []byte("\n"+text))
		if err == nil || !strings.HasPrefix(err.Error(), "n.txt:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParseRule(f *testing.F) {
	f.Add("cx: pauli XI=0.1 ZZ=0.2")
	f.Add("all on 1, 3-5: amplitude-damping 0.5")
	f.Add("barrier[1::3] on (1,2): pauli-lindblad X0Z1=0.5")
	f.Add("readout: 0.1 0.2")
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := noise.ParseRule(text)
		if err != nil {
			return
		}
		_, factors, _ := rule.Channel.Factors(2)
		for _, factor := range factors {
			if !(factor >= -1-1e-9 && factor <= 1) || factors[0] != 1 {
				t.Fatalf("factors %v", factors)
			}
		}
	})
}
