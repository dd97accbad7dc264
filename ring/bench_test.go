package ring

import (
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

//go:embed testdata/work.ptx
var workPTX string

var work = &device.Kernel{Name: "work", PTX: workPTX, Twin: func(c *device.Call) {
	var sum uint32
	rounds := c.Int(3)
	for _, v := range device.Slice[uint32](c, 1) {
		for range rounds {
			v = (v ^ v>>7) * 2654435761
		}
		sum += v
	}
	device.Slice[uint32](c, 0)[0] += sum
}}

const benchBlocks = 16

// BenchmarkCUDA streams records that are far larger, together, than any cache.
func BenchmarkCUDA(b *testing.B) {
	streaming(b, 64*mib, func(b *testing.B, _ bool) device.Device { return devicetest.CUDA(b) })
}

// BenchmarkHost slows the copies to 1 GB/s where they are to overlap, so that
// like a GPU's they take more time than CPU.
func BenchmarkHost(b *testing.B) {
	streaming(b, 8*mib, func(b *testing.B, overlapping bool) device.Device {
		if overlapping {
			return devicetest.Host(b, host.Config{CopyBytesPerSecond: 1e9})
		}
		return devicetest.Host(b, host.Config{})
	})
}

func streaming(b *testing.B, size int, open func(b *testing.B, overlapping bool) device.Device) {
	b.Run("pinned", func(b *testing.B) { pinned(b, open(b, false), size) })
	b.Run("pageable", func(b *testing.B) { pageable(b, open(b, false), size) })
	for _, path := range []string{"pinned", "pageable"} {
		cfg := pinnedConfig(size)
		if path == "pageable" {
			cfg = stagedConfig(defaultCopiers(), size)
		}
		for _, ratio := range []float64{0.5, 1, 2} {
			b.Run(fmt.Sprintf("overlap/%s/compute=%vx", path, ratio), func(b *testing.B) {
				overlap(b, stocked(b, open(b, true), cfg, size), size, ratio)
			})
		}
	}
}

// stocked returns a rig whose blocks are stored.
func stocked(b *testing.B, d device.Device, cfg Config, size int) *rig {
	r := newRig(b, d, cfg, benchBlocks, 1)
	b.Cleanup(func() { check(b, errors.Join(r.pool.Close(), r.arena.Close())) })
	record := FromHost(1, state(0, size))
	for block := range benchBlocks {
		check(b, r.Store(r.ctx, r.s, block, record))
	}
	return r
}

func pinnedConfig(size int) Config { return Config{PinnedBytes: 2 * (benchBlocks + 4) * size} }

// stagedConfig has room for staging and none for a record.
func stagedConfig(copiers, size int) Config { return Config{PinnedBytes: size, Copiers: copiers} }

// timePass returns the mean time of four passes in a row, from an idle device to an idle device.
func timePass(b *testing.B, d device.Device, step func(block int) error) time.Duration {
	const passes = 4
	start := time.Now()
	for i := range passes * benchBlocks {
		check(b, step(i%benchBlocks))
	}
	check(b, d.Sync())
	return time.Since(start) / passes
}

// timeRing is timePass for fetches, each followed by compute. The copy that is
// started for the next pass stands in for the one that the last pass started.
func (r *rig) timeRing(b *testing.B, compute func(device.Buffer) error) time.Duration {
	return timePass(b, settled{r.dev, r.schedule}, func(block int) error {
		tensors, err := r.Fetch(r.ctx, r.s, block)
		if err != nil || compute == nil {
			return err
		}
		return compute(tensors[0])
	})
}

// settled is a device whose Sync also waits for the copiers.
type settled struct {
	device.Device
	schedule *Schedule
}

func (d settled) Sync() error {
	d.schedule.drain()
	return d.Device.Sync()
}

// medians takes turns at the measurements, after one turn to warm up.
func medians(b *testing.B, measure ...func() time.Duration) []float64 {
	samples := make([][]float64, len(measure))
	for _, m := range measure {
		m()
	}
	for b.Loop() {
		for i, m := range measure {
			samples[i] = append(samples[i], m().Seconds())
		}
	}
	var result []float64
	for _, s := range samples {
		slices.Sort(s)
		result = append(result, s[len(s)/2])
	}
	return result
}

// pinned compares a ring of pinned records with bare uploads of the same
// records into the same slots.
func pinned(b *testing.B, d device.Device, size int) {
	r := stocked(b, d, pinnedConfig(size), size)
	if rep := r.Report(); rep.PinnedRecords != benchBlocks {
		b.Fatalf("pinned only %d records: %v", rep.PinnedRecords, r.pool.Report().PinError)
	}
	t := medians(b, func() time.Duration { return r.timeRing(b, nil) }, func() time.Duration {
		return timePass(b, d, func(block int) error { return r.s.Upload(r.slotOf(block).buffer, r.records[block].bytes) })
	})
	b.ReportMetric(float64(benchBlocks*size)/t[0]/1e9, "GB/s")
	b.ReportMetric(t[1]/t[0], "of-raw-copy")
}

// pageable compares the default number of copiers with one.
func pageable(b *testing.B, d device.Device, size int) {
	one, many := stocked(b, d, stagedConfig(1, size), size), stocked(b, d, stagedConfig(defaultCopiers(), size), size)
	t := medians(b, func() time.Duration { return many.timeRing(b, nil) }, func() time.Duration { return one.timeRing(b, nil) })
	b.ReportMetric(float64(benchBlocks*size)/t[0]/1e9, "GB/s")
	b.ReportMetric(t[1]/t[0], "x-one-copier")
}

// overlap compares a pass with the longer of its copies alone and its
// computation alone, for about the given ratio of the second to the first.
func overlap(b *testing.B, r *rig, size int, ratio float64) {
	out, input := devicetest.Alloc(b, r.dev, 4), devicetest.Alloc(b, r.dev, size)
	grid, rounds := device.Grid{Blocks: 8 * max(r.dev.Info().Multiprocessors, 1), Threads: 256}, 2
	compute := func(in device.Buffer) error {
		return r.s.Launch(work, grid, device.InOut(out), device.In(in), device.Int(in.Len/4), device.Int(rounds))
	}
	computing := func() time.Duration { return timePass(b, r.dev, func(int) error { return compute(input) }) }
	copying := func() time.Duration { return r.timeRing(b, nil) }
	target := ratio * copying().Seconds()
	for range 8 {
		factor := target / computing().Seconds()
		rounds = max(int(float64(rounds)*factor+0.5), 1)
		if factor > 0.85 && factor < 1.15 {
			break
		}
	}
	t := medians(b, func() time.Duration { return r.timeRing(b, compute) }, copying, computing)
	b.ReportMetric(t[0]/max(t[1], t[2]), "pass/longer")
	b.ReportMetric(t[2]/t[1], "compute/copy")
}

// BenchmarkHostFetch times the bookkeeping of a fetch, with records too small to matter.
func BenchmarkHostFetch(b *testing.B) {
	for _, blocks := range []int{16, 100_000} {
		b.Run(fmt.Sprint("blocks=", blocks), func(b *testing.B) {
			r := newRig(b, devicetest.Host(b, host.Config{}), Config{PinnedBytes: 64 * mib, ResidentBytes: blocks * 128}, blocks, 1)
			r.fill(r.Ring, 0, 256)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				_, err := r.Fetch(r.ctx, r.s, i%blocks)
				check(b, err)
			}
		})
	}
}

// BenchmarkWriteBack times passes that change every block, in which a kernel, an
// upload and a download each sleep for 20 ms, over the time of the kernels alone.
func BenchmarkWriteBack(b *testing.B) {
	const size, step = 256 * kib, 20 * time.Millisecond
	sleep := &device.Kernel{Name: "sleep", Twin: func(*device.Call) { time.Sleep(step) }}
	up := make([]int, benchBlocks)
	for i := range up {
		up[i] = i
	}
	down := slices.Clone(up)
	slices.Reverse(down)
	orders := map[string][]int{"up": up, "down": down, "shuffled": rand.New(rand.NewPCG(1, 1)).Perm(benchBlocks)}
	staged := Config{PinnedBytes: size, Copiers: 2}
	file := Config{PinnedBytes: size, Copiers: 2, SpillDir: b.TempDir()}
	for path, cfg := range map[string]Config{"pinned": pinnedConfig(size), "pageable": staged, "file": file} {
		for name, order := range orders {
			b.Run(path+"/"+name, func(b *testing.B) {
				d := devicetest.Host(b, host.Config{CopyBytesPerSecond: int(size * time.Second / step)})
				r := stocked(b, d, cfg, size)
				check(b, r.schedule.SetOrder(order))
				changing := func() time.Duration {
					return timePass(b, settled{d, r.schedule}, func(i int) error {
						t := r.fetched(order[i])[0]
						check(b, r.s.Launch(sleep, device.Cover(1, 1), device.InOut(t)))
						return r.Store(r.ctx, r.s, order[i], FromDevice[byte](1, t))
					})
				}
				computing := func() time.Duration {
					return timePass(b, d, func(int) error { return r.s.Launch(sleep, device.Cover(1, 1)) })
				}
				t := medians(b, changing, computing)
				b.ReportMetric(t[0]/t[1], "pass/compute")
			})
		}
	}
}

// BenchmarkFile streams records from a file in the system's cache.
func BenchmarkFile(b *testing.B) {
	const size = 8 * mib
	r := stocked(b, devicetest.Host(b, host.Config{}), Config{PinnedBytes: size, SpillDir: b.TempDir()}, size)
	t := medians(b, func() time.Duration { return r.timeRing(b, nil) })
	b.ReportMetric(float64(benchBlocks*size)/t[0]/1e9, "GB/s")
}
