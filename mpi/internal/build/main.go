// Build fills a directory with the MPI library: the Go core, the C layer of each ABI under all
// its names, and include/mpi.h. It runs in the module's root, with the C compiler in $CC.
//
//	go run ./mpi/internal/build [-arch GOARCH] [-trimpath] DIR
//
// The launcher runs it on first use, and scripts/release for each archive.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rankwire/rankwire/mpi/internal/shim"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

type builder struct {
	dir, arch, cc string
	trimpath      bool
}

func main() {
	log.SetFlags(0)
	b := builder{cc: cmp.Or(os.Getenv("CC"), "cc")}
	flag.StringVar(&b.arch, "arch", runtime.GOARCH, "the architecture that $CC compiles for")
	flag.BoolVar(&b.trimpath, "trimpath", false, "leave this machine's paths out")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("want the directory to fill")
	}
	b.dir = flag.Arg(0)
	if err := b.build(); err != nil {
		log.Fatal(err)
	}
}

func (b builder) build() error {
	if err := os.MkdirAll(filepath.Join(b.dir, "include"), 0o755); err != nil {
		return err
	}
	var all errgroup.Group
	all.Go(b.core)
	for _, a := range table.ABIs {
		all.Go(func() error { return b.layer(a) })
	}
	return cmp.Or(all.Wait(),
		os.WriteFile(filepath.Join(b.dir, "include", "mpi.h"), []byte(shim.Header()), 0o644),
		b.link("libmpi_abi.so", table.Standard)) // for -lmpi_abi
}

func (b builder) core() error {
	// libcore/guest.go needs stacks that do not shrink and no preemption by signal, and //go:debug knows neither setting.
	const ldflags = "-ldflags=-w -X=runtime.godebugDefault=gcshrinkstackoff=1,asyncpreemptoff=1"
	target := filepath.Join(b.dir, table.CoreFile)
	cmd := exec.Command("go", "build", "-buildmode=c-shared", fmt.Sprint("-trimpath=", b.trimpath), ldflags, "-o", target, "./mpi/libcore")
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=1", "GOOS=linux", "GOARCH="+b.arch, "CC="+b.cc)
	if err := run(cmd); err != nil {
		return err
	}
	return os.RemoveAll(strings.TrimSuffix(target, ".so") + ".h") // cgo's header is of no use
}

func (b builder) layer(a table.ABI) error {
	names := a.Sonames()
	args := append(strings.Fields(b.cc), "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-stack-protector", fmt.Sprintf("-DCORE=%q", table.CoreFile),
		"-Wl,-z,nodelete,-soname,"+names[0], "-o", filepath.Join(b.dir, names[0]), "-x", "c", "-", "-pthread", "-ldl")
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin = strings.NewReader(shim.Source(a))
	if err := run(cmd); err != nil {
		return err
	}
	for _, name := range names[1:] {
		if err := b.link(name, a); err != nil {
			return err
		}
	}
	return nil
}

// link gives an ABI's library another name.
func (b builder) link(name string, a table.ABI) error {
	path := filepath.Join(b.dir, name)
	os.Remove(path) // An earlier build may have left it.
	return os.Symlink(a.Sonames()[0], path)
}

func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, out)
	}
	return nil
}
