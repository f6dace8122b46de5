package dev

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/devcluster"
)

func newDevDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Watch a throwaway cluster wake and sleep for a stream of small jobs",
		Example: "  hepor dev demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.MkdirTemp("", "hepor-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			config := devcluster.Config{Dir: dir, SleepAfter: devcluster.DemoSleepAfter}
			return withDevCluster(cmd, config, func(cluster *devcluster.Cluster) error { return showDemo(cmd, dir, cluster) })
		},
	}
}

func showDemo(cmd *cobra.Command, dir string, cluster *devcluster.Cluster) error {
	out, began := cmd.OutOrStdout(), time.Now()
	fmt.Fprintf(out, "%d emulated hosts: real agents and real jobs behind Redfish, with illustrative watts.\n"+
		"This takes under a minute; Ctrl-C ends it. From another terminal: %s=%s %s hosts\n\n",
		len(cluster.Hosts), client.ConfigVariable, filepath.Join(dir, devcluster.ClientFile), os.Args[0])
	err := devcluster.Demo(cmd.Context(), cluster.Client, func(line string) {
		fmt.Fprintf(out, "%5.1fs  %s\n", time.Since(began).Seconds(), console.Escape(line))
	})
	if err != nil {
		return err
	}
	status, err := cluster.Client.Status(cmd.Context())
	if err != nil {
		return err
	}
	used := status.Energy
	fmt.Fprintf(out, "\nThe hosts used %v, of which the jobs took %v. Left on, they would have used about %v.\n"+
		"For a cluster of your own to play with: %s dev\n", used.Total, used.Tasks, used.Total+used.Saved, os.Args[0])
	return nil
}
