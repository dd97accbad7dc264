package cuda

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/rules"
)

type loaded struct {
	handle     uintptr // CUfunction
	parameters int
}

// Load implements [device.Device]. If the driver cannot compile the PTX, the
// error holds its log.
func (d *Device) Load(k *device.Kernel) error {
	_, err := d.load(k)
	return err
}

func (d *Device) load(k *device.Kernel) (*loaded, error) {
	if f, ok := d.kernels.Load(k); ok {
		return f.(*loaded), nil
	}
	f := &loaded{parameters: rules.Parameters(k)}
	if f.parameters < 0 {
		return nil, rules.Invalid("the PTX of kernel %s has no entry of that name; declare it extern \"C\"", k.Name)
	}
	module, err := d.module(k.PTX)
	if err == nil {
		name := append([]byte(k.Name), 0)
		err = d.call(cuModuleGetFunction, uintptr(unsafe.Pointer(&f.handle)), module, uintptr(unsafe.Pointer(&name[0])))
	}
	if err != nil {
		return nil, fmt.Errorf("load kernel %s: %w", k.Name, err)
	}
	d.kernels.Store(k, f)
	return f, nil
}

func (d *Device) module(ptx string) (uintptr, error) {
	d.loading.Lock()
	defer d.loading.Unlock()
	if module, ok := d.modules[ptx]; ok {
		return module, nil
	}
	text := append([]byte(strings.TrimPrefix(ptx, "\ufeff")), 0)
	log := make([]byte, 8<<10)
	var pin runtime.Pinner
	pin.Pin(&log[0])
	defer pin.Unpin()
	options := [...]int32{jitErrorLogBuffer, jitErrorLogCapacity}
	values := [...]uintptr{uintptr(unsafe.Pointer(&log[0])), uintptr(len(log))}
	var module uintptr
	err := d.call(cuModuleLoadDataEx, uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(&text[0])),
		uintptr(len(options)), uintptr(unsafe.Pointer(&options)), uintptr(unsafe.Pointer(&values)))
	if err != nil {
		if log[0] != 0 {
			err = fmt.Errorf("%w\n%s", err, strings.TrimSpace(unix.ByteSliceToString(log)))
		}
		return 0, err
	}
	d.modules[ptx] = module
	return module, nil
}

func (d *Device) unloadModules() (err error) {
	d.loading.Lock()
	defer d.loading.Unlock()
	for _, module := range d.modules {
		err = cmp.Or(err, d.release(cuModuleUnload, module))
	}
	clear(d.modules)
	d.kernels.Clear()
	return err
}

func (s *stream) Launch(k *device.Kernel, grid device.Grid, args ...device.Arg) error {
	f, err := s.device.load(k)
	if err != nil {
		return err
	}
	if err := rules.Launch(k, f.parameters, grid, args); err != nil || grid.Blocks == 0 {
		return err
	}
	s.launching.Lock()
	defer s.launching.Unlock()
	if len(s.values) <= f.parameters {
		s.values, s.pointers = make([]uint64, 2*f.parameters+1), make([]*uint64, 2*f.parameters+1)
		for i := range s.values {
			s.pointers[i] = &s.values[i]
		}
	}
	// The driver copies each parameter's own width, from the little end, before it returns.
	for i, a := range args[:f.parameters] {
		s.values[i] = a.Bits
	}
	err = s.queue(cuLaunchKernel, 8, f.handle, uintptr(grid.Blocks), uintptr(max(grid.BlocksY, 1)), 1,
		uintptr(grid.Threads), 1, 1, uintptr(grid.SharedBytes), 0, uintptr(unsafe.Pointer(&s.pointers[0])), 0)
	if err != nil {
		return fmt.Errorf("launch kernel %s: %w", k.Name, err)
	}
	return nil
}
