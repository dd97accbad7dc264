package kvplan_test

import (
	"fmt"
	"log"

	"github.com/rankwire/rankwire/partition/kvplan"
)

func Example() {
	prefill := kvplan.Shape{Layers: 32, Heads: 8, HeadSize: 128, Type: kvplan.Float16, BlockTokens: 16, Pages: 1000, TP: 4}
	decode := prefill
	decode.TP = 2
	routes, err := kvplan.Derive(prefill, decode)
	if err != nil {
		log.Fatal(err)
	}

	// Once for each pair of ranks:
	route := routes[1]
	src, _ := prefill.Contract(route.From)
	dst, _ := decode.Contract(route.To)
	edge, err := kvplan.NewEdge(src, dst, route)
	if err != nil {
		log.Fatal(err)
	}

	// Once for each request:
	plan, err := edge.Plan(prefill.Manifest([]int{7, 3, 9}, 37), decode.Manifest([]int{0, 1, 2}, 37))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d -> %d: %d bytes in %d pieces\n", route.From, route.To, plan.Bytes(), plan.Pieces())

	// Once for each layer:
	step, err := plan.Step(prefill.Fields(0)...)
	if err != nil {
		log.Fatal(err)
	}
	for span := range step.Spans() {
		fmt.Printf("first: %+v\n", span)
		break
	}
	// Output:
	// 1 -> 0: 1212416 bytes in 2368 pieces
	// first: {SrcBuffer:0 Src:57344 DstBuffer:0 Dst:512 Bytes:512}
}
