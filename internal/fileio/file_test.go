package fileio

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/internal/layout"
)

var methods = map[string]Method{"Sieve": Sieve, "SieveLocked": SieveLocked, "Map": Map, "RunByRun": RunByRun}

func openFile(t *testing.T, path string, method Method) *File {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return &File{File: file, Method: method}
}

func noise(rng *rand.Rand, n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(1 + rng.IntN(255))
	}
	return data
}

// randomPlaces returns distinct runs, with lengths and holes on both sides of what makes a cluster.
func randomPlaces(rng *rand.Rand) *layout.Layout {
	var parts []*layout.Layout
	end := 0
	for range 1 + rng.IntN(4) {
		count, length, hole := 1+rng.IntN(40), 1+rng.IntN(9), rng.IntN(9)
		switch rng.IntN(6) {
		case 0:
			count, length = 1+rng.IntN(2), nearby/2+rng.IntN(nearby)
		case 1:
			count, hole = 1+rng.IntN(2), nearby/2+rng.IntN(nearby)
		}
		part := layout.Repeat(layout.Run(0, length), end+rng.IntN(50), count, length+hole)
		_, end = part.Bounds()
		parts = append(parts, part)
	}
	if rng.IntN(4) == 0 {
		slices.Reverse(parts)
	}
	return layout.Concat(parts...)
}

// positions lists the byte of the file for each byte of an access.
func positions(a Access) (all []int) {
	for offset, n := range a.Where.Runs {
		for i := range n * a.Unit {
			all = append(all, int(a.position(offset))+i)
		}
	}
	return all
}

func randomAccess(rng *rand.Rand, write bool) Access {
	a := Access{Write: write, Where: randomPlaces(rng), Base: rng.Int64N(5000), Unit: 1}
	if write {
		a.Unit += rng.IntN(3)
	}
	size := a.Where.Size() * a.Unit
	a.Data, _ = layout.Repeat(layout.Run(0, 1), 0, size, 1+rng.IntN(2)).Over(noise(rng, 2*size), 1)
	return a
}

func packed(r layout.Region) []byte {
	data := make([]byte, r.Len)
	r.Pack(data, 0)
	return data
}

func TestAccessesAgainstAnArray(t *testing.T) {
	for name, method := range methods {
		rng, f := rand.New(rand.NewPCG(1, 2)), openFile(t, filepath.Join(t.TempDir(), name), method)
		var model []byte
		for round := range 60 {
			if round%4 == 0 {
				model = model[:min(len(model), rng.IntN(6000))]
				if err := f.Resize(int64(len(model))); err != nil {
					t.Fatal(err)
				}
			}
			read := randomAccess(rng, false)
			want, count := packed(read.Data), 0
			for _, at := range positions(read) {
				if at >= len(model) {
					break
				}
				want[count] = model[at]
				count++
			}
			if n, err := f.Do(t.Context(), read); err != nil || n != count || !bytes.Equal(packed(read.Data), want) {
				t.Fatalf("%s, round %d: read %d bytes, and not the %d of the file: %v", name, round, n, count, err)
			}

			write := randomAccess(rng, true)
			data, places := packed(write.Data), positions(write)
			model = append(model, make([]byte, max(slices.Max(places)+1-len(model), 0))...)
			for i, at := range places {
				model[at] = data[i]
			}
			n, err := f.Do(t.Context(), write)
			if got, _ := os.ReadFile(f.Name()); err != nil || n != len(data) || !bytes.Equal(got, model) {
				t.Fatalf("%s, round %d: the file is wrong after writing %d of %d bytes: %v", name, round, n, len(data), err)
			}
		}
	}
}

// One writer has short runs, and another fills the holes between them one at a time.
func TestAWriteKeepsWhatOthersPutInItsHoles(t *testing.T) {
	const records, length = 2000, 4
	for _, name := range []string{"SieveLocked", "Map", "RunByRun"} {
		path := filepath.Join(t.TempDir(), name)
		strided, filler := openFile(t, path, methods[name]), openFile(t, path, methods[name])
		if !strided.Local() {
			filler = strided // only here are locks and mappings known to work between descriptors
		}
		write := func(f *File, a Access) {
			if _, err := f.Do(t.Context(), a); err != nil {
				t.Error(err)
			}
		}
		var wg sync.WaitGroup
		wg.Go(func() {
			for i := range int64(records) {
				write(filler, Access{Write: true, Base: (2*i + 1) * length, Data: layout.Plain([]byte("hole"))})
			}
		})
		for range 10 {
			where := layout.Repeat(layout.Run(0, 1), 0, records, 2)
			write(strided, Access{Write: true, Where: where, Unit: length, Data: layout.Plain(bytes.Repeat([]byte("data"), records))})
		}
		wg.Wait()
		if got, _ := os.ReadFile(path); !bytes.Equal(got, bytes.Repeat([]byte("datahole"), records)) {
			t.Errorf("%s lost a write", name)
		}
	}
}

func TestCovered(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		strips := make([]layout.Strip, 1+rng.IntN(5))
		for i := range strips {
			strips[i] = layout.Strip{Offset: 32 * rng.IntN(9), Length: 1 + rng.IntN(70), Count: 1 + rng.IntN(3), Stride: rng.IntN(100)}
		}
		places := layoutOf(strips)
		want := slices.Compact(slices.Sorted(slices.Values(positions(Access{Where: places, Unit: 1}))))
		if got := positions(Access{Where: covered(places), Unit: 1}); !slices.Equal(got, want) {
			t.Fatalf("%v cover %v, and not %v", strips, want, got)
		}
	}
}
