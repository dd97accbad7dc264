package main

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/ranktest"
)

func parse(t *testing.T, flags string) *job {
	t.Helper()
	j, err := parseFlags(strings.Fields(flags), 1)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestHandoff(t *testing.T) {
	const defaultBytes = 4 * 2 * 100 * 8 * 256
	for flags, want := range map[string]int{
		"":                                      defaultBytes,
		"--cached 75 --prefill-block 128":       defaultBytes / 4,
		"--device host --checksum --requests 2": 2 * defaultBytes,
		"--prefill-tp 1 --decode-tp 3 --order hnd --decode-block 128 --dtype Int8":                       defaultBytes / 2,
		"--prefill-tp 2 --decode-tp 4 --prefill-block 7 --prefill-order HND --device host --wire staged": defaultBytes,
		"--latent --head-size 576 --prefill-shards 4":                                                    2 * 4 * 100 * 1152,
		"--latent --head-size 576 --decode-shards 2":                                                     4 * 100 * 1152,
	} {
		t.Run(flags, func(t *testing.T) {
			j := parse(t, flags+" --json")
			var out bytes.Buffer
			ranktest.Run(t, j.prefill.TP+j.decode.TP, func(ctx context.Context, r *rankwire.Rank) error { return j.run(ctx, r, &out) })
			var got report
			if err := json.Unmarshal(out.Bytes(), &got); err != nil || got.Bytes != want || got.Verified <= want {
				t.Errorf("got %s (%v), want %d bytes", &out, err, want)
			}
		})
	}
}

func TestWrongNumberOfRanks(t *testing.T) {
	j := parse(t, "")
	err := ranktest.Try(t, 2, func(ctx context.Context, r *rankwire.Rank) error { return j.run(ctx, r, nil) })
	if err == nil || !strings.Contains(err.Error(), "-n 6") {
		t.Errorf("got %v", err)
	}
}

func TestVerifySeesAnyWrongByte(t *testing.T) {
	j := parse(t, "--layers 2 --head-size 1 --tokens 5 --block 4 --heads 4")
	c, err := newCache(j.decode, 1, j.tokens)
	if err != nil {
		t.Fatal(err)
	}
	c.seeds[0] = 7
	c.compute(0)
	c.compute(1)
	if err := c.verify(); err != nil {
		t.Fatal(err)
	}
	for i := range c.memory {
		c.memory[i]++
		if c.verify() == nil {
			t.Fatalf("byte %d is not checked", i)
		}
		c.memory[i]--
	}
}

func TestPlan(t *testing.T) {
	var out bytes.Buffer
	if err := parse(t, "--plan --layers 32 --tokens 4096").printPlan(&out); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(strings.Fields(out.String()), " "); !strings.HasSuffix(got, "3 5 134217728 262144 all 536870912 1048576") {
		t.Errorf("got\n%s", &out)
	}
	out.Reset()
	var plan struct {
		Edges []struct{ Plan struct{ Bytes int } }
	}
	if err := parse(t, "--plan --json").printPlan(&out); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(out.Bytes(), &plan); err != nil || len(plan.Edges) != 4 || plan.Edges[0].Plan.Bytes != 4*2*100*512 {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestBadFlags(t *testing.T) {
	for flags, want := range map[string]string{
		"--tokens 0":            "0 tokens",
		"--tokens 999999999999": "at most",
		"--decode-block 0":      "decode: bad cache layout: the block size is 0",
		"--prefill-tp -1":       "TP size is -1",
		"--order NDH":           "neither NHD",
		"--dtype half":          "float16",
		"--device tpu":          "cpu, cuda or host",
		"--wire nccl":           "--wire needs --device",
		"--latent --heads 8":    "one head",
		"--prefill-shards 2":    "2 shards",
		"--cached 101":          "0 to the 100",
		"--role both":           "prefill or decode",
		"--role decode":         "--pool and --secret-file",
		"--batches 3":           "needs --role",
		"--layers 2 extra":      "extra",
	} {
		if _, err := parseFlags(strings.Fields(flags), 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}
