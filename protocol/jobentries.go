package protocol

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// GuestEntry is a Guest in a job file. Written as one string, it is a disk.
type GuestEntry struct {
	Guest `yaml:",inline"`
	// CloudInitFile must be read into CloudInit, and cleared, by whoever reads the job file.
	CloudInitFile string `yaml:"cloud_init_file"`
}

// UnmarshalText reads the path of a disk.
func (g *GuestEntry) UnmarshalText(text []byte) error {
	g.Disk = string(text)
	return nil
}

func (g *GuestEntry) guest() *Guest {
	if g == nil {
		return nil
	}
	return new(g.Guest)
}

// VariantEntry is a Variant in a job file.
type VariantEntry struct {
	Command CommandLine `yaml:"command"`
	Image   string      `yaml:"image"`
	Guest   *GuestEntry `yaml:"vm"`
}

// MountEntry is a Mount in a job file.
type MountEntry Mount

// UnmarshalText reads SOURCE[:TARGET][:ro|:rw].
func (m *MountEntry) UnmarshalText(text []byte) error {
	parts := strings.Split(strings.TrimSpace(string(text)), ":")
	mode := strings.ToLower(parts[len(parts)-1])
	if len(parts) > 1 && (mode == "ro" || mode == "rw") {
		parts = parts[:len(parts)-1]
	}
	if len(parts) > 2 || slices.Contains(parts, "") {
		return Invalid.Errorf("%.80q is not a mount; write /data, /data:/input or /data:/input:ro", text)
	}
	*m = MountEntry{Source: parts[0], ReadOnly: mode == "ro"}
	if len(parts) == 2 {
		m.Target = parts[1]
	}
	return nil
}

func (m MountEntry) mount() Mount {
	if m.Target == "" {
		m.Target = m.Source
	}
	return Mount{path.Clean(m.Source), path.Clean(m.Target), m.ReadOnly}
}

// PortEntry is a Port in a job file.
type PortEntry Port

// UnmarshalText reads HOST[:TASK][/tcp].
func (p *PortEntry) UnmarshalText(text []byte) error {
	host, task, both := strings.Cut(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(string(text))), "/tcp"), ":")
	if !both {
		task = host
	}
	outer, badHost := strconv.ParseUint(host, 10, 16)
	inner, badTask := strconv.ParseUint(task, 10, 16)
	if badHost != nil || badTask != nil {
		return Invalid.Errorf("%.80q is not a TCP port; write 8080, or 8080:80 for the host's and the task's", text)
	}
	*p = PortEntry{uint16(outer), uint16(inner)}
	return nil
}

// RestartEntry is a Restart in a job file. Written as one word, it is true, false or a signal.
type RestartEntry struct {
	Restart `yaml:",inline"`
	Off     bool `yaml:"-"`
}

// UnmarshalText reads the one word.
func (r *RestartEntry) UnmarshalText(text []byte) error {
	switch word := strings.ToLower(strings.TrimSpace(string(text))); word {
	case "true", "yes", "on", "y", "1":
		r.Off = false
	case "false", "no", "off", "n", "0":
		r.Off = true
	default:
		r.Off, r.Signal = false, word
	}
	return nil
}

// Guests returns the file's own vm and those of its variants.
func (f JobFile) Guests() []*GuestEntry {
	all := []*GuestEntry{f.Guest, f.Variants[AMD64].Guest, f.Variants[ARM64].Guest}
	return slices.DeleteFunc(all, func(g *GuestEntry) bool { return g == nil })
}

// addPlatforms fills in where and as what the job runs.
func (f JobFile) addPlatforms(spec *JobSpec, arguments []string) error {
	if slices.ContainsFunc(f.Guests(), func(g *GuestEntry) bool { return g.CloudInitFile != "" }) {
		return Invalid.Errorf("vm.cloud_init_file: no file can be read here; give its text as cloud_init")
	}
	spec.Platforms, spec.Image, spec.Guest = slices.Concat(f.Platform, f.Platforms), f.Image, f.Guest.guest()
	spec.Interactive = f.Interactive
	for _, mount := range f.Mounts {
		spec.Mounts = append(spec.Mounts, mount.mount())
	}
	for _, port := range f.Ports {
		spec.Ports = append(spec.Ports, Port(port))
	}
	if r := f.Restartable; r != nil && !r.Off {
		spec.Restartable = &Restart{signalName(r.Signal), r.Grace}
	}
	if len(f.Variants) > 0 {
		spec.Variants = map[Arch]Variant{}
	}
	for arch, entry := range f.Variants {
		variant := Variant{Image: entry.Image, Guest: entry.Guest.guest()}
		if len(entry.Command) > 0 {
			if f.Script != "" {
				return Invalid.Errorf("variants: give either a command or a script, not both")
			}
			variant.Command = entry.Command.with(arguments)
			if len(f.Command) == 0 {
				spec.Command = nil // The arguments alone are no command.
			}
		}
		spec.Variants[arch] = variant
	}
	return nil
}

// WarningEntry is a Warning in a job file.
type WarningEntry Warning

// UnmarshalText reads SIGNAL[@BEFORE].
func (w *WarningEntry) UnmarshalText(text []byte) error {
	signal, before, timed := strings.Cut(strings.TrimSpace(string(text)), "@")
	*w = (WarningEntry{Signal: signal})
	if timed {
		return w.Before.UnmarshalText([]byte(before))
	}
	return nil
}
