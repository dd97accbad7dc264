package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// maxTokens bounds the tokens of all requests together.
const maxTokens = 1 << 24

// maxSources is how many prefill jobs a decode job has room for at once.
const maxSources = 4

// A job is what the flags ask for.
type job struct {
	prefill, decode  side
	routes           []kvplan.Route
	tokens, requests int
	deviceKind, wire string
	checksum         bool
	planOnly, json   bool

	// For a group that is a job of its own.
	role, name, decodeName string
	network                rankwire.Options
	secretFile             string
	batches, jobs          int
}

// A side is a TP group, and the blocks that its allocator gave each request.
type side struct {
	kvplan.Shape
	blocks [][]int
	cached int // the tokens of each request that its prefix cache has already
}

// parseFlags reads the flags of a job that has some number of ranks.
func parseFlags(args []string, ranks int) (*job, error) {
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
	f.StringVar(&j.deviceKind, "device", "cpu", "where the caches are: cpu, cuda, or host (the device code, on the CPU)")
	f.StringVar(&j.wire, "wire", "auto", "wire between devices: auto, nccl, ipc or staged")
	f.BoolVar(&j.checksum, "checksum", false, "checksum the packed bytes")
	f.BoolVar(&j.planOnly, "plan", false, "print the plan of one request and move nothing; needs no launcher")
	f.BoolVar(&j.json, "json", false, "print JSON")
	cached := f.Int("cached", 0, "leading tokens of each request that the decode group has already")
	j.addPoolFlags(f)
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
	model.Type, j.deviceKind = kvplan.Type(strings.ToLower(*dtype)), strings.ToLower(j.deviceKind)
	if model.Latent && !given["heads"] {
		model.Heads = 1
	}
	switch {
	case f.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q", f.Arg(0))
	case j.tokens < 1 || j.requests < 1 || j.tokens > maxTokens/j.requests:
		return nil, fmt.Errorf("%d requests of %d tokens: each must be at least 1, and their product at most %d", j.requests, j.tokens, maxTokens)
	case *cached < 0 || *cached > j.tokens:
		return nil, fmt.Errorf("--cached is %d; the range is 0 to the %d tokens", *cached, j.tokens)
	case !slices.Contains([]string{"cpu", "cuda", "host"}, j.deviceKind):
		return nil, fmt.Errorf("--device is %q; it must be cpu, cuda or host", j.deviceKind)
	case j.deviceKind == "cpu" && given["wire"]:
		return nil, errors.New("--wire needs --device cuda or host; caches on the CPU use the job's --transport")
	}
	if err := j.completePool(given, ranks); err != nil {
		return nil, err
	}
	if err := j.prefill.complete(model, "prefill", given, &j); err != nil {
		return nil, err
	}
	model.FirstRank = j.prefill.TP
	if err := j.decode.complete(model, "decode", given, &j); err != nil {
		return nil, err
	}
	j.decode.cached = *cached
	var err error
	j.routes, err = kvplan.Derive(j.prefill.Shape, j.decode.Shape)
	return &j, err
}

func (j *job) addPoolFlags(f *flag.FlagSet) {
	f.StringVar(&j.role, "role", "", "prefill or decode: make the whole job one group, which meets the others at --pool")
	f.StringVar(&j.network.NATS, "pool", "", "`URL` of the NATS server at which the jobs meet, as rankwire serve prints it")
	f.StringVar(&j.network.Transport, "link-transport", "auto", "transport between jobs: auto, shm, tcp or nats")
	f.StringVar(&j.name, "name", "", "name of this job's group (default: its role)")
	f.StringVar(&j.decodeName, "to", "decode", "name of the group that a prefill job sends to")
	f.IntVar(&j.batches, "batches", 0, "batches of --requests that a prefill job sends; 0 is no end")
	f.IntVar(&j.jobs, "jobs", 0, "prefill jobs after whose end a decode job exits; 0 is no end")
	f.StringVar(&j.secretFile, "secret-file", "", "`file` that holds the secret of the pool")
}

// completePool checks the flags of separate jobs, whose TP size is their size.
func (j *job) completePool(given map[string]bool, ranks int) error {
	j.role = strings.ToLower(j.role)
	own := map[string]*side{"prefill": &j.prefill, "decode": &j.decode}[j.role]
	switch {
	case j.role == "":
		for _, name := range []string{"pool", "secret-file", "link-transport", "name", "to", "batches", "jobs"} {
			if given[name] {
				return fmt.Errorf("--%s needs --role", name)
			}
		}
		return nil
	case own == nil:
		return fmt.Errorf("--role is %q; it must be prefill or decode", j.role)
	case j.network.NATS == "" || j.secretFile == "":
		return errors.New("--role needs --pool and --secret-file")
	case j.batches < 0 || j.jobs < 0:
		return errors.New("--batches and --jobs cannot be negative")
	case given[j.role+"-tp"] && own.TP != ranks:
		return fmt.Errorf("--%s-tp is %d, and the job has %d ranks", j.role, own.TP, ranks)
	}
	own.TP, j.name = ranks, cmp.Or(j.name, j.role)
	return nil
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
	places := j.requests
	if j.role == "decode" {
		places *= maxSources
	}
	model.Pages = (places*each+shards-1)/shards + 1
	shuffled := rand.New(rand.NewPCG(1, uint64(model.FirstRank))).Perm(model.Pages * shards)
	*s = side{model, slices.Collect(slices.Chunk(shuffled[:places*each], each)), 0}
	return nil
}

func (s side) String() string {
	return fmt.Sprintf("TP %d, %v, blocks of %d", s.TP, s.Order, s.BlockTokens)
}
