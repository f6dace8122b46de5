package protocol

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/heporcloud/hepor/internal/lazy"
)

// DefaultVMMemory is JobSpec.Memory where a job that may run in a VM does not set it.
const DefaultVMMemory = 512 * MiB

// MinVMMemory is the least with which a guest boots.
const MinVMMemory = 64 * MiB

const (
	// minContainerMemory is the smallest limit that Docker takes.
	minContainerMemory = 6 * MiB
	maxMounts          = 64
	maxPorts           = 64
	maxPath            = 4095
	maxImage           = 512
	// maxAppend is what the kernel takes on amd64 and arm64.
	maxAppend = 2047
	maxGrace  = Duration(time.Hour)
)

var signals = []string{"TERM", "INT", "HUP", "QUIT", "USR1", "USR2"}

func signalName(typed string) string { return strings.TrimPrefix(strings.ToUpper(typed), "SIG") }

const imagePart = `[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*`

// imageName matches [registry[:port]/]name[:tag][@digest].
var imageName = lazy.Regexp(`^([a-zA-Z0-9][a-zA-Z0-9.-]*(:\d+)?/)?` + imagePart + `(/` + imagePart + `)*` +
	`(:\w[\w.-]*)?(@[a-z0-9]+:[0-9a-f]+)?$`)

// defaultPlatform is the most isolated one for which the job names something.
func (s *JobSpec) defaultPlatform() Platform {
	switch image, guest := s.hasImageOrGuest(); {
	case guest:
		return VM
	case image:
		return Container
	}
	return Process
}

// hasImageOrGuest reports whether the job has an image, and a guest, on any architecture.
func (s *JobSpec) hasImageOrGuest() (image, guest bool) {
	image, guest = s.Image != "", s.Guest != nil
	for _, variant := range s.Variants {
		image, guest = image || variant.Image != "", guest || variant.Guest != nil
	}
	return image, guest
}

// defaultArch returns the architectures that have a variant, and the submitter's if the job needs none there.
func (s *JobSpec) defaultArch(submitter Arch) []Arch {
	if len(s.Variants) == 0 {
		return []Arch{submitter}
	}
	all := slices.Collect(maps.Keys(s.Variants))
	if !slices.Contains(all, submitter) && s.missingFor(submitter) == "" {
		all = append(all, submitter)
	}
	slices.Sort(all)
	return all
}

// missingFor names what one of the job's platforms needs and lacks on an architecture, or returns "".
func (s *JobSpec) missingFor(arch Arch) string {
	v := s.variant(arch)
	for _, platform := range s.Platforms {
		switch {
		case s.Script == "" && (len(v.Command) == 0 && platform == Process || len(v.Command) > 0 && v.Command[0] == ""):
			return "a command or a script"
		case platform.runsImage() && v.Image == "":
			return "an image"
		case platform.bootsGuest() && v.Guest == nil:
			return "a vm with a disk or a kernel"
		}
	}
	return ""
}

// accepts reports whether any of the job's platforms has a property.
func (s *JobSpec) accepts(property func(Platform) bool) bool {
	return slices.ContainsFunc(s.Platforms, property)
}

func (s *JobSpec) validatePlatforms() error {
	for i, platform := range s.Platforms {
		if !slices.Contains(platforms[:], platform) || slices.Contains(s.Platforms[:i], platform) {
			return Invalid.Errorf("platforms: choose from %v, each at most once", platforms)
		}
	}
	for i, arch := range s.Arch {
		switch need := s.missingFor(arch); {
		case slices.Contains(s.Arch[:i], arch):
			return Invalid.Errorf("arch: %s is listed twice", arch)
		case need != "" && len(s.Variants) > 0:
			return Invalid.Errorf("the job has nothing to run on %s: give it %s", arch, need)
		case need != "":
			return Invalid.Errorf("the job has nothing to run: give it %s", need)
		}
	}
	return cmp.Or(Variant{Image: s.Image, Guest: s.Guest}.validate(""), s.Variants[AMD64].validate("variants.amd64."),
		s.Variants[ARM64].validate("variants.arm64."), s.validateUse(), s.validateMounts(), s.validatePorts(),
		s.validateGuestPorts(), s.Restartable.validate())
}

// validateUse refuses what would be ignored, since whoever names an image or a guest expects its isolation.
func (s *JobSpec) validateUse() error {
	for arch := range s.Variants {
		if arch != AMD64 && arch != ARM64 {
			return Invalid.Errorf("variants: the keys are amd64 and arm64")
		}
	}
	image, guest := s.hasImageOrGuest()
	inVM, inContainer := s.accepts(Platform.MigratesLive), s.accepts(Platform.isHostContainer)
	switch {
	case image && !s.accepts(Platform.runsImage):
		return Invalid.Errorf("image: it would not be used; list container or vm-container under platforms")
	case guest && !s.accepts(Platform.bootsGuest):
		return Invalid.Errorf("vm: it would not be used; list vm under platforms")
	case len(s.Mounts) > 0 && inVM:
		return Invalid.Errorf("mounts: a VM cannot have them, as they would tie it to its host")
	case len(s.Mounts) > 0 && !inContainer:
		return Invalid.Errorf("mounts: only a container has them; give the job an image")
	case len(s.Ports) > 0 && !inVM && !inContainer:
		return Invalid.Errorf("ports: only a container or VM has them; a process opens its own")
	case inVM && s.Memory < MinVMMemory:
		return Invalid.Errorf("memory: a VM needs at least %v", MinVMMemory)
	case inContainer && s.Memory != 0 && s.Memory < minContainerMemory:
		return Invalid.Errorf("memory: a container needs at least %v", minContainerMemory)
	}
	return nil
}

func (v Variant) validate(prefix string) error {
	if v.Image != "" && (len(v.Image) > maxImage || !imageName().MatchString(v.Image)) {
		return Invalid.Errorf("%simage: %.80q is not a name such as debian:12 or registry.example.org/team/tool:1.0",
			prefix, v.Image)
	}
	g := v.Guest
	switch {
	case g == nil:
		return nil
	case g.Disk == "" && g.Kernel == "":
		return Invalid.Errorf("%svm: give a disk or a kernel", prefix)
	case g.Kernel == "" && (g.Initramfs != "" || g.Append != ""):
		return Invalid.Errorf("%svm: initramfs and append need a kernel", prefix)
	case len(g.Append) > maxAppend || strings.ContainsFunc(g.Append, unicode.IsControl):
		return Invalid.Errorf("%svm.append: use one line of at most %d bytes", prefix, maxAppend)
	}
	for _, file := range [...]string{g.Disk, g.Kernel, g.Initramfs} {
		if file != "" && !plainPath(file) {
			return Invalid.Errorf("%svm: %.80q "+notPlain, prefix, file)
		}
	}
	return nil
}

const notPlain = "must be a path that starts with / and has no .., // or control characters"

func plainPath(name string) bool {
	return path.IsAbs(name) && path.Clean(name) == name && len(name) <= maxPath &&
		!strings.ContainsFunc(name, unicode.IsControl)
}

func (s *JobSpec) validateMounts() error {
	if len(s.Mounts) > maxMounts {
		return Invalid.Errorf("mounts: %d are over the limit of %d", len(s.Mounts), maxMounts)
	}
	for i, mount := range s.Mounts {
		switch {
		case !plainPath(mount.Source):
			return Invalid.Errorf("mounts: %.80q "+notPlain, mount.Source)
		case !plainPath(mount.Target):
			return Invalid.Errorf("mounts: %.80q "+notPlain, mount.Target)
		case mount.Target == "/" || strings.HasPrefix(mount.Target+"/", TaskFolder+"/"):
			return Invalid.Errorf("mounts: the target cannot be / or within %s", TaskFolder)
		case slices.ContainsFunc(s.Mounts[:i], func(other Mount) bool { return other.Target == mount.Target }):
			return Invalid.Errorf("mounts: %.80q is the target of two", mount.Target)
		}
	}
	return nil
}

func (s *JobSpec) validatePorts() error {
	if len(s.Ports) > maxPorts {
		return Invalid.Errorf("ports: %d are over the limit of %d", len(s.Ports), maxPorts)
	}
	for i, port := range s.Ports {
		switch {
		case port.Host == 0 || port.Task == 0:
			return Invalid.Errorf("ports: give the host's and the task's, each from 1 to 65535")
		case slices.ContainsFunc(s.Ports[:i], func(other Port) bool { return other.Host == port.Host }):
			return Invalid.Errorf("ports: the host's port %d is listed twice", port.Host)
		}
	}
	return nil
}

// validateGuestPorts refuses the ports that QEMU cannot open, since it never runs as root.
func (s *JobSpec) validateGuestPorts() error {
	const lowest = 1024
	at := slices.IndexFunc(s.Ports, func(port Port) bool { return port.Host < lowest })
	if at >= 0 && slices.ContainsFunc(s.Platforms, Platform.MigratesLive) {
		return Invalid.Errorf("ports: a VM gets no port of its host below %d; write one such as %d:%d",
			lowest, 8000+s.Ports[at].Host, s.Ports[at].Task)
	}
	return nil
}

func (r *Restart) validate() error {
	switch {
	case r == nil:
		return nil
	case !slices.Contains(signals, r.Signal):
		return Invalid.Errorf("restartable.signal: %.20q is none of %v", r.Signal, signals)
	case r.Grace <= 0 || r.Grace > maxGrace:
		return Invalid.Errorf("restartable.grace: must be more than 0 and at most %v", maxGrace)
	}
	return nil
}
