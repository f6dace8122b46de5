// Package agent runs on every host. It starts the tasks that the leader places there, reports on them and on the host,
// and confirms that the host is empty before it sleeps.
//
// Its decisions are made by agent/core. loop.go drives the core and shows the other parts: the supervisor of attempts,
// energy accounting, heartbeats and the host's conditions. platforms.go registers the ways to run a task.
//
// It stays small: it may import neither the controller nor simhost, Raft, the NATS server or a BMC library.
package agent

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent/internal/container"
	"github.com/heporcloud/hepor/agent/internal/images"
	"github.com/heporcloud/hepor/agent/internal/vm"
	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Config is an agent's own configuration. The zero value suits a real host. All else comes from the controllers.
type Config struct {
	// Name is what the host joins as. The default is its host name without the domain.
	Name protocol.HostName `yaml:"name,omitempty"`
	// StateDir holds the host's key, the agent's memory and the tasks' output. The default is /var/lib/hepor-agent.
	StateDir string `yaml:"state_dir,omitempty"`
	// ScratchDir is where tasks get their scripts and empty folders. Every account must be able to enter it. The
	// default is os.TempDir.
	ScratchDir string `yaml:"scratch_dir,omitempty"`
	// CgroupParent is a delegated cgroup, named as in /proc/self/cgroup, to use in place of the agent's own.
	CgroupParent string `yaml:"cgroup_parent,omitempty"`
	// NoCgroups runs tasks without limits.
	NoCgroups bool `yaml:"no_cgroups,omitempty"`
	// StopGrace is the time between SIGTERM and SIGKILL. The default is 10 s.
	StopGrace protocol.Duration `yaml:"stop_grace,omitempty"`
	// Platforms, if set, are the only ones that the host offers besides processes. An empty list offers none.
	Platforms []protocol.Platform `yaml:"platforms,omitempty"`
	// GuestDir holds what "hepor-agent build-guest" makes. The default is $HEPOR_GUEST_DIR, or else /var/lib/hepor-guest.
	GuestDir string `yaml:"guest_dir,omitempty"`
	// MoveTimeout is how long the live migration of a VM from this host may take. The default is 15 minutes.
	MoveTimeout protocol.Duration `yaml:"move_timeout,omitempty"`
	// DockerSocket is where the Docker engine listens. The default is /var/run/docker.sock.
	DockerSocket string `yaml:"docker_socket,omitempty"`
	// ContainerMounts are the folders within which containers may mount, each with :ro if it is only to be read.
	ContainerMounts []string `yaml:"container_mounts,omitempty"`
	// PrivateImages lists, for patterns of names, the accounts and @groups that may run images which are not public.
	PrivateImages map[string][]string `yaml:"private_images,omitempty"`
	// PortAddress is where the ports of containers, VMs and replicas are opened. 0.0.0.0 is every IPv4 address. The
	// default is the address by which the host reaches the controllers, or for forwarding on an emulated host loopback.
	PortAddress string `yaml:"port_address,omitempty"`
	// GuestLoopbackPorts are the TCP ports of the host's loopback that VMs reach, at 10.0.2.2. The default is none.
	GuestLoopbackPorts []uint16 `yaml:"guest_loopback_ports,omitempty"`
	// CheckpointLimit is the largest checkpoint that the host sends or receives. The default is 16 GiB.
	CheckpointLimit protocol.Bytes `yaml:"checkpoint_limit,omitempty"`
	// ShutdownCommand and SuspendCommand end a host that has no BMC to do it. The defaults call systemctl.
	ShutdownCommand []string `yaml:"shutdown_command,omitempty"`
	SuspendCommand  []string `yaml:"suspend_command,omitempty"`
	// LoginSocket is where "hepor login" is served. The default is wire.LoginSocket, or on an emulated host
	// login.sock in StateDir.
	LoginSocket string `yaml:"login_socket,omitempty"`
	// WakeAddress is the IP:port to which Wake-on-LAN packets are relayed. The default is port 9 at the subnet's
	// broadcast address. An emulated host has no default.
	WakeAddress string `yaml:"wake_address,omitempty"`
	// SystemRoot is the folder that holds the proc, sys, run, dev and etc in which the host's identity, users and meters
	// are found. The default is /.
	SystemRoot string `yaml:"system_root,omitempty"`

	// GPUs and FPGAs, if set, replace those that the agent finds. An empty list offers none.
	GPUs  []Device `yaml:"gpus,omitempty"`
	FPGAs []Device `yaml:"fpgas,omitempty"`

	// Emulated is nil on a real host.
	Emulated *Emulated `yaml:"emulated,omitempty"`

	// Reexec are the arguments that make the running program call Main. The agent needs them to start its shims.
	Reexec []string `yaml:"-"`
	// Log defaults to slog.Default.
	Log *slog.Logger `yaml:"-"`
}

// ReadConfig reads a YAML file, and refuses keys that it does not know.
func ReadConfig(path string) (Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return Config{}, fmt.Errorf("read the configuration: %w", err)
	}
	defer file.Close()
	var config Config
	if err := yamlfile.Read(file, &config); err != nil {
		return Config{}, fmt.Errorf("read the configuration %s: %w", path, err)
	}
	return config, nil
}

// complete returns c with its defaults filled in and its folders absolute.
func (c Config) complete() (Config, error) {
	c.StateDir = cmp.Or(c.StateDir, "/var/lib/hepor-agent")
	c.ScratchDir = cmp.Or(c.ScratchDir, os.TempDir())
	c.SystemRoot = cmp.Or(c.SystemRoot, "/")
	c.GuestDir = cmp.Or(c.GuestDir, os.Getenv("HEPOR_GUEST_DIR"), "/var/lib/hepor-guest")
	c.MoveTimeout = cmp.Or(c.MoveTimeout, protocol.Duration(15*time.Minute))
	for _, dir := range []*string{&c.StateDir, &c.ScratchDir, &c.GuestDir} {
		var err error
		*dir, err = filepath.Abs(*dir)
		if err != nil {
			return c, err
		}
	}
	c.StopGrace = cmp.Or(c.StopGrace, protocol.Duration(10*time.Second))
	c.CheckpointLimit = cmp.Or(c.CheckpointLimit, 16*protocol.GiB)
	if err := c.checkIsolation(); err != nil {
		return c, fmt.Errorf("read the configuration: %w", err)
	}
	for _, d := range slices.Concat(c.GPUs, c.FPGAs) {
		relative := func(path string) bool { return !filepath.IsAbs(path) }
		if d.Watts.Validate() != nil || slices.ContainsFunc(d.Nodes, relative) {
			return c, errors.New("read the configuration: gpus and fpgas: nodes must start with /, and watts be 0 or more")
		}
	}
	c.Log = cmp.Or(c.Log, slog.Default())
	if len(c.ShutdownCommand) == 0 {
		c.ShutdownCommand = []string{"systemctl", "poweroff"}
	}
	if len(c.SuspendCommand) == 0 {
		c.SuspendCommand = []string{"systemctl", "suspend"}
	}
	if _, err := netip.ParseAddrPort(c.WakeAddress); c.WakeAddress != "" && err != nil {
		return c, fmt.Errorf("read the configuration: wake_address: %q is not an IP address and port", c.WakeAddress)
	}
	if e := c.Emulated; e != nil {
		if e.Machine == "" || e.Cores <= 0 || e.Arch == "" {
			return c, errors.New("read the configuration: emulated: needs machine, arch and cores")
		}
		c.LoginSocket = cmp.Or(c.LoginSocket, filepath.Join(c.StateDir, "login.sock"))
	}
	c.LoginSocket = cmp.Or(c.LoginSocket, wire.LoginSocket)
	return c, nil
}

// checkIsolation checks the keys that open something to containers and VMs.
func (c Config) checkIsolation() error {
	if err := container.CheckAllowed(c.ContainerMounts); err != nil {
		return fmt.Errorf("container_mounts: %w", err)
	}
	if err := images.Rules(c.PrivateImages).Validate(); err != nil {
		return fmt.Errorf("private_images: %w", err)
	}
	if _, err := netip.ParseAddr(c.PortAddress); c.PortAddress != "" && err != nil {
		return fmt.Errorf("port_address: %q is not an IP address", c.PortAddress)
	}
	if len(c.GuestLoopbackPorts) > vm.MaxLoopbackPorts || slices.Contains(c.GuestLoopbackPorts, 0) {
		return fmt.Errorf("guest_loopback_ports: list at most %d, each from 1 to 65535", vm.MaxLoopbackPorts)
	}
	return nil
}
