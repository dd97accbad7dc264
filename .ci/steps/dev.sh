#!/usr/bin/env bash
# Checks the GPU code as far as a machine without a GPU can.
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/rankwire-ci
export CUDA_HOME=$cache/cuda-12.9
toolkit=$CUDA_HOME/targets/x86_64-linux
command -v g++ >/dev/null || { apt-get update -q && apt-get install -qy g++; }
# NVRTC is pinned, because committed PTX must equal its output.
[[ -x $CUDA_HOME/bin/ptxas ]] || micromamba create -qy -p "$CUDA_HOME" -c conda-forge \
  cuda-nvrtc=12.9.86 cuda-nvcc-tools=12.9 cuda-driver-dev=12.9 cuda-cudart-dev=12.9

echo "PTX is fresh, and assembles for the oldest GPU and for an H100"
go run ./device/cuda/ptxgen -check .
for arch in sm_70 sm_90; do
  find . -name '*.ptx' | xargs -P2 -n1 "$CUDA_HOME/bin/ptxas" -arch $arch -o /dev/null
done

echo "The bindings match NVIDIA's headers, and crashes in C show their frames"
go test -tags cudaheaders ./device/cuda
go test -tags nativecrash ./nativetrace

echo "Every GPU test passes on the emulated driver, which runs the kernels' sources"
device/cuda/emulator/build.sh "$cache/emulator"
LD_LIBRARY_PATH=$cache/emulator RANKWIRE_REQUIRE_GPU=1 go test -count=1 -short $(scripts/gpu-packages)
LD_LIBRARY_PATH=$cache/emulator RANKWIRE_EMULATED_GPUS=3 go test -count=1 -run Local ./device/cuda

echo "gorgonia.org/cu builds against the same headers, and works on that driver"
programs=$(mktemp -d)
trap 'rm -rf "$programs"' EXIT
go build -o "$programs" ./cmd/rankwire # before the flags below, which would rebuild most of it
export CGO_ENABLED=1 CGO_CFLAGS="-I$toolkit/include -Wno-deprecated-declarations" CGO_LDFLAGS=-L$toolkit/lib/stubs
go vet -tags gorgonia ./device/gorgonia ./examples/ownkernel
LD_LIBRARY_PATH=$cache/emulator go test -count=1 -tags gorgonia ./device/gorgonia
go build -tags gorgonia -o "$programs" ./examples/ownkernel
LD_LIBRARY_PATH=$cache/emulator "$programs/rankwire" run -n 2 "$programs/ownkernel"
