package jobspec

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/when"
	"github.com/heporcloud/hepor/protocol"
)

// resolve replaces what only the submitter's machine can interpret: relative times, relative paths and the files that
// the job includes.
func resolve(cmd *cobra.Command, file *protocol.JobFile) error {
	return cmp.Or(resolveTime("begin", &file.BeginAt, &file.Begin),
		resolveTime("deadline", &file.DeadlineAt, &file.Deadline), resolveFiles(cmd, file))
}

// resolveTime parses a key's text with this machine's clock and zone into at, and clears the text.
func resolveTime(key string, text *string, at *time.Time) (err error) {
	if *text == "" {
		return nil
	}
	*at, err = when.Next(*text, time.Now())
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	*text = ""
	return nil
}

// resolveFiles makes the job's paths on the hosts absolute, and reads its cloud-init files.
func resolveFiles(cmd *cobra.Command, file *protocol.JobFile) error {
	var paths []*string
	if file.Image == "" { // Otherwise the folder is one of the image.
		paths = append(paths, &file.Workdir)
	}
	for i := range file.Mounts {
		paths = append(paths, &file.Mounts[i].Source)
	}
	for _, guest := range file.Guests() {
		paths = append(paths, &guest.Disk, &guest.Kernel, &guest.Initramfs)
		if err := readCloudInit(cmd, guest); err != nil {
			return fmt.Errorf("vm.cloud_init_file: %w", err)
		}
	}
	for _, path := range paths {
		if err := makeAbsolute(path); err != nil {
			return err
		}
	}
	return nil
}

func makeAbsolute(path *string) (err error) {
	switch {
	case *path == "~" || strings.HasPrefix(*path, "~/"):
		var home string
		home, err = os.UserHomeDir()
		*path = filepath.Join(home, (*path)[1:])
	case *path != "":
		*path, err = filepath.Abs(*path)
	}
	return err
}

func readCloudInit(cmd *cobra.Command, guest *protocol.GuestEntry) error {
	if guest.CloudInitFile == "" {
		return nil
	}
	if guest.CloudInit != "" {
		return errors.New("give either it or cloud_init, not both")
	}
	text, err := cli.ReadText(cmd, guest.CloudInitFile, protocol.MaxJobBytes)
	guest.CloudInit, guest.CloudInitFile = strings.ReplaceAll(string(text), "\r\n", "\n"), ""
	return err
}
