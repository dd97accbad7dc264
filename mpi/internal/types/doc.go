// Package types serves MPI's calls on datatypes, packing and reduction operators. Package typemap
// does their arithmetic.
package types

//go:generate go run ../gen
