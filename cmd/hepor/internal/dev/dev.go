package dev

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/devcluster"
	"github.com/heporcloud/hepor/cmd/hepor/internal/signin"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
)

func newDevCommand() *cobra.Command {
	var config devcluster.Config
	var fleetFile string
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a trial cluster of emulated hosts on this machine",
		Long: "Runs controllers and emulated hosts on loopback until it is interrupted. Tasks really run, as you;\n" +
			"the hosts' sizes, watts and boot times come from a fleet file.\n\n" +
			"DIR/client.yaml appears once the cluster is ready. The same DIR resumes the cluster, with the fleet,\n" +
			"controllers and settings that it had. Without --dir, other commands find the cluster by themselves.",
		Example: "  hepor dev --sleep-after 5s &\n  hepor run -- uname -a\n  hepor hosts",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			switch {
			case cmd.Flags().Changed("controllers") && config.Controllers == 0:
				return errors.New("--controllers: a cluster needs at least 1")
			case cmd.Flags().Changed("sleep-after") && config.SleepAfter == 0:
				config.SleepAfter = protocol.Duration(time.Millisecond) // As a setting, zero would mean the usual waits.
			}
			if fleetFile != "" {
				config.Fleet, err = fleet.Load(fleetFile)
				if err != nil {
					return err
				}
			}
			config.Dir, err = devDir(config.Dir)
			if err != nil {
				return err
			}
			return withDevCluster(cmd, config, func(cluster *devcluster.Cluster) error {
				announceDev(cmd, config.Dir, cluster)
				<-cmd.Context().Done()
				return nil
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Dir, "dir", "", "the cluster's `folder` (default hepor/dev in your config folder)")
	flags.StringVar(&config.Listen, "listen", "127.0.0.1:0", "the `address` of the first controller; port 0 picks one")
	flags.StringVar(&fleetFile, "fleet", "", "a fleet `file` (default: four x86 servers and three ARM microservers)")
	flags.Var(cli.TextFlag(&config.SleepAfter, "duration"), "sleep-after", "put a host to sleep after this long idle")
	flags.IntVar(&config.Controllers, "controllers", 0, "the `number` of controllers (default 1)")
	cmd.AddCommand(newDevDemoCommand())
	return cmd
}

func devDir(given string) (string, error) {
	if given == "" {
		return client.DevDir()
	}
	return filepath.Abs(given)
}

// withDevCluster runs a cluster for as long as use takes. Being interrupted is no error.
func withDevCluster(cmd *cobra.Command, config devcluster.Config, use func(*devcluster.Cluster) error) (err error) {
	config.Program, err = os.Executable()
	if err != nil {
		return err
	}
	config.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	cluster, err := devcluster.Start(cmd.Context(), config)
	if err != nil {
		return unlessInterrupted(cmd, err)
	}
	return errors.Join(unlessInterrupted(cmd, use(cluster)), cluster.Close())
}

func unlessInterrupted(cmd *cobra.Command, err error) error {
	if cmd.Context().Err() != nil {
		return nil
	}
	return err
}

func announceDev(cmd *cobra.Command, dir string, cluster *devcluster.Cluster) {
	console.Progress(cmd, "ready, with %d emulated hosts; the API is at https://%s, and Ctrl-C stops it all",
		len(cluster.Hosts), cluster.Client.Addresses()[0])
	path := filepath.Join(dir, devcluster.ClientFile)
	ours, _ := client.Load(path)
	if found, err := client.Find(); err != nil || found.Token != ours.Token {
		console.Progress(cmd, "to use this cluster: export %s=%q", client.ConfigVariable, path)
	}
	if link, err := signin.NewLink(cmd.Context(), cluster.Client, ours.CA, ""); err == nil {
		console.Progress(cmd, "the dashboard: %s", link.URL)
		link.WarnOfCertificate(cmd)
		console.Progress(cmd, `that link signs in once; "hepor dashboard" prints another`)
	} else if cmd.Context().Err() == nil {
		console.Progress(cmd, "no link to the dashboard: %v", err)
	}
	console.Progress(cmd, "try: hepor run -- uname -a; hepor hosts")
}
