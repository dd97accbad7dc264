package ising_test

import (
	"fmt"
	"log"
	"math"
	"os"
	"reflect"
	"testing"

	"github.com/rankwire/rankwire/examples/pauli/ising"
	"github.com/rankwire/rankwire/examples/pauli/qasm"
)

func ExampleModel() {
	c, err := ising.Model{Steps: 5, Kick: math.Pi / 4, Bond: -math.Pi / 2}.Circuit()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Qubits(), "qubits,", c.Len(), "gates")
	// Output: 127 qubits, 1355 gates
}

func TestMatchesTheCircuitFile(t *testing.T) {
	data, err := os.ReadFile("../circuits/kicked_ising_5.qasm")
	if err != nil {
		t.Fatal(err)
	}
	want, err := qasm.Parse("file", data, qasm.Options{})
	if err != nil {
		t.Fatal(err)
	}
	got, err := ising.Model{Steps: 5, Kick: 7 * math.Pi / 32, Bond: -math.Pi / 2}.Circuit()
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the circuits differ (error %v); the edges are %v", err, ising.Edges())
	}
}
