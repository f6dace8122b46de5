// Package cli holds what the packages of commands share: the entry type of their tables, the connection to the cluster,
// kinds of flag, input files and exit codes. It knows no command.
package cli

import "github.com/spf13/cobra"

// Command is an entry in a package's table of top-level commands.
type Command struct {
	// Name must be that of the command which Build returns.
	Name    string
	Heading Heading
	// Build is called only when the command is run, or all commands are listed.
	Build func() *cobra.Command
}

// Heading is the title under which "hepor --help" lists a command.
type Heading string

// The headings. Commands without one are listed last.
const (
	JobsHeading     Heading = "Jobs:"
	HostsHeading    Heading = "Hosts and power:"
	ClusterHeading  Heading = "Cluster and users:"
	ResearchHeading Heading = "Replay and prediction:"
)
