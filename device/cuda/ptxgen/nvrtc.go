package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ebitengine/purego"

	"github.com/rankwire/rankwire/internal/clib"
)

type nvrtc struct {
	create  func(program *uintptr, source, name string, headers int32, texts, names uintptr) int32
	build   func(program uintptr, n int32, options []*byte) int32
	logSize func(program uintptr, n *uint64) int32
	log     func(program uintptr, text []byte) int32
	ptxSize func(program uintptr, n *uint64) int32
	ptx     func(program uintptr, text []byte) int32
	destroy func(program *uintptr) int32
}

func loadNVRTC() (*nvrtc, error) {
	name := "libnvrtc.so.12"
	if home := os.Getenv("CUDA_HOME"); home != "" {
		name = filepath.Join(home, "lib", name)
	}
	opened, err := clib.Open(name, purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("%w; install conda-forge's cuda-nvrtc=12.9 and set CUDA_HOME to its prefix", err)
	}
	c, lib := new(nvrtc), uintptr(opened)
	purego.RegisterLibFunc(&c.create, lib, "nvrtcCreateProgram")
	purego.RegisterLibFunc(&c.build, lib, "nvrtcCompileProgram")
	purego.RegisterLibFunc(&c.logSize, lib, "nvrtcGetProgramLogSize")
	purego.RegisterLibFunc(&c.log, lib, "nvrtcGetProgramLog")
	purego.RegisterLibFunc(&c.ptxSize, lib, "nvrtcGetPTXSize")
	purego.RegisterLibFunc(&c.ptx, lib, "nvrtcGetPTX")
	purego.RegisterLibFunc(&c.destroy, lib, "nvrtcDestroyProgram")
	return c, nil
}

func (c *nvrtc) compile(name, source string, options []string) (string, error) {
	var program uintptr
	if r := c.create(&program, source, name, 0, 0, 0); r != 0 {
		return "", fmt.Errorf("nvrtcCreateProgram: error %d", r)
	}
	defer c.destroy(&program)
	var list []*byte
	for _, o := range options {
		list = append(list, &append([]byte(o), 0)[0])
	}
	if r := c.build(program, int32(len(list)), list); r != 0 {
		log, err := fetch(program, c.logSize, c.log)
		return "", errors.Join(fmt.Errorf("NVRTC error %d\n%s", r, log), err)
	}
	return fetch(program, c.ptxSize, c.ptx)
}

func fetch(program uintptr, size func(uintptr, *uint64) int32, get func(uintptr, []byte) int32) (string, error) {
	var n uint64
	r := size(program, &n)
	text := make([]byte, n+1)
	if r == 0 {
		r = get(program, text)
	}
	if r != 0 {
		return "", fmt.Errorf("reading NVRTC's output: error %d", r)
	}
	return strings.TrimRight(string(text), "\x00"), nil
}
