package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/nccl"
	"github.com/rankwire/rankwire/internal/machine"
	"github.com/rankwire/rankwire/mpi"
)

// checkHost examines the host that it runs on. route is how two ranks there are linked.
func checkHost(route string) []finding {
	findings := []finding{
		passed("launch", "two ranks started and exchanged a message"),
		checkCores(machine.Probe()),
		checkSharedMemory(route),
		checkLimit("open files", unix.RLIMIT_NOFILE, "ulimit -n", 4096, "the launcher needs 5 per rank, and each rank up to 2 per peer"),
		checkLimit("processes", unix.RLIMIT_NPROC, "ulimit -u", 4096, "each rank has about 8 threads, which count"),
	}
	if route == "shm" {
		findings = append(findings, checkDirectCopy(os.DirFS("/"), os.Geteuid()))
	}
	return append(append(findings, checkMPI()), checkGPUs()...)
}

// checkMPI finds only notes, since Go programs need none of this.
func checkMPI() finding {
	const check = "MPI programs"
	switch dir, err := mpi.Readiness(); {
	case err != nil:
		return noted(check, "cannot be launched from here: "+err.Error(), "")
	case dir == "":
		return passed(check, "the first one will build the library")
	default:
		return passed(check, "the library is in %s", dir)
	}
}

func checkCores(m machine.Machine) finding {
	if m.Cores() < len(m.CPUs) {
		return noted("cores", fmt.Sprintf("a cgroup quota allows %.3g of %d CPUs", m.Quota, len(m.CPUs)),
			fmt.Sprintf("run at most %d ranks here, or raise the container's CPU limit", m.Cores()))
	}
	return passed("cores", "%d", m.Cores())
}

func checkSharedMemory(route string) finding {
	switch {
	case route == "shm":
		return passed("shared memory", "ranks on this host use it")
	case runtime.GOOS != "linux":
		return noted("shared memory", "it needs Linux, so ranks on this host use TCP", "")
	}
	return noted("shared memory", "ranks on this host fall back to TCP, which is slower",
		"allow memfd_create and Unix sockets in the sandbox; `rankwire bench -n 2 --transport shm` prints the cause")
}

// checkDirectCopy says whether large messages can move in one copy.
func checkDirectCopy(root fs.FS, uid int) finding {
	const check, effect = "direct copy", ", so large messages take two copies"
	data, _ := fs.ReadFile(root, "proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	if scope := strings.TrimSpace(string(data)); scope == "3" || scope == "2" && uid != 0 {
		return noted(check, "kernel.yama.ptrace_scope is "+scope+effect, "sysctl kernel.yama.ptrace_scope=1, or keep large buffers in collective.Alloc")
	}
	if err := copyFromSelf(); err != nil {
		return noted(check, err.Error()+effect, "allow process_vm_readv and process_vm_writev in the seccomp profile, or keep large buffers in collective.Alloc")
	}
	return passed(check, "process_vm_readv is allowed")
}

func checkLimit(check string, resource int, command string, enough uint64, need string) finding {
	var limit unix.Rlimit
	switch err := unix.Getrlimit(resource, &limit); {
	case err != nil:
		return noted(check, err.Error(), "")
	case limit.Cur == unix.RLIM_INFINITY:
		return passed(check, "unlimited")
	case limit.Cur < enough:
		return noted(check, fmt.Sprintf("the limit is %d; %s", limit.Cur, need), "raise `"+command+"`, in /etc/security/limits.conf if it is the hard limit")
	}
	return passed(check, "up to %d", limit.Cur)
}

func checkGPUs() []finding {
	gpus, err := cuda.Devices()
	if err == nil && len(gpus) == 0 {
		err = errors.New("the driver sees no GPU")
	}
	if present := len(machine.GPUs()); err != nil && present > 0 {
		return []finding{failed("GPUs", fmt.Sprintf("%d present, but %v", present, err),
			"install the NVIDIA driver's libcuda.so.1 (525 or later), of the same version as the kernel module; in a container, start it with --gpus")}
	} else if err != nil {
		return []finding{noted("GPUs", "none is visible; only host memory can be used", "if there should be one, check nvidia-smi and CUDA_VISIBLE_DEVICES"),
			noted("NCCL", "not checked, since there is no GPU", "")}
	}
	driver, _ := cuda.DriverVersion() // it has just answered
	var lines []string
	for _, g := range gpus {
		lines = append(lines, fmt.Sprintf("%d: %s, %d GiB, %s", g.Ordinal, g.Name, g.Capacity>>30, g.UUID))
	}
	return []finding{passed("GPUs", "%d, with CUDA %s\n%s", len(gpus), driver, strings.Join(lines, "\n")), checkNCCL()}
}

func checkNCCL() finding {
	gpu, err := cuda.Open(0)
	if err != nil {
		return failed("NCCL", "GPU 0 does not open: "+err.Error(), "see nvidia-smi for its compute mode and free memory")
	}
	defer gpu.Close()
	offer, err := nccl.Driver{}.Probe(devicewire.Site{Device: gpu})
	if err != nil {
		return noted("NCCL", err.Error()+"; data between GPUs will pass through host memory", "install NCCL 2.17 or later, with libnccl.so.2 on the loader's path")
	}
	return passed("NCCL", "%s", offer.Version)
}
