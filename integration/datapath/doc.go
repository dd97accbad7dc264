// Package datapath tests the movement of messages between real processes, where
// the kernel refuses, and where a rank dies or stops in the middle of a copy.
package datapath
