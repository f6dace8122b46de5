package jobspec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
)

// addPlatformFlags adds the flags for containers, VMs and restarts.
func addPlatformFlags(j Flags) {
	j.add("platform", "list", "those to choose from: "+protocol.PlatformNames()+" (default: what the job names)",
		func(f *protocol.JobFile, text string) error {
			f.Platform = nil
			return errors.Unwrap(yamlfile.Set(f, "platforms", "["+text+"]"))
		})
	j.add("image", "name", "the container image to run",
		func(f *protocol.JobFile, text string) error { f.Image = text; return nil })
	j.add("mount", "folder", "show a host's folder in the container, as /data or /data:/input:ro; may be repeated",
		func(f *protocol.JobFile, text string) error {
			f.Mounts = append(f.Mounts, protocol.MountEntry{})
			return f.Mounts[len(f.Mounts)-1].UnmarshalText([]byte(text))
		})
	j.add("port", "port", "forward a host's TCP port to the task, as 8080 or 8080:80; may be repeated",
		func(f *protocol.JobFile, text string) error {
			f.Ports = append(f.Ports, protocol.PortEntry{})
			return f.Ports[len(f.Ports)-1].UnmarshalText([]byte(text))
		})
	guest := func(name, unit, help string, set func(*protocol.GuestEntry, string)) {
		j.add(name, unit, help, func(f *protocol.JobFile, text string) error {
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
	j.add("restartable", "bool", "let a task be moved by a signal and a restart with $HEPOR_CHECKPOINT (or =USR1)",
		func(f *protocol.JobFile, text string) error { return restart(f).UnmarshalText([]byte(text)) })
	j.add("restart-grace", "duration", "how long a restartable task has to write its checkpoint (default 30s)",
		func(f *protocol.JobFile, text string) error { return restart(f).Grace.UnmarshalText([]byte(text)) })
}

// showPlatforms adds nothing for a plain process.
func showPlatforms(out *console.Table, spec *protocol.JobSpec) {
	if !slices.Equal(spec.Platforms, []protocol.Platform{protocol.Process}) {
		out.Row("platforms:", console.Join(spec.Platforms))
	}
	showVariant(out, "", protocol.Variant{Image: spec.Image, Guest: spec.Guest})
	for _, arch := range slices.Sorted(maps.Keys(spec.Variants)) {
		showVariant(out, string(arch)+" ", spec.Variants[arch])
	}
	for _, mount := range spec.Mounts {
		out.Row("mount:", mount)
	}
	for _, port := range spec.Ports {
		out.Row("port:", port)
	}
	if r := spec.Restartable; r != nil {
		out.Row("restartable:", fmt.Sprintf("SIG%s, then %v to write a checkpoint", r.Signal, r.Grace))
	}
	if spec.Interactive {
		out.Row("interactive:", console.OrBlank(spec.Interactive))
	}
}

func showVariant(out *console.Table, prefix string, variant protocol.Variant) {
	guest := cmp.Or(variant.Guest, new(protocol.Guest))
	cloudInit := ""
	if guest.CloudInit != "" {
		cloudInit = console.LineCount(guest.CloudInit)
	}
	for _, row := range [][2]string{
		{"command:", console.ShellQuote(variant.Command)}, {"image:", variant.Image}, {"disk:", guest.Disk},
		{"kernel:", guest.Kernel}, {"initramfs:", guest.Initramfs}, {"append:", guest.Append}, {"cloud_init:", cloudInit},
	} {
		if row[1] != "" {
			out.Row(prefix+row[0], row[1])
		}
	}
}
