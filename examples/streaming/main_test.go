package main

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

func TestStateOfFourTimesTheBudget(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		o, want := options{problem{3072, 20, 1}, 48, 8, 16, 2}, "capacitance 1.82078 after"
		if testing.Short() {
			o, want = options{problem{64, 3, 1}, 8, 8, 1, 0}, "capacitance 1.7"
		}
		var out strings.Builder
		devicetest.Check(t, run(t.Context(), &out, open(), o))
		if got := out.String(); !strings.HasPrefix(got, want) || !strings.HasSuffix(got, "matches plain Go\n") {
			t.Errorf("got:\n%s", got)
		}
	})
}

func TestEveryKindOfRecord(t *testing.T) {
	for want, o := range map[string]options{
		"0 resident; records 0 pinned, 0 staged, 8 synchronous": {problem{512, 3, 0.5}, 8, 16, 0, 0},
		"0 resident; records 3 pinned, 5 staged, 0 synchronous": {problem{512, 3, 0.5}, 8, 16, 1, 0},
		"6 resident; records 2 pinned, 6 staged, 0 synchronous": {problem{512, 3, 0.5}, 8, 16, 1, 1},
	} {
		var out strings.Builder
		if err := run(t.Context(), &out, devicetest.Host(t, host.Config{}), o); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("want %q, got error %v and:\n%s", want, err, &out)
		}
	}
}

func TestRefusals(t *testing.T) {
	d := devicetest.Host(t, host.Config{})
	if err := run(t.Context(), io.Discard, d, options{problem{100, 1, 1}, 7, 16, 0, 0}); err == nil || !strings.Contains(err.Error(), "does not divide") {
		t.Errorf("got %v", err)
	}
	if err := run(t.Context(), io.Discard, d, options{problem{1024, 1, 1}, 1, 2, 0, 0}); !errors.Is(err, arena.ErrTooBig) {
		t.Errorf("got %v", err)
	}
}
