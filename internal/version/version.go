// Package version says which rankwire a program was built with.
package version

import (
	"cmp"
	"runtime/debug"
)

// Path is the module's path.
const Path = "github.com/rankwire/rankwire"

// Module returns what the build recorded of the module, which may be nothing.
func Module() debug.Module {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == Path {
				return *m
			}
		}
	}
	return debug.Module{}
}

// String returns the module's version, or "(devel)".
func String() string { return cmp.Or(Module().Version, "(devel)") }
