// Compile rebuilds the committed audit modules. Run it with `go generate ./mpi/internal/audit`.
// It needs Debian's gcc-x86-64-linux-gnu and gcc-aarch64-linux-gnu, one of which is plain gcc.
package main

import (
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// compilers has the command for each module, by Go's name for its architecture.
var compilers = map[string][]string{
	"amd64": {"x86_64-linux-gnu-gcc", "-fcf-protection"},
	"386":   {"x86_64-linux-gnu-gcc", "-m32"},
	"arm64": {"aarch64-linux-gnu-gcc", "-mbranch-protection=standard"},
}

var flags = []string{
	"-Os", "-Wall", "-Werror", "-shared", "-fPIC", "-s", "-nostdlib", "-ffreestanding", "-fno-stack-protector",
	"-fno-asynchronous-unwind-tables", "-fno-ident", "-Wl,-z,defs,-z,noseparate-code,-z,norelro,-z,noexecstack",
}

func main() {
	log.SetFlags(0)
	for arch := range compilers {
		if err := compile("module", arch, filepath.Join("module", arch+".so")); err != nil {
			log.Fatal(err)
		}
	}
}

// compile gives the module the digest of its sources as its build ID.
func compile(dir, arch, target string) error {
	digest, err := sourceDigest(dir)
	if err != nil {
		return err
	}
	own := []string{fmt.Sprintf("-Wl,--build-id=0x%x", digest), "-o", target, filepath.Join(dir, "audit.c")}
	args := slices.Concat(compilers[arch], flags, own)
	if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", args[0], err, out)
	}
	return os.Chmod(target, 0o644)
}

func sourceDigest(dir string) ([]byte, error) {
	sources, err := filepath.Glob(filepath.Join(dir, "*.[ch]"))
	if err != nil {
		return nil, err
	}
	sum := sha256.New()
	fmt.Fprintln(sum, compilers, flags)
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			return nil, err
		}
		sum.Write(text)
	}
	return sum.Sum(nil)[:20], nil
}
