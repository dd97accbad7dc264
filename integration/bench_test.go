//go:build linux

package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BenchmarkJob times a whole job that makes one sum.
func BenchmarkJob(b *testing.B) {
	for _, n := range []int{2, 8, 32, 256} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				run(b, fmt.Sprint("-n ", n), "sum -steps 1").exits(0)
			}
		})
	}
}

// BenchmarkDeath times from the kill of a rank in mid-sum to the launcher's exit.
func BenchmarkDeath(b *testing.B) {
	var times []time.Duration
	for b.Loop() {
		p := run(b, "-n 4", "sum")
		pid := p.ready(4)[2]
		killed := time.Now()
		kill(b, pid, syscall.SIGKILL)
		p.exits(137)
		times = append(times, time.Since(killed))
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1e3, "median-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1e3, "worst-ms")
}

// BenchmarkIdleRank measures ranks that have made a few sums and wait for one that is slow.
func BenchmarkIdleRank(b *testing.B) {
	for _, n := range []int{8, 256} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			p := run(b, fmt.Sprint("-n ", n), "block -victim 0")
			pids := p.ready(n)
			time.Sleep(time.Second)
			busy := func() (total time.Duration) {
				for _, pid := range pids {
					for _, task := range tasks(pid) {
						var ns time.Duration
						_, _ = fmt.Sscan(procFile(pid, "task/"+task+"/schedstat"), &ns)
						total += ns
					}
				}
				return total
			}
			before, start := busy(), time.Now()
			for b.Loop() {
				time.Sleep(3 * time.Second)
			}
			b.ReportMetric(100*float64(busy()-before)/float64(time.Since(start))/float64(n), "%core")
			var resident, own int
			for _, pid := range pids {
				_, rest, _ := strings.Cut(procFile(pid, "smaps_rollup"), "Pss:")
				var pss int
				_, _ = fmt.Sscan(rest, &pss)
				resident, own = max(resident, memory(pid, "VmRSS")), max(own, pss)
			}
			b.ReportMetric(float64(resident)*1.024e-3, "max-RSS-MB")
			b.ReportMetric(float64(own)*1.024e-3, "max-PSS-MB")
		})
	}
}

func tasks(pid int) (ids []string) {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, entry := range entries {
		ids = append(ids, entry.Name())
	}
	return ids
}
