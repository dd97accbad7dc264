package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/rankwire/rankwire/partition/kvplan"
)

type edgePlan struct {
	From int          `json:"from"`
	To   int          `json:"to"`
	Plan *kvplan.Plan `json:"plan"`
}

// printPlan prints the first request's plan for each pair of ranks.
func (j *job) printPlan(w io.Writer) error {
	var edges []edgePlan
	for _, route := range j.routes {
		src, srcErr := j.prefill.Contract(route.From)
		dst, dstErr := j.decode.Contract(route.To - j.decode.FirstRank)
		if err := errors.Join(srcErr, dstErr); err != nil {
			return err
		}
		edge, err := kvplan.NewEdge(src, dst, route)
		if err != nil {
			return err
		}
		plan, err := edge.Plan(j.prefill.Manifest(j.prefill.blocks[0], j.tokens), j.decode.ManifestAfter(j.decode.cached, j.decode.blocks[0], j.tokens))
		if err != nil {
			return err
		}
		edges = append(edges, edgePlan{route.From, route.To, plan})
	}
	if j.json {
		return json.NewEncoder(w).Encode(struct {
			Prefill kvplan.Shape `json:"prefill"`
			Decode  kvplan.Shape `json:"decode"`
			Edges   []edgePlan   `json:"edges"`
		}{j.prefill.Shape, j.decode.Shape, edges})
	}

	fmt.Fprintf(w, "%d tokens: %v -> %v\n", j.tokens, j.prefill, j.decode)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "from\tto\tbytes\tpieces\t")
	bytes, pieces := 0, 0
	for _, e := range edges {
		step := e.Plan.All()
		fmt.Fprintf(table, "%d\t%d\t%d\t%d\t\n", e.From, e.To, step.Bytes(), step.Pieces())
		bytes, pieces = bytes+step.Bytes(), pieces+step.Pieces()
	}
	fmt.Fprintf(table, "all\t\t%d\t%d\t\n", bytes, pieces)
	return table.Flush()
}
