package portable

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/internal/codec"
)

func travel(t *testing.T, err error) error {
	t.Helper()
	data, err := codec.Marshal(Encode(err))
	if err != nil {
		t.Fatal(err)
	}
	remote, err := codec.Unmarshal[*Error](data, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	return remote
}

func TestSentinelsSurviveTwoHops(t *testing.T) {
	own := errors.New("the user's own")
	derived := fmt.Errorf("%w: a sentinel that wraps another", io.EOF)
	_, missing := os.Open("/no/such/file")
	original := errors.Join(fmt.Errorf("a: %w", own), derived, missing)
	remote := travel(t, fmt.Errorf("passed on: %w", travel(t, original)))
	if want := "passed on: " + original.Error(); remote.Error() != want {
		t.Errorf("the text is %q, want %q", remote, want)
	}
	for target, want := range map[error]bool{own: true, derived: true, io.EOF: true, fs.ErrNotExist: true, fs.ErrExist: false, io.ErrUnexpectedEOF: false} {
		if errors.Is(remote, target) != want {
			t.Errorf("Is(%v) is not %v", target, want)
		}
	}
}

func TestAHugeErrorIsCutAndKeepsItsSentinel(t *testing.T) {
	err := io.EOF
	for range 2 * maxWrapped {
		err = fmt.Errorf("%s: %w", strings.Repeat("é", 30), err)
	}
	e := Encode(err)
	if len(e.Text) > maxText+3 || len(e.Wraps) > maxWrapped || !errors.Is(e, io.EOF) {
		t.Errorf("%d bytes of text and %d identities; EOF: %v", len(e.Text), len(e.Wraps), errors.Is(e, io.EOF))
	}
	if Encode(nil) != nil || Encode(errors.New("")).Text == "" {
		t.Error("nil must stay nil, and no other error may lack a text")
	}
}
