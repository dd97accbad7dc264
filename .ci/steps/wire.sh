#!/usr/bin/env bash
# Checks the NCCL wire as far as a machine without a GPU can.
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/rankwire-ci
export CUDA_HOME=$cache/cuda-12.9 NCCL_HOME=$cache/nccl-2.32
command -v g++ >/dev/null || { apt-get update -q && apt-get install -qy g++; }
[[ -f $CUDA_HOME/targets/x86_64-linux/include/cuda.h ]] || { echo "run .ci/steps/dev.sh first: it installs the CUDA headers" >&2; exit 1; }
[[ -f $NCCL_HOME/include/nccl.h ]] || micromamba create -qy -p "$NCCL_HOME" -c conda-forge nccl=2.32

echo "The bindings match NCCL's header and library"
LD_LIBRARY_PATH=$NCCL_HOME/lib go test -tags ncclheaders -run 'Header|Library' ./devicewire/nccl

echo "The wire works, and fails as it should, on stand-ins for the driver and for NCCL"
device/cuda/emulator/build.sh "$cache/emulator"
fakes=$(mktemp -d)
trap 'rm -r "$fakes"' EXIT
build_fake() {
  gcc -O1 -fwrapv -fPIC -shared -pthread -I"$NCCL_HOME/include" -Idevicewire/nccl/testdata/include -Idevice/cuda/emulator \
    -I"$CUDA_HOME/targets/x86_64-linux/include" devicewire/nccl/testdata/fake.c -L"$cache/emulator" -l:libcuda.so.1 "$@"
}
build_fake -o "$fakes/libnccl.so.2"
build_fake -o "$fakes/libnccl-old.so" -DOLD
export LD_LIBRARY_PATH=$fakes:$cache/emulator RANKWIRE_REQUIRE_GPU=1
RANKWIRE_EMULATED_GPUS=4 go test -count=1 -tags fakenccl ./devicewire/nccl
RANKWIRE_EMULATED_GPUS=4 go test -count=1 -tags fakenccl -run TwoByTwo ./devicewire/kv
go test -count=1 -tags gpu -run 'NCCL|ChooseIPC' -bench NCCL -benchtime 1x ./devicewire/wires
