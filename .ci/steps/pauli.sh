#!/usr/bin/env bash
# Runs the quick circuits with known answers through the launcher, when the
# folder of test cases lies beside the repository.
set -euo pipefail

check=../shared/pauli/check
if [ ! -x "$check" ]; then
	echo "pauli: no $check, so only the Go tests cover the simulator"
	exit 0
fi

# The table of refusals still lists a reset and a gate after a measurement, which are channels.
"$check" -n 3 --only '^(?!reset$|gate_after_measure$|trunc_(grid|z62_s20_t8|z62_s20_t7_2m14)|ki_z62_s9_t10|ki_w17b|ki_w10_s5_t10)'
"$check" -n 2 --cases ../shared/pauli/exports
for transport in tcp nats; do
	"$check" -n 2 --transport "$transport" --only '^(trunc_z62_s20_t7_2m1[02]|rand_core_n8|classical_control)$'
done
