package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
)

// addPlatformFlags adds the flags for containers, VMs and restarts.
func addPlatformFlags(add func(name, unit, help string, override func(*protocol.JobFile, string) error)) {
	add("platform", "list", "those to choose from: process, container, vm, vm-container (default: what the job names)",
		func(f *protocol.JobFile, text string) error {
			f.Platform = nil
			return errors.Unwrap(yamlfile.Set(f, "platforms", "["+text+"]"))
		})
	add("image", "name", "the container image to run",
		func(f *protocol.JobFile, text string) error { f.Image = text; return nil })
	add("mount", "folder", "show a host's folder in the container, as /data or /data:/input:ro; may be repeated",
		func(f *protocol.JobFile, text string) error {
			f.Mounts = append(f.Mounts, protocol.MountEntry{})
			return f.Mounts[len(f.Mounts)-1].UnmarshalText([]byte(text))
		})
	add("port", "port", "forward a host's TCP port to the task, as 8080 or 8080:80; may be repeated",
		func(f *protocol.JobFile, text string) error {
			f.Ports = append(f.Ports, protocol.PortEntry{})
			return f.Ports[len(f.Ports)-1].UnmarshalText([]byte(text))
		})
	guest := func(name, unit, help string, set func(*protocol.GuestEntry, string)) {
		add(name, unit, help, func(f *protocol.JobFile, text string) error {
			f.Guest = cmp.Or(f.Guest, new(protocol.GuestEntry))
			set(f.Guest, text)
			return nil
		})
	}
	guest("disk", "file", "the qcow2 or raw disk that a VM boots", func(g *protocol.GuestEntry, s string) { g.Disk = s })
	guest("kernel", "file", "the kernel that a VM boots", func(g *protocol.GuestEntry, s string) { g.Kernel = s })
	guest("initramfs", "file", "the kernel's initramfs", func(g *protocol.GuestEntry, s string) { g.Initramfs = s })
	guest("append", "text", "the kernel's command line", func(g *protocol.GuestEntry, s string) { g.Append = s })
	guest("cloud-init", "file", "a VM's cloud-init user data",
		func(g *protocol.GuestEntry, s string) { g.CloudInit, g.CloudInitFile = "", s })
	restart := func(f *protocol.JobFile) *protocol.RestartEntry {
		f.Restartable = cmp.Or(f.Restartable, new(protocol.RestartEntry))
		return f.Restartable
	}
	add("restartable", "bool", "let a task be moved by a signal and a restart with $HEPOR_CHECKPOINT (or =USR1)",
		func(f *protocol.JobFile, text string) error { return restart(f).UnmarshalText([]byte(text)) })
	add("restart-grace", "duration", "how long a restartable task has to write its checkpoint (default 30s)",
		func(f *protocol.JobFile, text string) error { return restart(f).Grace.UnmarshalText([]byte(text)) })
}

// resolveFiles makes the job's paths on the hosts absolute, and reads its cloud-init files.
func resolveFiles(cmd *cobra.Command, file *protocol.JobFile) error {
	if err := cmp.Or(resolveBegin(file), resolveDeadline(file)); err != nil {
		return err
	}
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
	text, err := readText(cmd, guest.CloudInitFile, protocol.MaxJobBytes)
	guest.CloudInit, guest.CloudInitFile = strings.ReplaceAll(string(text), "\r\n", "\n"), ""
	return err
}

// showPlatforms adds nothing for a plain process.
func showPlatforms(out *sheet, spec *protocol.JobSpec) {
	if !slices.Equal(spec.Platforms, []protocol.Platform{protocol.Process}) {
		out.row("platforms:", joined(spec.Platforms))
	}
	showVariant(out, "", protocol.Variant{Image: spec.Image, Guest: spec.Guest})
	for _, arch := range slices.Sorted(maps.Keys(spec.Variants)) {
		showVariant(out, string(arch)+" ", spec.Variants[arch])
	}
	for _, mount := range spec.Mounts {
		out.row("mount:", mount)
	}
	for _, port := range spec.Ports {
		out.row("port:", port)
	}
	if r := spec.Restartable; r != nil {
		out.row("restartable:", fmt.Sprintf("SIG%s, then %v to write a checkpoint", r.Signal, r.Grace))
	}
	if spec.Interactive {
		out.row("interactive:", orBlank(spec.Interactive))
	}
}

func showVariant(out *sheet, prefix string, variant protocol.Variant) {
	guest := cmp.Or(variant.Guest, new(protocol.Guest))
	cloudInit := ""
	if guest.CloudInit != "" {
		cloudInit = counted(strings.Count(strings.TrimSpace(guest.CloudInit), "\n")+1, "line")
	}
	for _, row := range [][2]string{
		{"command:", shellWords(variant.Command)}, {"image:", variant.Image}, {"disk:", guest.Disk},
		{"kernel:", guest.Kernel}, {"initramfs:", guest.Initramfs}, {"append:", guest.Append}, {"cloud_init:", cloudInit},
	} {
		if row[1] != "" {
			out.row(prefix+row[0], row[1])
		}
	}
}
