package portable

import (
	"errors"
	"fmt"
	"testing"
)

func TestAnErrorKeepsItsTextAndEverySentinel(t *testing.T) {
	set := Set{errors.New("a"), errors.New("b"), errors.New("c")}
	original := fmt.Errorf("%w, then %w", set[2], set[0])
	remote := set.Decode(original.Error(), set.Encode(original))
	if remote.Error() != original.Error() {
		t.Errorf("the text is %q", remote)
	}
	for _, sentinel := range set {
		if got, want := errors.Is(remote, sentinel), errors.Is(original, sentinel); got != want {
			t.Errorf("it wraps %v: %v, want %v", sentinel, got, want)
		}
	}
}
