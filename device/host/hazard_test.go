package host_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
)

var idle = &device.Kernel{Name: "idle", Twin: func(*device.Call) {}}

var one = device.Cover(1, 1)

func Example() {
	d := host.New(host.Config{})
	defer d.Close()
	b, _ := d.Alloc(8)
	first, _ := d.NewStream()
	second, _ := d.NewStream()

	err := errors.Join(first.Fill(b, 1), second.Download(make([]byte, 8), b))
	if hazard, ok := errors.AsType[*device.HazardError](err); ok {
		fmt.Println(hazard.Later, "is not ordered after", hazard.Earlier)
	}
	// Output: the read by Download on stream 2 is not ordered after the write by Fill on stream 1
}

// The model keeps every access, and each stream's and event's whole past.
func TestHazardsMatchANaiveModel(t *testing.T) {
	type access struct {
		op   int
		args []device.Arg
	}
	type past map[int]bool
	join := func(dst, src past) {
		for op := range src {
			dst[op] = true
		}
	}
	verdicts := map[bool]int{}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		d := host.New(host.Config{})
		memory := devicetest.Alloc(t, d, 400)
		var streams [3]device.Stream
		var events [3]device.Event
		var streamPast, eventPast [3]past
		for i := range streams {
			streams[i], events[i], streamPast[i] = devicetest.Stream(t, d), devicetest.Event(t, d, device.Plain), past{}
		}
		seen := past{}
		var accesses []access
		for op := range 300 {
			s, e := random.IntN(3), random.IntN(3)
			switch choice := random.IntN(40); {
			case choice == 0:
				devicetest.Check(t, streams[s].Sync(t.Context()))
				join(seen, streamPast[s])
			case choice == 1:
				devicetest.Check(t, events[e].Sync(t.Context()))
				join(seen, eventPast[e])
			case choice < 8:
				devicetest.Check(t, streams[s].Record(events[e]))
				eventPast[e] = past{}
				join(eventPast[e], streamPast[s])
			case choice < 14:
				devicetest.Check(t, streams[s].Wait(events[e]))
				join(streamPast[s], eventPast[e])
			default:
				args := make([]device.Arg, 1+random.IntN(4))
				want := false
				for i := range args {
					args[i] = device.Indirect(memory.Slice(random.IntN(370), random.IntN(30)), device.Mode(1+random.IntN(3)))
					for _, earlier := range accesses {
						for _, a := range earlier.args {
							conflict := a.Buffer().Overlaps(args[i].Buffer()) && (a.Mode|args[i].Mode)&device.Write != 0
							want = want || conflict && !seen[earlier.op] && !streamPast[s][earlier.op]
						}
					}
				}
				verdicts[want]++
				if err := streams[s].Launch(idle, one, args...); errors.Is(err, device.ErrHazard) != want {
					t.Fatalf("seed %d, operation %d: got %v, want a hazard: %v", seed, op, err, want)
				} else if err == nil {
					accesses, streamPast[s][op] = append(accesses, access{op, args}), true
				}
			}
		}
		_ = d.Close() // it repeats the first hazard
	}
	if verdicts[true] < 1000 || verdicts[false] < 1000 {
		t.Errorf("too one-sided to prove much: %v", verdicts)
	}
}

type scene struct {
	*testing.T
	d, peer     *host.Device
	a, b        device.Stream
	memory, vmm device.Buffer
	pinned      []byte
}

func (s scene) imported() (device.Buffer, device.Stream) {
	h, err := s.d.Export(s.memory)
	devicetest.Check(s, err)
	view, err := s.peer.Import(h)
	devicetest.Check(s, err)
	return view, devicetest.Stream(s, s.peer)
}

// Each case queues work on stream a, and returns a call that must wait for it.
var unordered = map[string]func(s scene) (func() error, error){
	"free": func(s scene) (func() error, error) {
		return func() error { return s.d.Free(s.memory) }, s.a.Fill(s.memory, 0)
	},
	"unback": func(s scene) (func() error, error) {
		return func() error { return s.d.Unback(s.vmm) }, s.a.Copy(s.memory, s.vmm.Slice(64, s.memory.Len))
	},
	"free after a scattered write": func(s scene) (func() error, error) {
		scattered := device.Indirect(s.memory, device.Write|device.Scattered)
		return func() error { return s.d.Free(s.memory) },
			errors.Join(s.a.Launch(idle, one, scattered), s.b.Launch(idle, one, scattered), s.b.Sync(s.Context()))
	},
	"the CPU refills staging": func(s scene) (func() error, error) {
		return func() error { return s.d.Touch(s.pinned, device.Write) },
			errors.Join(s.a.Upload(s.memory, s.pinned), s.d.Touch(s.pinned, device.Read))
	},
	"the CPU reads a download": func(s scene) (func() error, error) {
		return func() error { return s.d.Touch(s.pinned[9:10], device.Read) }, s.a.Download(s.pinned, s.memory)
	},
	"a large pageable upload": func(s scene) (func() error, error) {
		return func() error { return s.b.Fill(s.vmm, 0) }, s.a.Upload(s.vmm, make([]byte, s.vmm.Len))
	},
	"foreign work": func(s scene) (func() error, error) {
		return func() error { return s.b.Fill(s.memory, 0) },
			s.a.Foreign("send", []device.Arg{device.In(s.memory)}, func(uintptr) error { return nil })
	},
	"a replay": func(s scene) (func() error, error) {
		g, err := s.b.Capture(func() error { return s.b.Fill(s.memory, 1) })
		return func() error { return s.b.Replay(g) }, errors.Join(err, s.a.Fill(s.memory, 0))
	},
	"another rank": func(s scene) (func() error, error) {
		view, theirs := s.imported()
		return func() error { return theirs.Fill(view, 1) }, s.a.Fill(s.memory, 0)
	},
}

func TestHazardsOfEachKind(t *testing.T) {
	for name, begin := range unordered {
		t.Run(name, func(t *testing.T) {
			d := host.New(host.Config{})
			s := scene{T: t, d: d, peer: host.New(host.Config{}), a: devicetest.Stream(t, d), b: devicetest.Stream(t, d), memory: devicetest.Alloc(t, d, 64)}
			var err1, err2 error
			s.vmm, err1 = d.Reserve(device.Granule)
			s.pinned, err2 = d.AllocPinned(64)
			devicetest.Check(t, errors.Join(err1, err2, d.Back(s.vmm)))
			next, err := begin(s)
			devicetest.Check(t, err)
			if err := next(); !errors.Is(err, device.ErrHazard) {
				t.Errorf("without a wait: %v", err)
			}
			devicetest.Check(t, errors.Join(s.a.Sync(t.Context()), next()))
			if err := errors.Join(d.Close(), s.peer.Close()); !errors.Is(err, device.ErrHazard) {
				t.Errorf("Close forgot the hazard: %v", err)
			}
		})
	}
}

func TestHazardWithinACapture(t *testing.T) {
	d := host.New(host.Config{})
	defer d.Close()
	a, b, e, memory := devicetest.Stream(t, d), devicetest.Stream(t, d), devicetest.Event(t, d, device.Plain), devicetest.Alloc(t, d, 8)
	_, err := a.Capture(func() error {
		return errors.Join(a.Record(e), b.Wait(e), a.Fill(memory, 1), b.Fill(memory, 2), b.Record(e), a.Wait(e))
	})
	if !errors.Is(err, device.ErrHazard) {
		t.Errorf("got %v", err)
	}
}
