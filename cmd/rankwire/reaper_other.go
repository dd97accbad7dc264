//go:build !linux

package main

// reapingOrphans only calls run: outside Linux, rankwire is never the first process.
func reapingOrphans(run func()) { run() }
