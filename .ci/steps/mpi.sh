#!/usr/bin/env bash
# Checks the MPI library's table against the packaged headers, and runs C, Fortran
# and Python programs on it: our own, and some that Debian and conda-forge have built.
set -euo pipefail

packages=(gcc gfortran libmpich-dev libopenmpi-dev mpich openmpi-bin hpcc lammps scalapack-mpi-test)
if ! dpkg -s "${packages[@]}" &>/dev/null; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${packages[@]}"
fi

export RANKWIRE_TEST_MPIS=${XDG_CACHE_HOME:-$HOME/.cache}/rankwire-ci/mpi
conda() { [[ -f $RANKWIRE_TEST_MPIS/$1/include/mpi.h ]] || micromamba create -qy -p "$RANKWIRE_TEST_MPIS/$1" -c conda-forge "${@:2}"; }
conda mpich mpich=5.0 python=3.12 mpi4py numpy 'h5py=*=mpi_mpich*'
conda openmpi --no-deps openmpi=5.0

go test -count=1 -tags mpi ./mpi/internal/table
go test -count=1 -tags mpi -run '^TestMPI' ./integration
