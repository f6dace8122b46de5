package cluster

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/controller"
)

func newBackupCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:   "backup FILE",
		Short: "Save the cluster's state and history",
		Long: "FILE is replaced only by a backup that has been checked. It does not hold the tasks' output.\n" +
			"It is encrypted with the seal key: keep a copy of that key elsewhere, for nothing else opens it.",
		Example: "  hepor backup hepor.backup",
		Args:    cobra.ExactArgs(1),
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
			info, err := saveBackup(cmd, c, args[0])
			if err != nil {
				return fmt.Errorf("back up to %s: %w", args[0], err)
			}
			return console.Report(cmd, info, func(out *console.Table) { out.Line("Saved %s.", describeBackup(info)) })
		}),
	})
}

func saveBackup(cmd *cobra.Command, c *client.Client, path string) (info controller.BackupInfo, err error) {
	file, err := renameio.TempFile(filepath.Dir(path), path)
	if err != nil {
		return info, err
	}
	defer file.Cleanup() //nolint:errcheck // it only removes what a failure left
	if err := c.Backup(cmd.Context(), file); err != nil {
		return info, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return info, err
	}
	info, err = controller.CheckBackup(file)
	if err != nil {
		return info, err
	}
	return info, file.CloseAtomicallyReplace()
}

func describeBackup(info controller.BackupInfo) string {
	return fmt.Sprintf("the cluster as of %s (hosts: %d, unfinished jobs: %d)",
		console.Time(info.Time), info.Hosts, info.Jobs)
}
