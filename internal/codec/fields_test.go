package codec_test

import (
	"math/big"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/rankwire/rankwire/internal/codec"
)

func TestCheckFields(t *testing.T) {
	type opaque struct{ n int }
	type tree struct {
		sync.Mutex
		Children []*tree
		When     time.Time
		Large    big.Int
		Set      map[string]struct{}
		Err      error
		Skipped  opaque `msgpack:"-"`
	}
	type wrapper struct{ tree }
	type hollow struct{ opaque }
	for _, v := range []any{1, &tree{}, &wrapper{}, []time.Time{}} {
		if err := codec.CheckFields(reflect.TypeOf(v)); err != nil {
			t.Errorf("%T: %v", v, err)
		}
	}
	for _, v := range []any{opaque{n: 1}, &opaque{}, hollow{opaque: opaque{}}, [][1]opaque{}, map[int]opaque{}, map[opaque]int{}, struct{ In opaque }{}} {
		for range 2 { // the second answer is remembered
			if codec.CheckFields(reflect.TypeOf(v)) == nil {
				t.Errorf("%T was accepted", v)
			}
		}
	}
}
