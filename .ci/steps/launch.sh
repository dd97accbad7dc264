#!/usr/bin/env bash
# Runs jobs on a pretend cluster: network namespaces with a real sshd and a
# firewall, under Open MPI's, MPICH's, Slurm's and PyTorch's launchers, and under
# Delve and gdb.
set -euo pipefail

export PATH=$PATH:/usr/sbin:/sbin
for program in gdb ip nft ssh sshd mpirun.openmpi mpirun.mpich mpicc.mpich munged slurmctld slurmd srun; do
	if ! command -v $program >/dev/null; then
		apt-get update -qq
		DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends \
			gdb iproute2 nftables openssh-client openssh-server openmpi-bin mpich libmpich-dev munge slurmctld slurmd slurm-client
		break
	fi
done

tools=${XDG_CACHE_HOME:-$HOME/.cache}/rankwire-ci/torch
[[ -x $tools/bin/torchrun && -x $tools/bin/dlv ]] || micromamba create -qy -p "$tools" -c conda-forge 'pytorch-cpu=2.13=cpu_generic*' delve=1.26
export RANKWIRE_TEST_TOOLS=$tools/bin

go vet -tags cluster ./integration
go test -count=1 -tags cluster -run '^TestCluster' ./integration

echo "Coverage counts what only the ranks' processes run"
profile=$(mktemp)
trap 'rm -f "$profile"' EXIT
go test -run TestEveryRank -coverprofile "$profile" ./ranktest
go tool cover -func "$profile" | awk '$2 == "beRank" { covered = $3 + 0 } END { exit !(covered > 50) }'
