package main

import (
	"strings"
	"testing"
)

func TestCommittedPTXMatchesItsSource(t *testing.T) {
	paths, err := sources("../../..")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d sources: %v", len(paths), err)
	}
	for _, path := range paths {
		source, err := read(path)
		if err != nil {
			t.Fatal(err)
		}
		if ptx, err := read(target(path)); !strings.HasPrefix(ptx, header(path, source)) {
			t.Errorf("%s is stale; run go generate ./device (%v)", target(path), err)
		}
	}
}
