// Package mpi gives rankwire's MPI library to existing MPI programs. The launcher uses it;
// the library itself is libcore and the packages under internal.
//
// A [Library] finds the library's files, or builds them on first use. A [Host] hands them to
// the processes of one host when they load an MPI, and keeps those that cannot take them from
// running as worlds of one. The package needs neither cgo nor a C compiler to be built.
package mpi
