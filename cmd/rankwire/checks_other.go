//go:build !linux

package main

import "errors"

func copyFromSelf() error { return errors.ErrUnsupported }
