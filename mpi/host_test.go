package mpi

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestReplacement(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"libmpi.so.40.30.4", "libmpich.so.12", "libmpi.so", "libmpi.so.20", "libmpifort.so.12"} {
		write(t, filepath.Join(dir, name), "no ELF file")
	}
	for name, want := range map[string]string{
		"libmpi.so.40": "libmpi.so.40", "libmpi.so.12": "libmpi.so.12", "libmpich.so.12": "libmpi.so.12",
		"libmpi_abi.so.1": "libmpi_abi.so.1", "libmpi_abi.so.0": "libmpi_abi.so.1",
		dir + "/libmpi.so.40.30.4": "libmpi.so.40", "./libmpich.so.12": "libmpi.so.12", "$ORIGIN/libmpi.so.12": "libmpi.so.12",
		"/elsewhere/" + coreFile: coreFile,

		"libmpi.so": "", "./libmpi.so": "", "libmpi.so.20": "", "libmpi.so.120": "", "libmpi.so.1": "", "/absent/libmpi.so.40": "",
		"libmpi_cxx.so.40": "", "./libmpifort.so.12": "", "libmpichfort.so.12": "", "libmpir.so.23": "",
	} {
		if got := replacement(name, dir); got != want {
			t.Errorf("%s is replaced by %q, want %q", name, got, want)
		}
	}
}

func TestTrapsGuardOnlyJobsThatCouldBeWrong(t *testing.T) {
	outer := withTraps([]string{"A=1"}, false)
	for _, c := range []struct {
		cfg       HostConfig
		env, want []string
	}{
		{HostConfig{Size: 2}, []string{"A=1"}, []string{"A=1", traps[0], traps[1], pmixTrap}},
		{HostConfig{Size: 2}, []string{"PMI_PORT=a:1"}, []string{"PMI_PORT=a:1", traps[1], pmixTrap}},
		{HostConfig{Size: 1}, outer, []string{"A=1"}},
		{HostConfig{Size: 2, Off: true}, outer, []string{"A=1"}},
	} {
		if got := (&Host{cfg: c.cfg}).Environ(c.env); !slices.Equal(got, c.want) {
			t.Errorf("%+v gives %q, want %q", c.cfg, got, c.want)
		}
	}
	if Trapped([]byte(strings.Join(outer, "\n"))) {
		t.Error("a rank that prints its environment counts as trapped")
	}
}

func TestAWordIsFoundAcrossReads(t *testing.T) {
	const word = "MPIR_Init_thread"
	for at := 64<<10 - 50; at < 64<<10; at++ {
		text := strings.Repeat("M", at) + word
		if !containsAny(iotest.HalfReader(strings.NewReader(text)), "other", word) || containsAny(strings.NewReader(text[:len(text)-1]), word) {
			t.Fatalf("wrong with the word at %d", at)
		}
	}
}

func TestCheckPassesWhatIsNoMPIProgram(t *testing.T) {
	self, _ := os.Executable() // It holds the words that Check looks for.
	for _, path := range []string{self, "/bin/sh", "/absent", t.TempDir(), write(t, filepath.Join(t.TempDir(), "cut"), "\x7fELF\x02\x01\x01")} {
		if err := Check(path); err != nil {
			t.Error(err)
		}
	}
}

func TestTheProgramBehindAClearedEnvironment(t *testing.T) {
	dir := t.TempDir()
	solver := write(t, filepath.Join(dir, "solver"), "")
	if err := os.Chmod(solver, 0o700); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"-i ./solver -x": "/start/./solver", "- /a/solver": "/a/solver", "--ignore-environment -- A=1 B=2 /a/solver": "/a/solver",
		"-u A -i -C sub ./solver": "/start/sub/./solver", "-i PATH=/absent:" + dir + " solver": solver,
		"-i /bin/ldd ./solver": "/bin/ldd",

		"": "", "-i": "", "-i A=1": "", "-i -C": "", "./solver -i": "", "-u -i ./solver": "", "A=1 -i ./solver": "",
		"-i --help ./solver": "", "-i PATH=/absent solver": "",
	} {
		if got := startedBare(strings.Fields(line), "/start"); got != want {
			t.Errorf("env %s starts %q, want %q", line, got, want)
		}
	}
}
