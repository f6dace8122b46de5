// Package root lists all commands, builds the one that a command line names, and turns its error into an exit code.
// It is the only package that imports the packages of commands.
package root

import (
	"slices"

	"github.com/heporcloud/hepor/cmd/hepor/internal/access"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cluster"
	"github.com/heporcloud/hepor/cmd/hepor/internal/dev"
	"github.com/heporcloud/hepor/cmd/hepor/internal/energy"
	"github.com/heporcloud/hepor/cmd/hepor/internal/hosts"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobs"
	"github.com/heporcloud/hepor/cmd/hepor/internal/quotes"
	"github.com/heporcloud/hepor/cmd/hepor/internal/services"
	"github.com/heporcloud/hepor/cmd/hepor/internal/sim"
	"github.com/heporcloud/hepor/cmd/hepor/internal/slurm"
)

// allCommands returns every top-level command. A new package of commands adds its table here.
func allCommands() []cli.Command {
	return slices.Concat(
		access.Commands,
		cluster.Commands,
		dev.Commands,
		energy.Commands,
		hosts.Commands,
		jobs.Commands,
		quotes.Commands,
		services.Commands,
		sim.Commands,
		slurm.Commands,
		[]cli.Command{{Name: "man", Build: newManCommand}, {Name: "version", Build: newVersionCommand}},
	)
}
