package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/internal/slurm"
	"github.com/heporcloud/hepor/internal/step"
	"github.com/heporcloud/hepor/internal/version"
)

func init() { register(groupJobs, newSlurmCommand) }

func newSlurmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "slurm",
		Short: "Slurm's commands: sbatch, srun, squeue, scancel and scontrol",
		Long: "Called by one of these names, this program acts as that command. A Slurm script's job finds them\n" +
			`without more ado; "hepor slurm install" makes the links for your own shell.`,
		Example: "  hepor slurm install ~/.local/bin\n  hepor slurm sbatch train.sh",
	}
	cmd.AddCommand(newSbatchCommand(), newSrunCommand(), newSqueueCommand(), newScancelCommand(), newScontrolCommand(),
		newSlurmInstallCommand())
	return cmd
}

// commandLine returns the arguments, with the command that the program's own name stands for.
func commandLine() []string {
	if name := filepath.Base(os.Args[0]); slices.Contains(step.Commands, name) {
		return append([]string{"slurm", name}, os.Args[1:]...)
	}
	return os.Args[1:]
}

// slurmCommand sets up a command that reads its options, and words its errors, as Slurm's do.
func slurmCommand(cmd *cobra.Command, run func(*cobra.Command, []string) error) *cobra.Command {
	cmd.DisableFlagParsing, cmd.DisableFlagsInUseLine = true, true
	cmd.Flags().Bool("help", false, "show this help") // Without a letter, for squeue's -h means something else.
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if _, silent := errors.AsType[exitCode](err); err == nil || silent || errors.Is(err, context.Canceled) {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "%s: error: %s\n", cmd.Name(), harmlessLines(err.Error()))
		return exitCode(1)
	}
	return cmd
}

// informed answers the options that ask about the command itself, and reports whether there was one.
func informed(cmd *cobra.Command, given map[string]string) bool {
	has := func(name string) bool { _, has := given[name]; return has }
	if has("version") {
		fmt.Fprintln(cmd.OutOrStdout(), "hepor", version.String())
	} else if has("help") || has("usage") {
		_ = cmd.Help() // It only prints.
	}
	return slices.ContainsFunc(slurm.Informative, has)
}

// lastValues returns the last value of each option.
func lastValues(options []slurm.Option) map[string]string {
	given := map[string]string{}
	for _, option := range options {
		given[option.Name] = option.Value
	}
	return given
}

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

// isOurs also knows a link to a hepor that has since moved.
func isOurs(path, self string) bool {
	target, err := os.Readlink(path)
	return err == nil && (target == self || filepath.Base(target) == "hepor")
}

func removeLinks(folder, self string) error {
	for _, name := range step.Commands {
		if path := filepath.Join(folder, name); isOurs(path, self) {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func installLinks(cmd *cobra.Command, folder, self string) error {
	for _, name := range step.Commands {
		path := filepath.Join(folder, name)
		if _, err := os.Lstat(path); err == nil && !isOurs(path, self) {
			return fmt.Errorf("%s is another program, perhaps Slurm's own; choose another folder", path)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := errors.Join(os.MkdirAll(folder, 0o755), removeLinks(folder, self)); err != nil {
		return err
	}
	for _, name := range step.Commands {
		if err := os.Symlink(self, filepath.Join(folder, name)); err != nil {
			return err
		}
	}
	progress(cmd, "linked %s in %s", joined(step.Commands), folder)
	if found, err := exec.LookPath("sbatch"); err != nil {
		progress(cmd, "add that folder to your PATH")
	} else if !isOurs(found, self) {
		progress(cmd, "your PATH finds %s; put %s ahead of it to use these", found, folder)
	}
	return nil
}
