// Package version says which build of Hepor is running.
package version

import "runtime/debug"

// stamp is set by the Makefile, through the linker.
var stamp string

// String returns the version that make stamped, else the one that "go install" recorded, else "devel".
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
