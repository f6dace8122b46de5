package slurm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/internal/srun"
)

func newSlurmInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install FOLDER",
		Short: "Link Slurm's command names to this program",
		Long: "Install makes the links sbatch, srun, squeue, scancel and scontrol. If another program has one of\n" +
			"those names in the folder, it makes none.",
		Example: "  hepor slurm install ~/.local/bin\n  sudo hepor slurm install /usr/local/bin --remove",
		Args:    cobra.ExactArgs(1),
	}
	remove := cmd.Flags().Bool("remove", false, "remove the links, and nothing else")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		if *remove {
			return removeLinks(args[0], self)
		}
		return installLinks(cmd, args[0], self)
	}
	return cmd
}

// linksToHepor reports whether path is a link to this program, or to another copy of hepor.
func linksToHepor(path, self string) bool {
	target, err := os.Readlink(path)
	return err == nil && (target == self || filepath.Base(target) == "hepor")
}

func removeLinks(folder, self string) error {
	for _, name := range srun.Commands {
		if path := filepath.Join(folder, name); linksToHepor(path, self) {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func installLinks(cmd *cobra.Command, folder, self string) error {
	for _, name := range srun.Commands {
		path := filepath.Join(folder, name)
		if _, err := os.Lstat(path); err == nil && !linksToHepor(path, self) {
			return fmt.Errorf("%s is another program, perhaps Slurm's own; choose another folder", path)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := errors.Join(os.MkdirAll(folder, 0o755), removeLinks(folder, self)); err != nil {
		return err
	}
	for _, name := range srun.Commands {
		if err := os.Symlink(self, filepath.Join(folder, name)); err != nil {
			return err
		}
	}
	console.Progress(cmd, "linked %s in %s", console.Join(srun.Commands), folder)
	if found, err := exec.LookPath("sbatch"); err != nil {
		console.Progress(cmd, "add that folder to your PATH")
	} else if !linksToHepor(found, self) {
		console.Progress(cmd, "your PATH finds %s; put %s ahead of it to use these", found, folder)
	}
	return nil
}
