// Package gorgonia lets an application drive its own kernels with
// gorgonia.org/cu, on rankwire's memory and streams. Both use the GPU's primary
// context, so buffers and streams convert both ways and nothing is copied.
//
// It needs the build tag gorgonia, cgo, and the headers of CUDA 12, since
// gorgonia.org/cu does not compile against those of CUDA 13:
//
//	CGO_CFLAGS=-I$CUDA/include CGO_LDFLAGS=-L$CUDA/lib/stubs go build -tags gorgonia
//
// A program that imports gorgonia.org/cu exits at start-up if there is no GPU.
// See examples/ownkernel for a whole program.
package gorgonia
