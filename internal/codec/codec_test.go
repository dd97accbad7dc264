package codec

import (
	"bytes"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
)

type message struct {
	Name   string           `msgpack:"name"`
	Ranks  []int64          `msgpack:"ranks"`
	Card   []byte           `msgpack:"card"`
	Hosts  map[string]int64 `msgpack:"hosts"`
	Weight float64          `msgpack:"weight"`
	Next   *message         `msgpack:"next"`
}

var sample = message{
	Name:   strings.Repeat("n", 300),
	Ranks:  append(make([]int64, 20), -1, 200, 1<<40),
	Card:   make([]byte, 70000),
	Hosts:  map[string]int64{"a": 1},
	Weight: 0.5,
	Next:   &message{Name: "inner"},
}

func roundTrip[T any](t *testing.T, v T) T {
	t.Helper()
	data, err := Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Unmarshal[T](data, len(data))
	if err != nil {
		t.Fatal(err)
	}
	clear(data) // the result must not share it
	return got
}

func same[T any](t *testing.T, v T) {
	t.Helper()
	if got := roundTrip(t, v); !reflect.DeepEqual(got, v) {
		t.Errorf("got %v, want %v", got, v)
	}
}

func TestRoundTrip(t *testing.T) {
	same(t, sample)
	same(t, &sample)
	same(t, (*message)(nil))
	same(t, []byte("card"))
	same(t, [][]byte{nil, {1}})
	same(t, float32(1.5))
	same(t, struct{}{})
	same(t, struct{ ID [4]byte }{[4]byte{1, 2, 3, 4}})
	same(t, any("text"))
}

func TestTimesSurviveInEveryForm(t *testing.T) {
	want := []time.Time{time.Unix(0xdf000000, 0), time.Unix(1<<33, 999999999), time.Unix(-5, 7), {}}
	for i, got := range roundTrip(t, want) {
		if !got.Equal(want[i]) {
			t.Errorf("got %v, want %v", got, want[i])
		}
	}
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":        {nil, "ends before"},
		"huge array":   {[]byte{0xdd, 0xff, 0xff, 0xff, 0xff}, "ends before"},
		"huge map":     {[]byte{0xdf, 0xff, 0xff, 0xff, 0xff}, "ends before"},
		"huge bytes":   {[]byte{0xc6, 0xff, 0xff, 0xff, 0xff}, "ends before"},
		"cut length":   {[]byte{0xdb, 0}, "ends before"},
		"deep":         {bytes.Repeat([]byte{0x91}, 1<<19), "nested"},
		"trailing":     {[]byte{1, 2}, "follow"},
		"unused code":  {[]byte{0xc1}, "invalid code"},
		"extension":    {[]byte{0xd4, 5, 0}, "extension"},
		"bad time":     {[]byte{0xd4, 0xff, 0}, "timestamp"},
		"array as key": {[]byte{0x81, 0x90, 1}, "decode"},
		"over limit":   {make([]byte, 1<<20+1), "exceeds the limit"},
	} {
		if _, err := Unmarshal[map[any]any](c.data, 1<<20); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestMapLengthInsideATimestampIsNotBelieved(t *testing.T) {
	data := []byte{0xd7, 0xff, 0xdf, 0x7f, 0xff, 0xff, 0xff, 0, 0, 0}
	var err error
	if n := allocated(func() { _, err = Unmarshal[map[string]int64](data, 100) }); err == nil || n > 1<<20 {
		t.Errorf("allocated %d bytes, error %v", n, err)
	}
}

func TestMarshalRefusesCycles(t *testing.T) {
	loop := &message{}
	loop.Next = loop
	if _, err := Marshal(loop); err == nil || !strings.Contains(err.Error(), "cyclic") {
		t.Errorf("got %v", err)
	}
}

func FuzzUnmarshal(f *testing.F) {
	small, _ := Marshal(message{Name: "a", Ranks: []int64{1}, Hosts: map[string]int64{"b": 2}, Next: &message{}})
	now, _ := Marshal(map[string]time.Time{"hosts": time.Unix(1, 1)})
	f.Add(small)
	f.Add(now)
	f.Fuzz(func(t *testing.T, data []byte) {
		n := allocated(func() {
			_, _ = Unmarshal[any](data, 1<<16)
			if m, err := Unmarshal[message](data, 1<<16); err == nil {
				roundTrip(t, m)
			}
		})
		if n > 1<<20+1000*uint64(len(data)) {
			t.Errorf("%d bytes of input allocated %d", len(data), n)
		}
	})
}
