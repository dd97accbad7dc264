// Package version says which rankwire a program was built with.
package version

import "runtime/debug"

const module = "github.com/rankwire/rankwire"

// String returns the module's version, or "(devel)".
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
