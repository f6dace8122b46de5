package vm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/protocol"
)

// seedFolder is shown to the guest as the volume of cloud-init's NoCloud source.
const seedFolder = "seed"

// seed returns the files of that volume. A guest may be reading them as it moves, so they move with it.
func seed(task platform.Task, env map[string]string) map[string]string {
	return map[string]string{
		"meta-data":   fmt.Sprintf("instance-id: %s\nlocal-hostname: %[1]s\n", task.GuestName()),
		"user-data":   cmp.Or(task.Spec.Guest.CloudInit, "#cloud-config\n{}\n"),
		"vendor-data": commandScript(task.Spec, env),
	}
}

func writeSeed(files map[string]string) error {
	err := os.Mkdir(seedFolder, 0o700)
	for name, text := range files {
		path := filepath.Join(seedFolder, filepath.Base(name))
		err = errors.Join(err, os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
	}
	return err
}

func hasCommand(spec protocol.JobSpec) bool { return len(spec.Command) > 0 || spec.Script != "" }

// commandScript has the guest run the job's command on its console, tell the exit code and power off.
func commandScript(spec protocol.JobSpec, env map[string]string) string {
	if !hasCommand(spec) {
		return ""
	}
	var script strings.Builder
	script.WriteString("#!/bin/sh\nexec </dev/null >/dev/console 2>&1\ntrap : TERM\n")
	command := spec.Command
	if spec.Script != "" {
		const path = "/tmp/hepor-script"
		fmt.Fprintf(&script, "printf %%s %s >%s\n", platform.Quote(spec.Script), path)
		command = slices.Concat(shim.Interpreter(spec.Script), []string{path}, command)
	}
	if spec.Workdir != "" {
		fmt.Fprintf(&script, "cd %s && ", platform.Quote(spec.Workdir))
	}
	// env would take a program whose name holds = for a variable.
	fmt.Fprintf(&script, `env -- %s /bin/sh -c 'exec "$@"' sh %s`,
		platform.Quote(platform.Environ(env)...), platform.Quote(command...))
	// stty waits until the console has sent all.
	fmt.Fprintf(&script, "\necho \"exit $?\" >%s\nstty onlcr </dev/console\n/sbin/poweroff\n", thisArch.serialPath)
	return script.String()
}
