// Package cluster holds the commands about a cluster as a whole: its controllers, backups, settings, events, health
// and power.
//
// Its commands parse, call a library and print. They hold no policy, and import no other package of commands.
package cluster

import "github.com/heporcloud/hepor/cmd/hepor/internal/cli"

// Commands are this package's top-level commands.
var Commands = []cli.Command{
	{Name: "audit", Heading: cli.ClusterHeading, Build: newAuditCommand},
	{Name: "backup", Heading: cli.ClusterHeading, Build: newBackupCommand},
	{Name: "controller", Heading: cli.ClusterHeading, Build: newControllerCommand},
	{Name: "dashboard", Heading: cli.ClusterHeading, Build: newDashboardCommand},
	{Name: "doctor", Heading: cli.ClusterHeading, Build: newDoctorCommand},
	{Name: "events", Heading: cli.ClusterHeading, Build: newEventsCommand},
	{Name: "power", Heading: cli.HostsHeading, Build: newPowerCommand},
	{Name: "restore", Heading: cli.ClusterHeading, Build: newRestoreCommand},
	{Name: "settings", Heading: cli.ClusterHeading, Build: newSettingsCommand},
	{Name: "status", Heading: cli.ClusterHeading, Build: newStatusCommand},
}
