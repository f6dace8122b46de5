package protocol

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Platform is how a task is isolated.
type Platform string

// The platforms.
const (
	// Process runs a task as an ordinary process in a cgroup.
	Process   Platform = "process"
	Container Platform = "container"
	VM        Platform = "vm"
	// VMContainer runs the job's container image inside a small VM.
	VMContainer Platform = "vm-container"
)

// platforms lists them all. A new one goes at the end, and into those of the methods below that apply to it.
var platforms = [...]Platform{Process, Container, VM, VMContainer}

// PlatformNames returns the platforms as a list for people.
func PlatformNames() string {
	names := make([]string, len(platforms))
	for i, platform := range platforms {
		names[i] = string(platform)
	}
	return strings.Join(names, ", ")
}

// UnmarshalText reads a platform in any letter case.
func (p *Platform) UnmarshalText(text []byte) error {
	name := Platform(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(string(text))), "_", "-"))
	if name != "" && !slices.Contains(platforms[:], name) {
		return Invalid.Errorf("%q is not a platform; choose from %v", text, platforms)
	}
	*p = name
	return nil
}

// MigratesLive reports whether a task on p can move without being restarted.
func (p Platform) MigratesLive() bool { return p == VM || p == VMContainer }

// runsImage reports whether p needs the job's Image.
func (p Platform) runsImage() bool { return p == Container || p == VMContainer }

// bootsGuest reports whether p needs the job's Guest.
func (p Platform) bootsGuest() bool { return p == VM }

// isHostContainer reports whether p runs a container on the host's own kernel, which can have mounts and ports.
func (p Platform) isHostContainer() bool { return p == Container }

// GuestMemory returns the memory of the guest that runs a task of this size on p. A container's guest needs some for
// its own kernel, init and runc.
func (p Platform) GuestMemory(asked Bytes) Bytes {
	if p == VMContainer {
		return asked + 160*MiB
	}
	return asked
}

// HostMemory returns what a task of this size may take of its host on p: for a VM, its guest and QEMU's own use.
func (p Platform) HostMemory(asked Bytes) Bytes {
	if !p.MigratesLive() {
		return asked
	}
	guest := p.GuestMemory(asked)
	return guest + guest/128 + 256*MiB
}

// Footprint returns what is reserved for each task: what it asks for, with the memory of its heaviest platform.
func (s *JobSpec) Footprint() Resources {
	each := s.Each()
	for _, platform := range s.Platforms {
		each.Memory = max(each.Memory, platform.HostMemory(s.Memory))
	}
	return each
}

// PlatformSet is the platforms that a host can run besides Process, which all can. In JSON it is a list.
type PlatformSet uint8

// With returns s with p in it.
func (s PlatformSet) With(p Platform) PlatformSet {
	if at := slices.Index(platforms[:], p); at > 0 {
		s |= 1 << at
	}
	return s
}

// Has reports whether p is in s.
func (s PlatformSet) Has(p Platform) bool {
	return p == Process || s != 0 && PlatformSet(0).With(p)&s != 0
}

// List returns the platforms in s, starting with Process.
func (s PlatformSet) List() []Platform {
	return slices.DeleteFunc(slices.Clone(platforms[:]), func(p Platform) bool { return !s.Has(p) })
}

// MarshalJSON writes the list.
func (s PlatformSet) MarshalJSON() ([]byte, error) { return json.Marshal(s.List()) }

// UnmarshalJSON reads a list. It passes over names that only a later release knows.
func (s *PlatformSet) UnmarshalJSON(data []byte) error {
	var names []string
	err := json.Unmarshal(data, &names)
	*s = 0
	for _, name := range names {
		*s = s.With(Platform(name))
	}
	return err
}

// Guest is what a VM boots. Paths are on the host, and the job's account must be able to read them.
type Guest struct {
	// Disk is a qcow2 or raw image. It is never written: each attempt has its own overlay.
	Disk string `json:"disk,omitempty" yaml:"disk"`
	// Kernel, Initramfs and Append boot a guest directly.
	Kernel    string `json:"kernel,omitempty" yaml:"kernel"`
	Initramfs string `json:"initramfs,omitempty" yaml:"initramfs"`
	Append    string `json:"append,omitempty" yaml:"append"`
	// CloudInit is the text of cloud-init's user data.
	CloudInit string `json:"cloud_init,omitempty" yaml:"cloud_init"`
}

// Variant replaces, on one architecture, those parts of a job that it sets.
type Variant struct {
	Command []string `json:"command,omitempty"`
	Image   string   `json:"image,omitempty"`
	Guest   *Guest   `json:"vm,omitempty"`
}

// Mount shows a folder of the host in a container. The agent's allow-list must hold it.
type Mount struct {
	Source   string `json:"source" yaml:"source"`
	Target   string `json:"target" yaml:"target"`
	ReadOnly bool   `json:"read_only,omitempty" yaml:"read_only"`
}

// String gives the short spelling.
func (m Mount) String() string {
	if m.ReadOnly {
		return m.Source + ":" + m.Target + ":ro"
	}
	return m.Source + ":" + m.Target
}

// TaskFolder is where a container finds its script, its empty folder and its checkpoint. No Mount may cover it.
const TaskFolder = "/hepor"

// Port forwards a TCP port of the host into a container or VM.
type Port struct {
	Host uint16 `json:"host" yaml:"host"`
	Task uint16 `json:"task" yaml:"task"`
}

// String gives the short spelling.
func (p Port) String() string { return fmt.Sprintf("%d:%d", p.Host, p.Task) }

// Restart says that a process or container can be moved by restarting it. It gets Signal, has Grace to write into the
// folder named by HEPOR_CHECKPOINT and exit, and starts again elsewhere with that folder.
type Restart struct {
	// Signal is TERM, the default, INT, HUP, QUIT, USR1 or USR2.
	Signal string `json:"signal,omitempty" yaml:"signal"`
	// Grace defaults to DefaultGrace.
	Grace Duration `json:"grace_s,omitempty" yaml:"grace"`
}

// DefaultGrace is Restart.Grace where a job does not set it.
const DefaultGrace = Duration(30 * time.Second)

// For returns s as it runs on an architecture.
func (s JobSpec) For(arch Arch) JobSpec {
	variant := s.variant(arch)
	s.Command, s.Image, s.Guest, s.Variants = variant.Command, variant.Image, variant.Guest, nil
	return s
}

// variant returns an architecture's Variant, with the job's own parts for those that it does not set.
func (s *JobSpec) variant(arch Arch) Variant {
	variant := s.Variants[arch]
	if len(variant.Command) == 0 {
		variant.Command = s.Command
	}
	return Variant{variant.Command, cmp.Or(variant.Image, s.Image), cmp.Or(variant.Guest, s.Guest)}
}
