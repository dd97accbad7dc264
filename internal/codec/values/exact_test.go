package values

import (
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

// A reading's text form rounds its value, and leaves the notes out.
type reading struct {
	Value float64
	Notes map[string][]string
}

func (r reading) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.1f", r.Value), nil }

func (r *reading) UnmarshalText(text []byte) error {
	_, err := fmt.Sscan(string(text), &r.Value)
	return err
}

func arrivesEqual[V any](t *testing.T, v V) {
	t.Helper()
	data, err := Encode(v, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Decode[V](data, nil); err != nil || !reflect.DeepEqual(got, v) {
		t.Errorf("sent %#v, got %#v, %v", v, got, err)
	}
}

func TestATextFormLosesNoExportedField(t *testing.T) {
	arrivesEqual(t, reading{1.2345, map[string][]string{"a": {"b"}}})
}

func TestKeysThatHoldAnAddressAreRefused(t *testing.T) {
	type link struct{ To *int }
	for _, m := range []any{map[any]int{new(1): 1}, map[link]int{{new(1)}: 1}, map[[1]any]int{{new(1)}: 1}} {
		if _, err := Encode(m, nil); err == nil || !strings.Contains(err.Error(), "are addresses") {
			t.Errorf("%T: got %v, want an error about addresses", m, err)
		}
	}
	arrivesEqual(t, map[link]int{{}: 1})
	arrivesEqual(t, map[any]int{nil: 1, "a": 2})
	arrivesEqual(t, map[netip.Addr]int{netip.MustParseAddr("10.0.0.1"): 1})
	arrivesEqual(t, map[time.Time]int{time.Unix(1, 0).UTC(): 1})
}
