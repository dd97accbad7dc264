#!/usr/bin/env bash
# Runs jobs on a pretend cluster: network namespaces with a real sshd and a
# firewall, and under Open MPI's, MPICH's and Slurm's launchers.
set -euo pipefail

export PATH=$PATH:/usr/sbin:/sbin
for program in ip nft ssh sshd mpirun.openmpi mpirun.mpich munged slurmctld slurmd srun; do
	if ! command -v $program >/dev/null; then
		apt-get update -qq
		DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends \
			iproute2 nftables openssh-client openssh-server openmpi-bin mpich munge slurmctld slurmd slurm-client
		break
	fi
done

go vet -tags cluster ./integration
go test -count=1 -tags cluster -run '^TestCluster' ./integration

echo "Coverage counts what only the ranks' processes run"
profile=$(mktemp)
trap 'rm -f "$profile"' EXIT
go test -run TestEveryRank -coverprofile "$profile" ./ranktest
go tool cover -func "$profile" | awk '$2 == "beRank" { covered = $3 + 0 } END { exit !(covered > 50) }'
