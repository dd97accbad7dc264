package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/device"
)

// Devices lists the GPUs that the process sees, in the order of its
// CUDA_VISIBLE_DEVICES. It creates no context. With no driver or no GPU the
// error is a [device.UnavailableError].
func Devices() ([]device.Info, error) {
	n, err := count()
	if err != nil {
		return nil, err
	}
	infos := make([]device.Info, n)
	for i := range infos {
		infos[i], _, err = describe(i)
		if err != nil {
			return nil, err
		}
	}
	return infos, nil
}

// DriverVersion returns the newest CUDA version that the driver supports, such
// as "13.0".
func DriverVersion() (string, error) {
	if err := load(); err != nil {
		return "", err
	}
	var v int32
	if err := cuDriverGetVersion.call(uintptr(unsafe.Pointer(&v))); err != nil {
		return "", err
	}
	return fmt.Sprintf("%d.%d", v/1000, v%1000/10), nil
}

// count returns the number of GPUs, which is at least one.
func count() (int, error) {
	if err := load(); err != nil {
		return 0, err
	}
	var n int32
	if err := cuDeviceGetCount.call(uintptr(unsafe.Pointer(&n))); err != nil {
		return 0, unavailable(visibleGPUs(), err)
	}
	if n == 0 {
		return 0, unavailable(visibleGPUs(), errors.New("the driver reports none"))
	}
	return int(n), nil
}

func visibleGPUs() string {
	if list, ok := os.LookupEnv("CUDA_VISIBLE_DEVICES"); ok {
		return fmt.Sprintf("a GPU within CUDA_VISIBLE_DEVICES=%q", list)
	}
	return "a GPU"
}

// A gpu is a CUdevice.
type gpu int32

func (g gpu) attribute(which uintptr) (int, error) {
	var v int32
	err := cuDeviceGetAttribute.call(uintptr(unsafe.Pointer(&v)), which, uintptr(g))
	return int(v), err
}

func describe(ordinal int) (device.Info, gpu, error) {
	var (
		g     gpu
		name  [256]byte
		id    [16]byte
		total uint64
	)
	if err := cuDeviceGet.call(uintptr(unsafe.Pointer(&g)), uintptr(ordinal)); err != nil {
		return device.Info{}, 0, err
	}
	multiprocessors, err := g.attribute(attributeMultiprocessors)
	err = cmp.Or(err,
		cuDeviceGetName.call(uintptr(unsafe.Pointer(&name)), uintptr(len(name)), uintptr(g)),
		cuDeviceGetUUID.call(uintptr(unsafe.Pointer(&id)), uintptr(g)),
		cuDeviceTotalMem.call(uintptr(unsafe.Pointer(&total)), uintptr(g)))
	return device.Info{
		Kind:            device.CUDA,
		Name:            unix.ByteSliceToString(name[:]),
		UUID:            fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		Ordinal:         ordinal,
		Capacity:        int(total),
		Multiprocessors: multiprocessors,
	}, g, err
}
