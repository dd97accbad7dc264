package kvplan

import (
	"cmp"
	"fmt"
	"slices"
)

// maxFragments bounds the fragments of all routes that one call derives.
const maxFragments = 1 << 22

const maxChoices = 64

// Derive returns the routes that give each decode rank its heads, ordered by To
// and then From. Each byte has one source; where several prefill ranks hold it,
// different decode ranks read different replicas, and so do decode groups that
// follow each other in [Shape.FirstRank]. A rank that is not needed has no route.
func Derive(prefill, decode Shape) ([]Route, error) {
	return DeriveStages([]Shape{prefill}, []Shape{decode})
}

// DeriveStages is [Derive] for pipelines. Each layer of each decode stage must
// be in exactly one prefill stage, and the stages of a side must have different
// ranks (see [Shape.FirstRank]).
func DeriveStages(prefill, decode []Shape) ([]Route, error) {
	if _, err := countFragments(prefill, decode); err != nil {
		return nil, err
	}
	ranks := 0
	for _, dst := range decode {
		ranks += dst.TP
	}
	return deriveTurn(prefill, decode, decode[0].FirstRank/ranks), nil
}

// DeriveChoices is [DeriveStages] for a caller that chooses replicas for each
// request. Any one of the sets of routes carries a whole request, and requests
// that are spread over the sets are spread over the replicas. There is one set
// when no replica would be idle, and there are at most 64.
func DeriveChoices(prefill, decode []Shape) ([][]Route, error) {
	fragments, err := countFragments(prefill, decode)
	if err != nil {
		return nil, err
	}
	turns := 1
	for _, dst := range decode {
		readers := dst.readers()
		for _, src := range prefill {
			if lo, hi := sharedLayers(src, dst); lo >= hi {
				continue
			}
			for head, owners := range src.holders() {
				replicas := len(owners[0])
				turns = max(turns, (replicas+readers[head]-1)/readers[head])
			}
		}
	}
	choices := make([][]Route, min(turns, maxChoices, maxFragments/fragments))
	for turn := range choices {
		choices[turn] = deriveTurn(prefill, decode, turn)
	}
	return choices, nil
}

// countFragments checks the stages, and returns a bound on their routes' fragments.
func countFragments(prefill, decode []Shape) (int, error) {
	if err := checkStages(prefill, "prefill"); err != nil {
		return 0, err
	}
	if err := checkStages(decode, "decode"); err != nil {
		return 0, err
	}
	fragments := 0
	for _, dst := range decode {
		if err := checkSources(prefill, dst); err != nil {
			return 0, err
		}
		for _, src := range prefill {
			lo, hi := sharedLayers(src, dst)
			fragments += 2 * max(hi-lo, 0) * max(dst.heads(), dst.TP) * max(src.Shards, 1)
		}
	}
	if fragments > maxFragments {
		return 0, errorf(ErrLayout, "the routes would have up to %d fragments; the limit is %d", fragments, maxFragments)
	}
	return fragments, nil
}

// deriveTurn deals the replicas to the decode ranks in a circle, as if turn
// groups like this one had been served before it.
func deriveTurn(prefill, decode []Shape, turn int) []Route {
	var routes []Route
	for _, dst := range decode {
		for _, src := range prefill {
			routes = appendRoutes(routes, src, dst, turn)
		}
	}
	slices.SortFunc(routes, func(a, b Route) int { return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(a.From, b.From)) })
	return routes
}

func checkStages(stages []Shape, side string) error {
	if len(stages) < 1 || len(stages) > maxDimension {
		return errorf(ErrLayout, "%s has %d stages; the range is 1 to %d", side, len(stages), maxDimension)
	}
	ranks := make([]comb, len(stages))
	for i, s := range stages {
		if err := s.Check(); err != nil {
			return fmt.Errorf("%s: %w", side, err)
		}
		ranks[i] = comb{start: s.FirstRank, width: s.TP, count: 1}
	}
	for i, j := range clashes(ranks) {
		return errorf(ErrLayout, "%s stages %d and %d both have rank %d; set FirstRank", side, i, j, stages[j].FirstRank)
	}
	return nil
}

// checkSources reports whether each layer of dst has one source, of its kind.
func checkSources(prefill []Shape, dst Shape) error {
	sources := make([]int, dst.Layers)
	for _, src := range prefill {
		lo, hi := sharedLayers(src, dst)
		if lo < hi && src.describe() != dst.describe() {
			return errorf(ErrLayout, "field %q holds %s on prefill ranks and %s on decode ranks", dst.Fields(lo)[0], src.describe(), dst.describe())
		}
		for layer := lo; layer < hi; layer++ {
			sources[layer-dst.FirstLayer]++
		}
	}
	for i, n := range sources {
		if n == 0 {
			return errorf(ErrUnknownField, "no prefill stage has field %q", dst.Fields(dst.FirstLayer + i)[0])
		}
		if n > 1 {
			return errorf(ErrOverlap, "%d prefill stages have field %q", n, dst.Fields(dst.FirstLayer + i)[0])
		}
	}
	return nil
}

// describe spells out all that two shapes must have in common.
func (s Shape) describe() string {
	if s.Latent {
		return fmt.Sprintf("latent vectors of %d %s", s.HeadSize, s.Type)
	}
	return fmt.Sprintf("%d heads of %d %s", s.Heads, s.HeadSize, s.Type)
}

func sharedLayers(a, b Shape) (lo, hi int) {
	return max(a.FirstLayer, b.FirstLayer), min(a.FirstLayer+a.Layers, b.FirstLayer+b.Layers)
}

// holders returns, for each head and owner, the TP ranks that hold its blocks.
func (s Shape) holders() [][][]int {
	shards := max(s.Shards, 1)
	holders := make([][][]int, s.heads())
	for head := range holders {
		holders[head] = make([][]int, shards)
	}
	for rank := range s.TP {
		for head, hi := s.HeadRange(rank); head < hi; head++ {
			holders[head][rank%shards] = append(holders[head][rank%shards], rank)
		}
	}
	return holders
}

// readers returns how many TP ranks hold each head.
func (s Shape) readers() []int {
	readers := make([]int, s.heads())
	for rank := range s.TP {
		for head, hi := s.HeadRange(rank); head < hi; head++ {
			readers[head]++
		}
	}
	return readers
}

func appendRoutes(routes []Route, src, dst Shape, turn int) []Route {
	var fields []string
	for layer, hi := sharedLayers(src, dst); layer < hi; layer++ {
		fields = append(fields, dst.Fields(layer)...)
	}
	if len(fields) == 0 {
		return routes
	}
	holders := src.holders()
	served := dst.readers() // decode ranks so far, by head
	for head := range served {
		served[head] *= turn
	}
	for to := range dst.TP {
		heads := map[int][]int{} // by prefill rank
		for head, hi := dst.HeadRange(to); head < hi; head++ {
			for _, replicas := range holders[head] {
				from := replicas[served[head]%len(replicas)]
				heads[from] = append(heads[from], head)
			}
			served[head]++
		}
		for from, heads := range heads {
			routes = append(routes, route(src, dst, from, to, heads, fields))
		}
	}
	return routes
}

// route joins two TP ranks for some consecutive heads.
func route(src, dst Shape, from, to int, heads []int, fields []string) Route {
	width := src.headBytes()
	if src.Order == TokenMajor && dst.Order == TokenMajor {
		width, heads = width*len(heads), heads[:1]
	}
	r := Route{From: src.FirstRank + from, To: dst.FirstRank + to, Fragments: make([]Fragment, 0, len(fields)*len(heads))}
	if src.Shards > 1 {
		r.Owners = map[string]int{ShapeGroup: from % src.Shards}
	}
	for _, name := range fields {
		for _, head := range heads {
			f := Fragment{Field: name, RowBytes: width, Rows: PerToken}
			f.SrcOffset, f.SrcStride = src.headRows(from, head)
			f.DstOffset, f.DstStride = dst.headRows(to, head)
			r.Fragments = append(r.Fragments, f)
		}
	}
	return r
}
