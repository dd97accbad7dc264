package kvplan

import (
	"fmt"
	"math"
	"strings"
)

// Type names the type of a cache's elements.
type Type string

// The element types that a [Shape] can have.
const (
	Float32    Type = "float32"
	Float16    Type = "float16"
	BFloat16   Type = "bfloat16"
	Float8E4M3 Type = "float8_e4m3"
	Float8E5M2 Type = "float8_e5m2"
	Int8       Type = "int8"
)

// Size returns the bytes of one element, or 0 if t is none of the constants.
func (t Type) Size() int {
	switch t {
	case Float32:
		return 4
	case Float16, BFloat16:
		return 2
	case Float8E4M3, Float8E5M2, Int8:
		return 1
	}
	return 0
}

// Order is the arrangement of heads and tokens in a page.
type Order uint8

// The orders. The zero value is TokenMajor.
const (
	TokenMajor Order = iota // NHD: [token][head][element]
	HeadMajor               // HND: [head][token][element]
)

func (o Order) String() string {
	switch o {
	case TokenMajor:
		return "NHD"
	case HeadMajor:
		return "HND"
	}
	return fmt.Sprintf("Order(%d)", uint8(o))
}

// MarshalText writes NHD or HND.
func (o Order) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads NHD, token-major, HND or head-major, in any letter case.
func (o *Order) UnmarshalText(text []byte) error {
	switch strings.ToLower(strings.TrimSpace(string(text))) {
	case "nhd", "token-major":
		*o = TokenMajor
	case "hnd", "head-major":
		*o = HeadMajor
	default:
		return errorf(ErrLayout, "order %q is neither NHD (token-major) nor HND (head-major)", text)
	}
	return nil
}

// ShapeGroup is the name of the one group in the contracts of a [Shape].
const ShapeGroup = "kv"

// maxDimension bounds a shape's layers, heads and TP size.
const maxDimension = 1024

// A Shape is the attention cache of one TP group: a whole model, or one pipeline
// stage of it.
//
// With at least as many heads as ranks, rank r holds heads r*Heads/TP up to
// (r+1)*Heads/TP. With fewer, it holds a replica of head r*Heads/TP.
type Shape struct {
	FirstLayer int  `json:"first_layer"` // of a pipeline stage
	Layers     int  `json:"layers"`
	Heads      int  `json:"heads"`     // KV heads of the whole model
	HeadSize   int  `json:"head_size"` // in elements
	Type       Type `json:"type"`
	// Latent means one vector of HeadSize elements per token and layer, in place
	// of keys and values, replicated on every rank. Heads is then 0 or 1.
	Latent bool `json:"latent"`

	BlockTokens int   `json:"block_tokens"`
	Order       Order `json:"order"`
	Pages       int   `json:"pages"` // on each rank
	TP          int   `json:"tp"`
	// Shards, if above 1, deals the blocks among the replicas of each head, as
	// context parallelism does. See [Group.Shards].
	Shards int `json:"shards"`
	// FirstRank is added to TP ranks to give the From and To of routes.
	FirstRank int `json:"first_rank"`
}

// Check reports whether the shape is valid. Layers, heads and TP size are at
// most 1024 each.
func (s Shape) Check() error {
	for _, d := range []struct {
		name            string
		value, low, top int
	}{
		{"first layer", s.FirstLayer, 0, maxDimension - 1},
		{"number of layers", s.Layers, 1, maxDimension - s.FirstLayer},
		{"number of heads", s.heads(), 1, maxDimension},
		{"head size", s.HeadSize, 1, 1 << 24},
		{"block size", s.BlockTokens, 1, maxBlockTokens},
		{"number of pages", s.Pages, 1, math.MaxInt32},
		{"TP size", s.TP, 1, maxDimension},
		{"number of shards", s.Shards, 0, maxDimension},
		{"first rank", s.FirstRank, 0, math.MaxInt32},
	} {
		if d.value < d.low || d.value > d.top {
			return errorf(ErrLayout, "the %s is %d; the range is %d to %d", d.name, d.value, d.low, d.top)
		}
	}
	switch {
	case s.Type.Size() == 0:
		return errorf(ErrLayout, "element type %q is none of %s", s.Type, []Type{Float32, Float16, BFloat16, Float8E4M3, Float8E5M2, Int8})
	case s.Order > HeadMajor:
		return errorf(ErrLayout, "%v is neither TokenMajor nor HeadMajor", s.Order)
	case s.Latent && s.Heads > 1:
		return errorf(ErrLayout, "a latent cache has one head, not %d", s.Heads)
	case s.Shards > max(s.TP/s.heads(), 1):
		return errorf(ErrLayout, "%d shards need that many replicas of each head, and %d ranks hold %d heads", s.Shards, s.TP, s.heads())
	}
	mostHeads := (s.heads() + s.TP - 1) / s.TP
	if mostHeads*s.headBytes()*s.BlockTokens > math.MaxInt/(2*s.Layers*s.Pages) {
		return errorf(ErrAddress, "%d layers of %d pages overflow an address", s.Layers, s.Pages)
	}
	return nil
}

func (s Shape) heads() int {
	if s.Latent && s.Heads == 0 {
		return 1
	}
	return s.Heads
}

func (s Shape) headBytes() int { return s.HeadSize * s.Type.Size() }

// HeadRange returns the heads lo up to hi that a TP rank of a valid shape holds.
func (s Shape) HeadRange(rank int) (lo, hi int) {
	lo = rank * s.heads() / s.TP
	return lo, max((rank+1)*s.heads()/s.TP, lo+1)
}

// Fields returns the names of a layer's fields: its keys and values, or its
// latent vectors. Names sort by layer.
func (s Shape) Fields(layer int) []string {
	prefix := fmt.Sprintf("layer%04d.", layer)
	if s.Latent {
		return []string{prefix + "latent"}
	}
	return []string{prefix + "k", prefix + "v"}
}

// Contract returns the layout of a TP rank that keeps its cache in one buffer,
// as [layer][K, V][page]. An engine that places pages otherwise changes Buffers
// and each field's Buffer, Offset and PageStride; routes depend on none of them.
func (s Shape) Contract(rank int) (Contract, error) {
	if err := s.Check(); err != nil {
		return Contract{}, err
	}
	if rank < 0 || rank >= s.TP {
		return Contract{}, errorf(ErrLayout, "there is no TP rank %d among %d", rank, s.TP)
	}
	lo, hi := s.HeadRange(rank)
	page := (hi - lo) * s.headBytes() * s.BlockTokens
	g := Group{Name: ShapeGroup, Shards: max(s.Shards, 1), Pages: s.Pages, BlockTokens: s.BlockTokens, Fields: make([]Field, 0, 2*s.Layers)}
	size := 0
	for layer := range s.Layers {
		for _, name := range s.Fields(s.FirstLayer + layer) {
			g.Fields = append(g.Fields, Field{Name: name, Type: s.Type, Offset: size, PageStride: page, Bytes: page})
			size += s.Pages * page
		}
	}
	return Contract{Rank: rank, Buffers: []int{size}, Groups: []Group{g}}, nil
}

// Manifest returns the manifest of a request whose tokens lie in blocks.
func (s Shape) Manifest(blocks []int, tokens int) Manifest {
	return Manifest{ShapeGroup: {Blocks: blocks, Tokens: tokens}}
}

// ManifestAfter returns the manifest of the part of a request that follows a
// cached prefix. Blocks is the whole block table, and tokens the whole length.
func (s Shape) ManifestAfter(cached int, blocks []int, tokens int) Manifest {
	size := max(s.BlockTokens, 1)
	if tokens == 0 {
		tokens = len(blocks) * size
	}
	skipped := min(max(cached/size, 0), len(blocks))
	if cached == tokens {
		skipped = len(blocks)
	}
	return Manifest{ShapeGroup: {Blocks: blocks[skipped:], Tokens: tokens - cached, FirstToken: cached}}
}

// Bytes returns the size of the buffer in a TP rank's [Shape.Contract]. It
// returns 0 for an invalid shape, which Check explains.
func (s Shape) Bytes(rank int) int {
	c, err := s.Contract(rank)
	if err != nil {
		return 0
	}
	return c.Buffers[0]
}

// headRows returns where a rank's page holds a head's first token, and the
// distance to its next.
func (s Shape) headRows(rank, head int) (offset, stride int) {
	lo, hi := s.HeadRange(rank)
	if s.Order == HeadMajor {
		return (head - lo) * s.BlockTokens * s.headBytes(), s.headBytes()
	}
	return (head - lo) * s.headBytes(), (hi - lo) * s.headBytes()
}
