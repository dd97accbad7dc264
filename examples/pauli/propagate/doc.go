// Package propagate runs a compiled program on a Pauli sum that is spread over
// the ranks of a job.
package propagate
