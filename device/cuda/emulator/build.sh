#!/usr/bin/env bash
# Builds DIR/libcuda.so.1, a stand-in for the CUDA driver that runs the source
# of every kernel under the current directory on the CPU. With DIR in
# LD_LIBRARY_PATH, tests that need a GPU run through the real bindings.
# Needs g++ on amd64, and cuda.h under CUDA_HOME.
set -euo pipefail
out=${1:?usage: build.sh DIR}
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$out"
objects=()

# compile NAME FLAGS... compiles standard input, unless that was done before.
compile() {
  local name=$1 source object
  shift
  source=$(cat)
  object=$out/$name-$({ echo "$source" "$@"; cat "$here"/*.h; } | sha256sum | cut -c1-16).o
  [[ -f $object ]] || g++ -std=c++17 -O1 -fPIC -I"$here" "$@" -x c++ -c -o "$object" - <<<"$source"
  objects+=("$object")
}

# translate CU prints a kernel's source as C++ that enrols its entry points.
translate() {
  local ptx=${1%.cu}.ptx digest entry
  digest=$(sed -n '2s|// source ||p' "$ptx")
  printf '#include "kernel.h"\nnamespace kernels_%s {\n#line 1 "%s"\n' "$digest" "$1"
  sed -E 's/extern "C"/extern "C++"/; s/extern __shared__ (__align__\([0-9]+\) )?(.*) (\w+)\[\];/\2 *\3 = (\2 *)emulator::shared;/' "$1"
  for entry in $(sed -nE 's/.*\.entry (\w+).*/\1/p' "$ptx"); do
    echo "static bool enrolled_$entry = emulator::add(\"$digest\", \"$entry\", $entry);"
  done
  echo '}'
}

for file in "$here"/*.cpp; do
  compile driver -I"${CUDA_HOME:?}/targets/x86_64-linux/include" <"$file"
done
# A GPU faults on a misaligned access, so the kernels must too.
while IFS= read -r file; do
  compile kernels -fno-strict-aliasing -fwrapv -ffp-contract=off -fsanitize=alignment,bounds -fno-sanitize-recover=all < <(translate "$file")
done < <(find . -name '*.cu' -not -path '*/.*')
g++ -shared -pthread -o "$out/libcuda.so.1" "${objects[@]}" -lubsan
