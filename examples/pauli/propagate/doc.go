// Package propagate runs a compiled program on a Pauli sum that is spread over
// the ranks of a job, and returns the expectation value.
//
// Run is the one driver for every Backend. It counts terms, keeps them within a
// budget by raising the threshold, and writes and resumes checkpoints. Afterwards
// the backend holds the evolved operator, which Gather brings to rank 0.
package propagate
