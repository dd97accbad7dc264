package cuda_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	_ "embed"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/device/devicetest"
)

//go:embed testdata/scale.ptx
var scalePTX string

var scale = &device.Kernel{Name: "scale", PTX: scalePTX}

// A kernel of your own needs only its PTX.
func Example() {
	d, err := cuda.OpenLocal(0)
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	x := []float32{1, 2, 3}
	b, err1 := d.Alloc(4 * len(x))
	s, err2 := d.NewStream()
	if err := errors.Join(err1, err2); err != nil {
		log.Fatal(err)
	}
	scale := &device.Kernel{Name: "scale", PTX: scalePTX}
	err = errors.Join(
		s.Upload(b, device.Bytes(x)),
		s.Launch(scale, device.Cover(len(x), 256), device.InOut(b), device.Int(len(x)), device.Float32(10)),
		s.Download(device.Bytes(x), b))
	fmt.Println(x, err)
}

const childVariable = "RANKWIRE_CUDA_TEST_CHILD"

// inChild reports whether this is the child. If not, it runs the test again in
// a child, which gets input and the extra environment.
func inChild(t *testing.T, input []byte, environment ...string) bool {
	if os.Getenv(childVariable) != "" {
		return true
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(append(os.Environ(), childVariable+"=1"), environment...)
	child.Stdin = bytes.NewReader(input)
	if out, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

func TestNoGPUIsATypedErrorThatSaysWhatWasSought(t *testing.T) {
	if !inChild(t, nil, "CUDA_VISIBLE_DEVICES=") {
		return
	}
	_, err := cuda.OpenLocal(3)
	missing, ok := errors.AsType[*device.UnavailableError](err)
	if !ok || !errors.Is(err, device.ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
	if sought := missing.Sought[0]; !strings.Contains(sought, "libcuda.so.1") && !strings.Contains(sought, `CUDA_VISIBLE_DEVICES=""`) {
		t.Errorf("looked for %q", sought)
	}
	if _, err := cuda.Devices(); !errors.Is(err, device.ErrUnavailable) {
		t.Errorf("Devices: %v", err)
	}
}

func TestOpenLocalOpensTheGPUThatTheLauncherChose(t *testing.T) {
	devicetest.CUDA(t)
	all, err := cuda.Devices()
	devicetest.Check(t, err)
	for chosen := range len(all) + 1 {
		t.Setenv("RANKWIRE_DEVICE", fmt.Sprint(chosen))
		d, err := cuda.OpenLocal(chosen + 1)
		if chosen == len(all) {
			if !errors.Is(err, device.ErrUnavailable) {
				t.Errorf("the launcher chose GPU %d, which is missing, and the error is %v", chosen, err)
			}
			continue
		}
		devicetest.Check(t, err)
		if d.Info() != all[chosen] {
			t.Errorf("the launcher chose GPU %d, and the rank opened %+v", chosen, d.Info())
		}
		devicetest.Check(t, d.Close())
	}
}

func TestLocalRanksTakeTheGPUsInTurn(t *testing.T) {
	devicetest.CUDA(t)
	all, err := cuda.Devices()
	devicetest.Check(t, err)
	for rank := range len(all) + 1 {
		d, err := cuda.OpenLocal(rank)
		devicetest.Check(t, err)
		if want := all[rank%len(all)]; d.Info() != want || len(want.UUID) != 40 {
			t.Errorf("rank %d got %+v, want %+v", rank, d.Info(), want)
		}
		devicetest.Check(t, d.Close())
	}
	if _, err := cuda.Open(len(all)); !errors.Is(err, device.ErrUnavailable) {
		t.Errorf("an ordinal past the last: %v", err)
	}
	if version, err := cuda.DriverVersion(); err != nil || version < "12" {
		t.Errorf("driver version %q, %v", version, err)
	}
}

func TestOwnPTX(t *testing.T) {
	d := devicetest.CUDA(t)
	s := devicetest.Stream(t, d)
	b := devicetest.Put(t, d, s, []float32{1, 2, 3})
	saved := &device.Kernel{Name: "scale", PTX: "\ufeff" + strings.ReplaceAll(scalePTX, "\n", "\r\n")}
	for _, k := range []*device.Kernel{scale, saved} {
		devicetest.Check(t, s.Launch(k, device.Cover(2, 32), device.InOut(b), device.Int(2), device.Float32(10)))
	}
	if got := devicetest.Get[float32](t, s, b); !slices.Equal(got, []float32{100, 200, 3}) {
		t.Errorf("got %v", got)
	}
	err := d.Load(&device.Kernel{Name: "broken", PTX: ".version 8.0\n.target sm_70\n.address_size 64\n.entry broken() { nonsense; }"})
	if !errors.Is(err, device.ErrInvalid) || !strings.Contains(err.Error(), "\n") {
		t.Errorf("broken PTX should give the compiler's log: %v", err)
	}
}

func TestSharingWithAnotherProcess(t *testing.T) {
	d := devicetest.CUDA(t)
	s := devicetest.Stream(t, d)
	var handles struct {
		Memory []device.Handle
		Stale  device.Handle
		Ready  device.Handle
	}
	if os.Getenv(childVariable) != "" {
		devicetest.Check(t, json.NewDecoder(os.Stdin).Decode(&handles))
		ready, err := d.ImportEvent(handles.Ready)
		devicetest.Check(t, err)
		devicetest.Check(t, s.Wait(ready))
		for _, h := range handles.Memory {
			b, err := d.Import(h)
			devicetest.Check(t, err)
			if !bytes.Equal(devicetest.Get[byte](t, s, b), bytes.Repeat([]byte{1}, b.Len)) {
				t.Errorf("%v does not hold the parent's bytes", b)
			}
			devicetest.Check(t, errors.Join(s.Fill(b, 2), s.Sync(t.Context()), d.Unimport(b)))
		}
		if _, err := d.Import(handles.Stale); !errors.Is(err, device.ErrInvalid) {
			t.Errorf("import of released granules: %v", err)
		}
		return
	}

	reserved, err := d.Reserve(5 * device.Granule)
	devicetest.Check(t, errors.Join(err, d.Back(reserved.Slice(0, device.Granule)), d.BackChunks(reserved.Slice(device.Granule, 4*device.Granule), 3*device.Granule)))
	handles.Stale, err = d.Export(reserved)
	devicetest.Check(t, errors.Join(err, d.Unback(reserved.Slice(0, device.Granule))))
	wholes := []device.Buffer{devicetest.Alloc(t, d, 5000), reserved.Slice(2*device.Granule, 3*device.Granule)}
	for _, whole := range wholes {
		part := whole.Slice(100, whole.Len-101)
		h, err := d.Export(part)
		devicetest.Check(t, errors.Join(err, s.Fill(whole, 0), s.Fill(part, 1)))
		handles.Memory = append(handles.Memory, h)
	}
	ready := devicetest.Event(t, d, device.Shared)
	handles.Ready, err = d.ExportEvent(ready)
	devicetest.Check(t, errors.Join(err, s.Record(ready)))
	input, err := json.Marshal(handles)
	devicetest.Check(t, err)
	inChild(t, input)
	for _, whole := range wholes {
		want := slices.Concat(make([]byte, 100), bytes.Repeat([]byte{2}, whole.Len-101), []byte{0})
		if !bytes.Equal(devicetest.Get[byte](t, s, whole), want) {
			t.Errorf("%v does not hold the child's bytes", whole)
		}
	}
}

func BenchmarkLaunch(b *testing.B) {
	d := devicetest.CUDA(b)
	s := devicetest.Stream(b, d)
	args := []device.Arg{device.InOut(devicetest.Put(b, d, s, []float32{1})), device.Int(1), device.Float32(1)}
	for _, sync := range []bool{false, true} {
		b.Run(fmt.Sprint("sync=", sync), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				devicetest.Check(b, s.Launch(scale, device.Cover(1, 1), args...))
				if sync {
					devicetest.Check(b, s.Sync(b.Context()))
				}
			}
		})
	}
}

func BenchmarkBackAndUnback(b *testing.B) {
	d := devicetest.CUDA(b)
	r, err := d.Reserve(32 * device.Granule)
	devicetest.Check(b, err)
	b.SetBytes(int64(r.Len))
	for b.Loop() {
		devicetest.Check(b, errors.Join(d.Back(r), d.Unback(r)))
	}
}
