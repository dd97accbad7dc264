package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheBindingsAreFresh(t *testing.T) {
	files, _ := filepath.Glob("../*/" + generatedFile)
	checked := 0
	for _, file := range files {
		have, err := os.ReadFile(file)
		if err != nil || !bytes.HasPrefix(have, []byte("// Code generated")) {
			continue
		}
		checked++
		if want, err := generate(filepath.Dir(file)); err != nil || !bytes.Equal(have, want) {
			t.Errorf("%s is stale; run go generate there (%v)", file, err)
		}
	}
	if checked == 0 {
		t.Error("found no bindings")
	}
}

func TestAFunctionThatDoesNotSuitTheTableIsRefused(t *testing.T) {
	for function, want := range map[string]string{
		"MPI_Comm_rank\nfunc f(c *core.Comm)":                 "nothing takes",
		"MPI_Comm_rank\nfunc f(c *core.Group, rank abi.Out)":  "*core.Group does not suit",
		"MPI_Comm_rank\nfunc f(c *core.Comm, rank int)":       "int does not suit",
		"MPI_Comm_free\nfunc f(c *core.Comm)":                 "*core.Comm does not suit",
		"MPI_Send\nfunc f(b core.Buffer, form core.Form)":     "core.Form does not suit",
		"MPI_Comm_rankk\nfunc f(c *core.Comm, rank abi.Out) ": "no MPI_Comm_rankk",
	} {
		folder := t.TempDir()
		if err := os.WriteFile(filepath.Join(folder, "f.go"), []byte("package p\n//mpi:call "+function+" {}"), 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := generate(folder); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", function, err, want)
		}
	}
}
