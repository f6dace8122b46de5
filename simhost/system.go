package simhost

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/internal/child"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
)

// Files in a host's folder, beside the pid and the log.
const (
	configFile = "agent.yaml"
	// bootFile holds the boot ID for as long as that boot's tasks may be alive.
	bootFile = "boot"
	// offFile exists while the host is off or on its way there.
	offFile = "off"
)

const (
	agentRestart     = time.Second
	agentStopTimeout = 2 * time.Second
)

// system is a machine.System: an agent that is kept running, and the tasks that it starts.
type system struct {
	dir     string
	command []string
	config  agent.Config
	log     *slog.Logger
	service child.Service
	agent   *child.Child
}

func (s *Site) newSystem(h fleet.Host) (*system, error) {
	dir := filepath.Join(s.config.Dir, "hosts", string(h.Name))
	id := s.record.Hosts[h.Name].Machine
	digest := sha256.Sum256([]byte(id))
	const locallyAdministered = 0x02
	y := &system{
		dir: dir, log: s.config.Log.With("host", h.Name),
		command: slices.Concat(s.config.Agent, []string{"run", "--config", filepath.Join(dir, configFile)}),
		config: agent.Config{
			Name: h.Name, StateDir: filepath.Join(dir, "state"),
			GPUs:  slices.Repeat([]agent.Device{{Model: h.Facts.GPUModel, Watts: h.GPUWatts}}, int(h.Facts.Capacity.GPUs)),
			FPGAs: make([]agent.Device, h.Facts.Capacity.FPGAs),
			Emulated: &agent.Emulated{
				Machine: id, Arch: h.Facts.Arch, Model: h.Facts.Model, MHz: h.Facts.MHz,
				Cores: h.Facts.Capacity.CPU, Memory: h.Facts.Capacity.Memory,
				MAC: append(net.HardwareAddr{locallyAdministered}, digest[:5]...).String(), Subnet: s.record.Subnet,
				FaultsFile: filepath.Join(dir, "faults.json"), LoadFile: filepath.Join(dir, "load"),
			},
		},
	}
	return y, errors.Join(os.MkdirAll(dir, 0o700), remove(y.config.Emulated.FaultsFile), remove(y.path(child.PIDFile)))
}

func (y *system) path(name string) string { return filepath.Join(y.dir, name) }

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// logFailure logs a failure that a BMC's caller could do nothing about. The host then looks broken, as a real one
// would.
func (y *system) logFailure(doing string, err error) {
	if err != nil {
		y.log.Error("could not "+doing, "error", err)
	}
}

func (y *system) Boot(halted func()) {
	y.config.Emulated.Boot = y.bootID()
	text, err := yaml.Marshal(y.config)
	if err == nil {
		err = errors.Join(os.WriteFile(y.path(configFile), text, 0o600),
			os.WriteFile(y.path(bootFile), []byte(y.config.Emulated.Boot), 0o600))
	}
	if err != nil {
		y.logFailure("boot", err)
		return
	}
	y.service = child.Service{
		Command: y.command, Dir: y.dir, RestartAfter: agentRestart, Log: y.log,
		Exited: func(code int) bool {
			if code != core.ExitShutdown && code != core.ExitSuspend {
				return true
			}
			go halted()
			return false
		},
	}
	y.agent = child.Start(y.service)
}

// join enrols the host, or tells it anew where the controllers are. That needs the agent's folder, so an agent that
// runs is stopped meanwhile.
func (y *system) join(ctx context.Context, addresses []string, token protocol.JoinToken) error {
	if y.agent != nil {
		y.agent.Stop(agentStopTimeout)
		defer func() { y.agent = child.Start(y.service) }()
	}
	return agent.Join(ctx, y.config, addresses, token)
}

// bootID returns a new ID, unless a killed emulator left a boot whose tasks may still run. Each ID starts with part of
// the kernel's, so a reboot of the real machine ends such a boot.
func (y *system) bootID() protocol.BootID {
	kernel, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Without it every boot shares the empty prefix.
	prefix, _, _ := strings.Cut(string(kernel), "-")
	if left, err := os.ReadFile(y.path(bootFile)); err == nil && strings.HasPrefix(string(left), prefix+"-") {
		return protocol.BootID(left)
	}
	return protocol.BootID(prefix + "-" + rand.Text())
}

func (y *system) Halt(graceful bool) {
	y.logFailure("end the boot", remove(y.path(bootFile)))
	if y.agent != nil {
		var timeout time.Duration
		if graceful {
			timeout = agentStopTimeout
		}
		y.agent.Stop(timeout)
		y.agent = nil
	}
	y.logFailure("kill the tasks", agent.KillTasks(y.config.StateDir))
	y.logFailure("reset the load", remove(y.config.Emulated.LoadFile))
}

// Load is 0 until the agent's first heartbeat.
func (y *system) Load() float64 {
	text, _ := os.ReadFile(y.config.Emulated.LoadFile)
	load, _ := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	return load
}

func (y *system) SetFaults(faults core.Faults) {
	data, err := json.Marshal(faults)
	if err == nil {
		err = renameio.WriteFile(y.config.Emulated.FaultsFile, data, 0o600)
	}
	y.logFailure("pass faults to the agent", err)
}

func (y *system) Powered(on bool) {
	if on {
		y.logFailure("record the power state", remove(y.path(offFile)))
	} else {
		y.logFailure("record the power state", os.WriteFile(y.path(offFile), nil, 0o600))
	}
}

func (y *system) wasPowered() bool {
	_, err := os.Stat(y.path(offFile))
	return err != nil
}
