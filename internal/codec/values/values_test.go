package values

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/rankwire/rankwire/internal/codec"
)

// pass sends a value as S and receives it as R.
func pass[S, R any](v S) (R, error) {
	data, err := Encode(v, nil)
	if err != nil {
		return *new(R), err
	}
	return Decode[R](data, nil)
}

func arrivesAs[S, R any](t *testing.T, v S, want R) {
	t.Helper()
	if got, err := pass[S, R](v); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("sent %#v, got %#v, %v", v, got, err)
	}
}

func arrives[V any](t *testing.T, v V) {
	t.Helper()
	arrivesAs(t, v, v)
}

func fails[R, S any](t *testing.T, v S, want string) {
	t.Helper()
	if _, err := pass[S, R](v); !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("%T as %v: got %v, want %q", v, reflect.TypeFor[R](), err, want)
	}
}

type (
	point struct{ X, Y float64 }
	inner struct{ Promoted int16 }
	tree  struct {
		inner
		Padded   bool
		Z        complex128
		Name     string
		Points   []point
		Grid     [2][]uint8
		Index    map[string]*tree
		Set      map[point]struct{}
		Anything any
		When     time.Time
	}
	mixed struct {
		ID     int
		weight float64
	}
	stamped struct { // it inherits MarshalBinary, which knows nothing of N
		time.Time
		N int
	}
	custom struct{ n int }
)

func (c *custom) EncodeMsgpack(e *msgpack.Encoder) error       { return e.EncodeInt(int64(c.n)) }
func (c *custom) DecodeMsgpack(d *msgpack.Decoder) (err error) { c.n, err = d.DecodeInt(); return err }

func init() {
	Register(reflect.TypeFor[[]*tree]())
	Register(reflect.TypeFor[point]())
	Register(reflect.TypeFor[mixed]())
}

func TestValuesArriveEqual(t *testing.T) {
	arrives(t, map[string]any{
		"int": 300, "float32": float32(1.5), "bytes": []byte{1}, "uint64": uint64(1 << 63), "complex": 2i, "nil": nil,
		"floats": []float64{1}, "none": []int(nil), "empty": []int{}, "pointer": (*point)(nil), "span": time.Second,
		"nested": []any{map[int][2]any{1: {point{1, 2}, &point{3, 4}}}}, "big": big.NewInt(99),
	})
	arrives(t, mixed{ID: 1})
	arrives(t, stamped{time.Unix(5, 6).UTC(), 7})
	arrives(t, []custom{{1}, {0}})
	arrives(t, struct {
		Third *big.Float
		IP    net.IP
		Addr  netip.Addr
		F     func()
	}{Third: new(big.Float).SetPrec(200).Quo(big.NewFloat(1), big.NewFloat(3)), IP: net.IP{1, 2, 3, 4}, Addr: netip.IPv6Loopback()})
	arrives(t, make([]struct{}, 3))
	arrives(t, []time.Time{{}, time.Unix(1e9, 1), time.Date(2020, 1, 2, 3, 4, 5, 6, time.FixedZone("X", 3601))})
	if got, err := pass[float64, float64](math.Copysign(0, -1)); err != nil || !math.Signbit(got) {
		t.Errorf("-0 arrived as %v, %v", got, err)
	}
	if paris, err := time.LoadLocation("Europe/Paris"); err == nil { // a host may have no time zone database
		arrives(t, time.Date(2020, 7, 1, 0, 0, 0, 0, paris))
	}
}

func TestTheTypesAtBothEndsMayDiffer(t *testing.T) {
	p := point{1, 2}
	arrivesAs(t, p, &p)
	arrivesAs(t, &p, p)
	arrivesAs[any](t, p, p)
	arrivesAs[*point, any](t, &p, &p)
	arrivesAs[*point, any](t, nil, (*point)(nil))
	arrivesAs[any, []int](t, nil, nil)
	arrivesAs[any](t, 100, int8(100))
	arrivesAs[any](t, 3.0, uint(3))
}

func TestWhatCannotArriveEqualFails(t *testing.T) {
	fails[mixed](t, mixed{1, 2.5}, "unexported field weight of values.mixed")
	fails[[]any](t, []any{mixed{1, 2.5}}, "unexported field weight")
	fails[[]any](t, []any{inner{1}}, "values.inner can be inside an interface only if")
	fails[any](t, inner{1}, "RegisterValue")
	fails[[]error](t, []error{errors.New("e")}, "errors.errorString")
	fails[error](t, 1, "not a error")
	fails[int8](t, any(300), "the int 300 does not fit")
	fails[uint64](t, any(-1), "does not fit")
	fails[int](t, any(1.5), "does not fit")
	fails[float64](t, any(1<<53+1), "does not fit")
	fails[int](t, any(math.NaN()), "does not fit")
	fails[int8](t, 3, "it is a int")
	fails[struct{ C int }](t, any(struct{ A, B int }{1, 2}), "it is a struct")
	fails[point](t, (*point)(nil), "it is nil")
	fails[int](t, any(nil), "it is nil")
	fails[chan int](t, make(chan int), "cannot be sent")
	fails[map[*int]int](t, map[*int]int{new(1): 1}, "addresses")
	outer := point{1, 2}
	type point struct{ Y, X float64 }
	fails[point](t, outer, "has other fields")
	type key struct {
		N int `msgpack:"-"`
	}
	fails[map[key]int](t, map[key]int{{1}: 1, {2}: 2}, "two keys")
	cycle := []any{nil}
	cycle[0] = cycle
	fails[[]any](t, cycle, "cyclic")
}

func TestDeepValues(t *testing.T) {
	var v any
	for range 256 {
		v = []any{v}
	}
	arrives(t, v)
}

func TestTheSendersOwnCopyLacksNothing(t *testing.T) {
	type state struct {
		sync.Mutex
		Started time.Time
		Data    []int
		cache   string `msgpack:"-"`
	}
	v := map[int]*state{}
	for i := range 20 {
		v[i] = &state{Started: time.Now(), Data: []int{i}, cache: fmt.Sprint(i)}
	}
	var local Local
	v[0].Lock()
	data, err := Encode(v, &local)
	v[0].Unlock()
	own, ownErr := Decode[map[int]*state](data, &local)
	other, otherErr := Decode[map[int]*state](data, nil)
	if err := errors.Join(err, ownErr, otherErr); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(own, v) || &own[1].Data[0] == &v[1].Data[0] {
		t.Error("the sender's copy differs, or is no copy")
	}
	if other[1].cache != "" || !other[1].Started.Equal(v[1].Started) {
		t.Errorf("another rank got %+v", other[1])
	}
}

func randomType(r *rand.Rand, depth int) reflect.Type {
	leaves := []reflect.Type{reflect.TypeFor[point](), reflect.TypeFor[tree](), reflect.TypeFor[time.Time](), reflect.TypeFor[struct{}]()}
	for _, t := range basicTypes {
		if t != nil {
			leaves = append(leaves, t)
		}
	}
	switch choice := r.IntN(7); {
	case depth == 0 || choice > 3:
		return leaves[r.IntN(len(leaves))]
	case choice == 0:
		return reflect.SliceOf(randomType(r, depth-1))
	case choice == 1:
		return reflect.ArrayOf(r.IntN(3), randomType(r, depth-1))
	case choice == 2:
		return reflect.PointerTo(randomType(r, depth-1))
	}
	return reflect.MapOf(basicTypes[[]reflect.Kind{reflect.String, reflect.Int8, reflect.Float64}[r.IntN(3)]], randomType(r, depth-1))
}

func randomValue(r *rand.Rand, t reflect.Type, depth int) reflect.Value {
	v := reflect.New(t).Elem()
	switch kind := t.Kind(); {
	case depth == 0 || r.IntN(8) == 0:
	case t == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(r.Int64N(1<<40)-1<<39, r.Int64N(1e9)).UTC()))
	case v.CanInt():
		v.SetInt(int64(r.Uint64()))
	case v.CanUint():
		v.SetUint(r.Uint64())
	case v.CanFloat():
		v.SetFloat(r.NormFloat64())
	case v.CanComplex():
		v.SetComplex(complex(r.Float64(), r.Float64()))
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString(strings.Repeat("\xff\x00é", r.IntN(50)))
	case kind == reflect.Pointer:
		v.Set(randomValue(r, t.Elem(), depth-1).Addr())
	case kind == reflect.Interface:
		v.Set(randomValue(r, randomType(r, 3), depth-1))
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range r.IntN(4) {
			v.SetMapIndex(randomValue(r, t.Key(), 2), randomValue(r, t.Elem(), depth-1))
		}
	case kind == reflect.Struct:
		for _, f := range reflect.VisibleFields(t) {
			if f.IsExported() {
				v.FieldByIndex(f.Index).Set(randomValue(r, f.Type, depth-1))
			}
		}
	default:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(t, r.IntN(4), 4))
		}
		for i := range v.Len() {
			v.Index(i).Set(randomValue(r, t.Elem(), depth-1))
		}
	}
	return v
}

func randomMessage(t testing.TB, seed uint64) (any, []byte) {
	r := rand.New(rand.NewPCG(seed, 0))
	v := randomValue(r, randomType(r, 4), 6).Interface()
	data, err := Encode(v, nil)
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	return v, data
}

func TestRandomValuesArriveEqual(t *testing.T) {
	for seed := range uint64(3000) {
		v, data := randomMessage(t, seed)
		if _, err := Decode[any](data[:len(data)-1], nil); err == nil {
			t.Fatalf("seed %d: a message that is cut short was accepted", seed)
		}
		got, err := Decode[any](data, nil)
		clear(data)
		if err != nil || !reflect.DeepEqual(got, v) {
			t.Fatalf("seed %d: sent %#v, got %#v, %v", seed, v, got, err)
		}
	}
}

// Whatever decodes without an error keeps its type when it is sent on.
func FuzzDecode(f *testing.F) {
	for seed := range uint64(40) {
		_, data := randomMessage(f, seed)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Decode[tree](data, nil)
		_, _ = Decode[*int8](data, nil)
		v, err := Decode[any](data, nil)
		if err != nil {
			return
		}
		again, err := pass[any, any](v)
		if err != nil && !strings.Contains(err.Error(), "addresses") || err == nil && reflect.TypeOf(again) != reflect.TypeOf(v) {
			t.Errorf("a %T came back as a %T, %v", v, again, err)
		}
	})
}

func benchmark[V any](b *testing.B, name string, v V) {
	b.Run(name+"/values", func(b *testing.B) {
		for b.Loop() {
			if _, err := pass[V, V](v); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run(name+"/msgpack", func(b *testing.B) {
		for b.Loop() {
			data, _ := codec.Marshal(v)
			if _, err := codec.Unmarshal[V](data, len(data)); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	type person struct {
		Name   string
		Scores map[string]float64
	}
	people, words, settings := make([]person, 1000), map[string]string{}, map[string]any{}
	for i := range people {
		people[i] = person{"name", map[string]float64{"a": 1}}
		words[fmt.Sprint(i)], settings[fmt.Sprint(i)] = "word", []any{i, "text", 1.5}[i%3]
	}
	benchmark(b, "int", 7)
	benchmark(b, "struct", people[0])
	benchmark(b, "1000 structs", people)
	benchmark(b, "1000 strings in a map", words)
	benchmark(b, "1000 interfaces in a map", settings)
	benchmark(b, "1000 slices in interfaces", slices.Repeat([]any{[]string{"a"}, true, float32(1)}, 333))
	benchmark(b, "1000 strings", slices.Repeat([]string{"word"}, 1000))
	benchmark(b, "100000 floats in a struct", struct{ X []float64 }{make([]float64, 100000)})
}
