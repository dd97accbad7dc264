package main

import (
	"bytes"
	"os"
	"testing"
)

func TestCommittedModulesMatchTheirSource(t *testing.T) {
	digest, err := sourceDigest("../module")
	if err != nil {
		t.Fatal(err)
	}
	for arch := range compilers {
		if module, err := os.ReadFile("../module/" + arch + ".so"); !bytes.Contains(module, digest) {
			t.Errorf("the module for %s is stale; run go generate ./mpi/internal/audit (%v)", arch, err)
		}
	}
}
