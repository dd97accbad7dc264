package arenatrace

import (
	"bytes"
	"compress/gzip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/internal/arenatrace/ledger"
)

const clean = "a 7 100\na 8 0\nf 7\na 7 3000000\n"

func zipped(text string) string {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return buf.String()
}

func TestParseReadsFilesAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := []Event{{Slot: 0, Bytes: 100}, {Slot: 1}, {Slot: 0, Bytes: -1}, {Slot: 0, Bytes: 3000000}}
	for name, text := range map[string]string{
		"clean":            clean,
		"gzip":             zipped(clean),
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"BOM inside gzip":  zipped("\ufeff" + clean),
		"UTF-16":           utf16,
		"upper case":       strings.ToUpper(clean),
		"no final newline": strings.TrimSpace(clean),
		"spacing":          "\n " + strings.NewReplacer(" ", " \t", "\n", " \n\n").Replace(clean),
		"comments":         "# a title\n" + strings.ReplaceAll(clean, "\n", " # why\n"),
		"addresses as IDs": strings.ReplaceAll(clean, "7", "0x7f00"),
	} {
		got, err := Parse(strings.NewReader(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if !slices.EqualFunc(got.Events, want, func(a, b Event) bool { return a.Slot == b.Slot && a.Bytes == b.Bytes }) || got.PeakLive != 3000000 {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	long := zipped(strings.Repeat(clean+"f 7\nf 8\n", 1000))
	for text, want := range map[string]string{
		"":                           "no allocations",
		"a 1 5\na 1 5":               `line 2, "a 1 5": that ID is already allocated`,
		"a 1 5\n\nf 2":               `line 3, "f 2": that ID is not allocated`,
		"a 1 5\nf 1\nf 1":            "line 3",
		"a 1":                        `want "a ID BYTES" or "f ID"`,
		"a 1 5 6":                    `want "a ID BYTES" or "f ID"`,
		"a 1 -5":                     "whole number of bytes",
		"a 1 1,000":                  "whole number of bytes",
		"a 1 1e6":                    "whole number of bytes",
		"a 1 99999999999999999999":   "would be live",
		strings.Repeat("a 1 5", 999): "line 1 is longer",
		long[:len(long)-20]:          "unexpected EOF",
	} {
		if _, err := Parse(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParseAndReplay(f *testing.F) {
	f.Add(clean)
	f.Add(zipped(clean))
	f.Add("a 1 70000000\na 2 65537\nf 1\na 3 90000000 # c\r\nf 2\n")
	f.Fuzz(func(t *testing.T, text string) {
		trace, err := Parse(strings.NewReader(text))
		if err != nil {
			return
		}
		res, err := Replay(t.Context(), trace, ledger.New(4*MaxBytes), arena.Config{}, false)
		if err != nil || res.PeakLive != trace.PeakLive || res.PeakReserved < res.PeakLive {
			t.Errorf("peak live is %d; got %+v, error %v", trace.PeakLive, res, err)
		}
	})
}
