// Hepor submits jobs to a cluster, administers it, and runs its controllers and simulators. The commands are listed in
// internal/root.
package main

import (
	"os"

	"github.com/heporcloud/hepor/cmd/hepor/internal/root"
)

func main() { os.Exit(root.Main()) }
