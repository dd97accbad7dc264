//go:build linux && mpi

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMPIRefusesTheMemoryOfAGPU(t *testing.T) {
	t.Parallel()
	program, built := build(t, "buffers/device.c", "cc @ "+ownFlags(t)), build(t, "buffers/driver.c", "cc -shared -fPIC @")
	driver := filepath.Join(filepath.Dir(built), "libcuda.so.1")
	if err := os.Rename(built, driver); err != nil {
		t.Fatal(err)
	}
	for _, when := range []string{"early", "late", "later"} {
		startJob(t, fmt.Sprintf("run -n 2 %s %s %s", program, driver, when)).exits(0, "^$")
	}
}

func TestMPINamesTheCallThatGaveABadBuffer(t *testing.T) {
	t.Parallel()
	program := build(t, "buffers/short.c", "cc @ "+ownFlags(t))
	for _, transport := range []string{"shm", "tcp"} {
		for call := range strings.FieldsSeq("Send Isend Issend Recv Irecv Recv_init Allreduce Iallreduce Win_create Put Get File_iwrite") {
			for _, sizes := range []string{"64 0", "4000000 3000000"} {
				p := startJob(t, fmt.Sprintf("run -n 2 --transport %s %s MPI_%s %s", transport, program, call, sizes))
				p.exits(2, "MPI_"+call+` at short.c:\d+: an argument leads to the address`)
				if strings.Contains(p.stderr.String(), "goroutine ") {
					p.fatalf("it printed a Go dump")
				}
			}
		}
	}
}
