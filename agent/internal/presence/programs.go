package presence

import (
	"slices"
	"strings"

	"github.com/heporcloud/hepor/agent/internal/sysfs"
	"github.com/heporcloud/hepor/internal/lazy"
	"github.com/heporcloud/hepor/protocol"
)

var (
	// sshSession matches the title that sshd gives a session's process, with or without a terminal.
	sshSession      = lazy.Regexp(`^sshd(?:-session)?: ([^\s\[]+?)(?:@(?:notty|pts/|internal-sftp).*)?$`)
	gpuDevice       = lazy.Regexp(`^/dev/(nvidia\d+|kfd|dri/renderD\d+|accel/accel\d+)$`)
	packageManagers = []string{"apt", "apt-get", "aptitude", "dpkg", "dnf", "dnf5", "yum", "rpm", "zypper", "pacman"}
	// gpuDaemons hold a GPU open as root for as long as the host is up. The kernel cuts names at 15 bytes.
	gpuDaemons = []string{"Xorg", "X", "nvidia-persiste", "nv-hostengine", "nv-fabricmanage", "nvidia-powerd",
		"dcgm-exporter", "nvidia-smi"}
)

// programs returns the blockers that show in the process table.
func (s *Surveyor) programs(foreign []foreignProcess) []protocol.Blocker {
	hasGPU := slices.ContainsFunc([]string{"dev/nvidia[0-9]*", "dev/kfd", "dev/dri/renderD*", "dev/accel/*"},
		func(pattern string) bool { return len(sysfs.Find(s.root, pattern)) > 0 })
	var blockers []protocol.Blocker
	for _, p := range foreign {
		var cause string
		switch {
		case strings.HasPrefix(p.Name, "sshd"):
			if match := sshSession().FindStringSubmatch(s.proc.CommandLine(p.PID)); match != nil {
				blockers = append(blockers, protocol.Blocker{Cause: "an ssh session", Owner: match[1]})
			}
		case strings.HasPrefix(p.Name, "tmux") && p.Name != "tmux: client":
			p.Name = "tmux"
			cause = p.String()
		case strings.EqualFold(p.Name, "screen"), p.Name == "mosh-server", p.Name == "zellij":
			cause = p.String()
		case s.upgrades(p):
			cause = "a package upgrade by " + p.String()
		case hasGPU && s.usesGPU(p):
			cause = "GPU use by " + p.String()
		}
		if cause != "" {
			blockers = append(blockers, protocol.Blocker{Cause: cause, Owner: s.ownerOf(p.uid)})
		}
	}
	return blockers
}

func (s *Surveyor) upgrades(p foreignProcess) bool {
	// unattended-upgrade-shutdown has the same short name, and waits all day.
	return slices.Contains(packageManagers, p.Name) ||
		p.Name == "unattended-upgr" && !strings.Contains(s.proc.CommandLine(p.PID), "-shutdown")
}

// usesGPU leaves out service accounts, such as that of the login screen.
func (s *Surveyor) usesGPU(p foreignProcess) bool {
	return (p.ofPerson() || p.uid == 0 && !slices.Contains(gpuDaemons, p.Name)) &&
		slices.ContainsFunc(s.proc.OpenFiles(p.PID), gpuDevice().MatchString)
}
