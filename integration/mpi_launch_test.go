//go:build linux && mpi

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// startJob starts a job. A leading NAME=value is the launcher's environment.
func startJob(t *testing.T, line string, args ...string) *process {
	t.Helper()
	return start(t, append(strings.Fields(strings.Replace(line, "run ", rankwire+" run ", 1)), args...)...)
}

// installed returns the path of a library of this system.
func installed(t *testing.T, name string) string {
	return filepath.Clean(strings.TrimSpace(start(t, "gcc", "-print-file-name="+name).exits(0).stdout.String()))
}

func ownFlags(t *testing.T) string {
	mpiDir()
	return start(t, rankwire, "mpi", "flags").exits(0, "^$").stdout.String()
}

var two = []string{"0 of 2", "1 of 2"}

func TestMPIProgramsGetTheLibrary(t *testing.T) {
	system := filepath.Dir(installed(t, "libmpich.so.12"))
	for name, compiler := range map[string]string{
		"Open MPI":           "mpicc.openmpi @",
		"MPICH":              "mpicc.mpich @",
		"standard":           "cc @ " + ownFlags(t),
		"DT_RPATH":           "mpicc.mpich @ -Wl,--disable-new-dtags,-rpath," + system,
		"MPICH's companions": "mpicc.mpich @ -Wl,--no-as-needed -lmpichcxx -lmpichfort",
		"Open MPI's":         "mpicc.openmpi @ -Wl,--no-as-needed -lmpi_cxx -lmpi_mpifh -lopen-pal",
		"AddressSanitizer":   "mpicc.mpich @ -fsanitize=address",
		"ThreadSanitizer":    "mpicc.mpich @ -fsanitize=thread",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hello := compile(t, "hello", compiler)
			startJob(t, "run -n 2 "+hello).exits(0, "^$").prints(two...)
			startJob(t, "run -n 2 sh -c", "cd /; "+hello+"; true").exits(0, "^$").prints(two...)
		})
	}
}

func TestMPIOpenedLate(t *testing.T) {
	t.Parallel()
	late, links := compile(t, "late", "cc @"), t.TempDir()
	start(t, "ln", "-s", installed(t, "libmpich.so.12"), links+"/libmpi.so").exits(0)
	for _, name := range []string{
		"libmpi.so.40", "libmpi.so.12", "libmpich.so.12", "libmpich.so", "libmpi.so", links + "/libmpi.so",
		installed(t, "libmpi.so.40"), must(filepath.EvalSymlinks(installed(t, "libmpi.so.40"))),
	} {
		startJob(t, "run -n 2 "+late+" "+name).exits(0, "^$").prints("size 2", "size 2")
	}
	startJob(t, "run -n 2 -x LD_LIBRARY_PATH="+links+" "+late+" libmpi.so").exits(0, "^$").prints("size 2", "size 2")
	for _, name := range []string{"libmpi.so.20", "/absent/libmpi.so.40"} {
		startJob(t, "run -n 2 "+late+" "+name).exits(0, "^$").prints("absent", "absent")
	}
}

func TestMPIIsShippedOnlyWhenItIsLoaded(t *testing.T) {
	t.Parallel()
	hello := compile(t, "hello", "mpicc.mpich @")
	flags, homes := fakeSSH(t, "")
	job := "run " + flags + "--agent " + rankwire + " -H a:2,b "
	startJob(t, job+"/bin/true").exits(0, "^$")
	if files, _ := filepath.Glob(homes + "/*/.cache/rankwire/shipped/*/*"); len(files) > 0 {
		t.Errorf("a job without MPI has shipped %q", files)
	}
	for range 2 { // the second time, from the hosts' caches
		startJob(t, job+hello).exits(0, "^$").prints("0 of 3", "1 of 3", "2 of 3")
		if files, _ := filepath.Glob(homes + "/*/.cache/rankwire/shipped/*/*"); len(files) != 4 {
			t.Errorf("two hosts hold %q", files)
		}
	}
}

func TestMPINeverRunsAsWorldsOfOne(t *testing.T) {
	t.Parallel()
	hello, late := compile(t, "hello", "mpicc.mpich @"), compile(t, "late", "cc @")
	foreign := compile(t, "foreign", "cc -shared -fPIC @")
	static := compile(t, "hello", "mpicc.mpich @ ../mpi/testdata/launch/foreign.c -s")
	bare := "CC=absent-cc XDG_CACHE_HOME=" + t.TempDir()
	for line, want := range map[string]string{
		"run -n 2 " + static:                                 "^rankwire: .*hello has an MPI linked into it statically.*world of one",
		"run -n 2 " + late + " " + foreign:                   "first cause: .*late loads .*foreign, an MPI whose ABI rankwire does not offer",
		"run -H a:2 " + remote(t) + late + " " + foreign:     "first cause: host a: .*late loads .*foreign, an MPI whose ABI",
		"run -n 2 env -u LD_AUDIT " + hello:                  "rankwire: a rank has kept its own MPI",
		"run -n 2 env -i " + hello:                           "^rankwire: .*hello uses MPI, and env clears.*world of one",
		"run -H a:2 " + remote(t) + "env - A=1 " + hello:     "hello uses MPI, and env clears",
		bare + " run -n 2 /usr/bin/env " + hello:             "first cause: .*hello loads MPI, but .* needs a C compiler",
		bare + " run -H a:2 " + remote(t) + hello:            "first cause: host a: .*hello loads MPI, but .* needs a C compiler",
		"run -n 2 env RANKWIRE_MPI_SOCKET=gone " + hello:     "cannot reach its launcher",
		"run -n 2 --mpi " + filepath.Dir(hello) + " " + late: "want auto, off, or a directory",
	} {
		p := startJob(t, line)
		if code := p.exitCode(); code == 0 {
			p.fatalf("it succeeded")
		} else {
			p.exits(code, want).prints("")
		}
	}
	startJob(t, "run -n 2 sh -c", late+" "+foreign+"; true").exits(1, "an MPI whose ABI")
	startJob(t, "run -n 2 env -i test -x "+hello).exits(0, "^$")
	startJob(t, "run -n 1 "+late+" "+foreign).exits(0, "^$").prints("ompi_mpi_init: alone", "size 1")
	startJob(t, "run -n 2 --mpi off "+late+" "+foreign).exits(0, "^$").prints(slices.Repeat([]string{"ompi_mpi_init: alone", "size 1"}, 2)...)
	if os.Geteuid() == 0 {
		start(t, "sh", "-ec", `chown nobody "$0"; chmod u+s "$0"`, hello).exits(0)
		startJob(t, "run -n 2 "+hello).exits(1, "is setuid")
	}
}

// A stand-in for go takes longer than the join timeout, and then copies the library.
func TestMPIIsBuiltOnceWhileOthersWait(t *testing.T) {
	t.Parallel()
	hello, tools := compile(t, "hello", "mpicc.mpich @"), t.TempDir()
	writeFile(t, tools+"/go", fmt.Sprintf("#!/bin/sh\necho built >> %s/log; sleep 8; ln -s %s/* \"$3\"\n", tools, mpiDir()))
	// Rank 0 has a library of its own, and joins at once.
	job := fmt.Sprintf("XDG_CACHE_HOME=%s PATH=%[1]s:/usr/bin:/bin run --join-timeout 6 --stall-warning 6 -n 1 env -u LD_AUDIT LD_LIBRARY_PATH=%s %s : -n 2 %[3]s", tools, mpiDir(), hello)
	for _, p := range []*process{startJob(t, job), startJob(t, job)} {
		p.exits(0, "^(rankwire: building the MPI library.*\n)?$").prints("0 of 3", "1 of 3", "2 of 3")
	}
	if log := string(must(os.ReadFile(tools + "/log"))); log != "built\n" {
		t.Errorf("go has logged %q", log)
	}
}

func TestMPIRanksMayStartOtherJobs(t *testing.T) {
	t.Parallel()
	hello := compile(t, "hello", "mpicc.mpich @")
	startJob(t, "run -n 2 "+hello+" "+hello).exits(0, "^$").prints("0 of 2", "1 of 2", "0 of 1", "0 of 1")
	startJob(t, "run -n 1 "+hello, rankwire+" run -n 2 "+hello).exits(0, "^$").prints("0 of 1", "0 of 2", "1 of 2")
	mpiexec := "UCX_TLS=self,sm mpiexec.mpich -launcher fork -hosts 127.0.0.1 -iface lo -n 2 "
	startJob(t, "run -n 1 true : -n 1 env "+mpiexec+hello).exits(0).prints(two...)
}

func TestMPILeavesOtherProgramsAlone(t *testing.T) {
	t.Parallel()
	small, large := compile(t, "tls", "cc -shared -fPIC -DBYTES=4 @"), compile(t, "tls", "cc -shared -fPIC -DBYTES=100000 -ftls-model=initial-exec @")
	var copies []string
	for i := range 50 {
		copies = append(copies, writeFile(t, fmt.Sprint(small, i), string(must(os.ReadFile(small)))))
	}
	for _, linked := range [][]string{{large}, copies[:20]} {
		program := compile(t, "tls", "cc @ -Wl,--no-as-needed "+strings.Join(linked, " "))
		startJob(t, "run -n 1 "+program, slices.Concat(linked, copies)...).exits(0, "^$").prints("fine")
	}
	// A position-independent Go program has storage of its own, and names no library.
	bare := compile(t, "bare", "cc -nostdlib -fPIE -pie @")
	startJob(t, "run -n 1 "+bare+" sh -c", `echo "<$LD_PRELOAD>${LD_AUDIT##*/}"`).exits(0, "^$").prints("<>rankwire-audit.so")
	auditor := compile(t, "auditor", "cc -shared -fPIC @")
	startJob(t, "run -n 2 -x LD_AUDIT="+auditor+" "+compile(t, "hello", "mpicc.mpich @")).exits(0, "^$").prints("audited", "audited", "0 of 2", "1 of 2")
}

func TestMPIUnderAnotherLauncher(t *testing.T) {
	t.Parallel()
	hello := compile(t, "hello", "mpicc.mpich @")
	env := append(serveOn(t, nil, "127.0.0.1:0"), "LD_LIBRARY_PATH="+mpiDir())
	start(t, slices.Concat(env, strings.Fields("mpiexec.mpich -launcher fork -hosts 127.0.0.1 -iface lo -n 2 "+hello))...).exits(0).prints(two...)
	doctor := start(t, rankwire, "doctor")
	doctor.await(&doctor.stdout, 1, "ok +MPI programs +the library is in "+mpiDir())
}
