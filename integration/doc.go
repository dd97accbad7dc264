// Package integration tests the rankwire command with real processes.
//
// Its plain tests need only Go and Linux. Those behind the build tag "cluster"
// need root, sshd, nftables, Open MPI, MPICH, Slurm, PyTorch, Delve and gdb;
// .ci/steps/launch.sh installs these and runs them.
package integration
