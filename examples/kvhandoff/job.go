package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/partition/kvplan"
)

// maxTokens bounds the tokens of all requests together.
const maxTokens = 1 << 24

// A job is what the flags ask for.
type job struct {
	prefill, decode  side
	routes           []kvplan.Route
	tokens, requests int
	device, wire     string
	checksum         bool
	planOnly, json   bool
}

// A side is a TP group, and the blocks that its allocator gave each request.
type side struct {
	kvplan.Shape
	blocks [][]int
}

func parseFlags(args []string) (*job, error) {
	var j job
	var model kvplan.Shape
	f := flag.NewFlagSet("kvhandoff", flag.ContinueOnError)
	f.IntVar(&model.Layers, "layers", 4, "layers of the model")
	f.IntVar(&model.Heads, "heads", 8, "KV heads of the model")
	f.IntVar(&model.HeadSize, "head-size", 128, "elements in a head")
	dtype := f.String("dtype", "float16", "element type: float32, float16, bfloat16, float8_e4m3, float8_e5m2 or int8")
	f.BoolVar(&model.Latent, "latent", false, "one replicated latent vector per token, in place of keys and values")
	f.IntVar(&model.BlockTokens, "block", 16, "tokens in a block, on both sides")
	f.TextVar(&model.Order, "order", kvplan.TokenMajor, "`order` within a page, on both sides: NHD (token-major) or HND (head-major)")
	j.prefill.addFlags(f, "prefill", 4)
	j.decode.addFlags(f, "decode", 2)
	f.IntVar(&j.tokens, "tokens", 100, "tokens in a request")
	f.IntVar(&j.requests, "requests", 1, "requests that run at once")
	f.StringVar(&j.device, "device", "cpu", "where the caches are: cpu, cuda, or host (the device code, on the CPU)")
	f.StringVar(&j.wire, "wire", "auto", "wire between devices: auto, nccl, ipc or staged")
	f.BoolVar(&j.checksum, "checksum", false, "checksum the packed bytes")
	f.BoolVar(&j.planOnly, "plan", false, "print the plan of one request and move nothing; needs no launcher")
	f.BoolVar(&j.json, "json", false, "print JSON")
	f.SetOutput(io.Discard)
	if err := f.Parse(args); err != nil {
		if errors.Is(err, flag.ErrHelp) {
			f.SetOutput(os.Stdout)
			f.Usage()
		}
		return nil, err
	}
	given := map[string]bool{}
	f.Visit(func(f *flag.Flag) { given[f.Name] = true })
	model.Type, j.device = kvplan.Type(strings.ToLower(*dtype)), strings.ToLower(j.device)
	if model.Latent && !given["heads"] {
		model.Heads = 1
	}
	switch {
	case f.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q", f.Arg(0))
	case j.tokens < 1 || j.requests < 1 || j.tokens > maxTokens/j.requests:
		return nil, fmt.Errorf("%d requests of %d tokens: each must be at least 1, and their product at most %d", j.requests, j.tokens, maxTokens)
	case !slices.Contains([]string{"cpu", "cuda", "host"}, j.device):
		return nil, fmt.Errorf("--device is %q; it must be cpu, cuda or host", j.device)
	case j.device == "cpu" && given["wire"]:
		return nil, errors.New("--wire needs --device cuda or host; caches on the CPU use the job's --transport")
	}
	if err := j.prefill.complete(model, "prefill", given, &j); err != nil {
		return nil, err
	}
	model.FirstRank = j.prefill.TP
	if err := j.decode.complete(model, "decode", given, &j); err != nil {
		return nil, err
	}
	var err error
	j.routes, err = kvplan.Derive(j.prefill.Shape, j.decode.Shape)
	return &j, err
}

func (s *side) addFlags(f *flag.FlagSet, name string, tp int) {
	f.IntVar(&s.TP, name+"-tp", tp, name+" ranks")
	f.IntVar(&s.BlockTokens, name+"-block", 0, "tokens in a "+name+" block (default: --block)")
	f.Func(name+"-order", "`order` within a "+name+" page (default: --order)", func(text string) error {
		return s.Order.UnmarshalText([]byte(text))
	})
	f.IntVar(&s.Shards, name+"-shards", 1, "replicas of a head among which "+name+" blocks are dealt")
}

// complete adds the model to the side's own flags, and deals out shuffled blocks.
// One page stays unused.
func (s *side) complete(model kvplan.Shape, name string, given map[string]bool, j *job) error {
	model.TP, model.Shards, model.Pages = s.TP, s.Shards, 1
	if given[name+"-block"] {
		model.BlockTokens = s.BlockTokens
	}
	if given[name+"-order"] {
		model.Order = s.Order
	}
	if err := model.Check(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	each, shards := (j.tokens+model.BlockTokens-1)/model.BlockTokens, max(model.Shards, 1)
	model.Pages = (j.requests*each+shards-1)/shards + 1
	shuffled := rand.New(rand.NewPCG(1, uint64(model.FirstRank))).Perm(model.Pages * shards)
	*s = side{model, slices.Collect(slices.Chunk(shuffled[:j.requests*each], each))}
	return nil
}

func (s side) String() string {
	return fmt.Sprintf("TP %d, %v, blocks of %d", s.TP, s.Order, s.BlockTokens)
}
