package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/host"
	"github.com/heporcloud/hepor/agent/internal/process"
	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/protocol"
)

// Emulated describes a host that shares its kernel with others. It runs real tasks, sees only them as its load, and
// touches none of the machine's meters, frequencies or power.
type Emulated struct {
	// Machine stands for the hardware's ID. It, Arch and Cores must be set.
	Machine protocol.MachineID `yaml:"machine"`
	// Boot must be new after each power-on, and the same when only the agent restarts.
	Boot   protocol.BootID `yaml:"boot"`
	Arch   protocol.Arch   `yaml:"arch"`
	Model  string          `yaml:"model"`
	MHz    protocol.MHz    `yaml:"mhz"`
	Cores  protocol.CPU    `yaml:"cores"`
	Memory protocol.Bytes  `yaml:"memory"`
	MAC    string          `yaml:"mac,omitempty"`
	Subnet netip.Prefix    `yaml:"subnet"`
	// FaultsFile, if it exists, holds as JSON the faults that the emulator injects.
	FaultsFile string `yaml:"faults_file,omitempty"`
	// LoadFile is replaced at each heartbeat by the host's load, a decimal number from 0 to 1.
	LoadFile string `yaml:"load_file,omitempty"`
}

// The errors that end Run when an emulated host has been told to end itself.
var (
	errShutdown = errors.New("the emulated host shuts down")
	errSuspend  = errors.New("the emulated host suspends")
)

func (e *Emulated) host(disk string) *host.Emulated {
	return &host.Emulated{
		ID: e.Machine, BootID: e.Boot, Disk: disk, LoadFile: e.LoadFile, Faults: e.faults,
		Given: protocol.HostFacts{
			Arch: e.Arch, Model: e.Model, MHz: e.MHz, Capacity: protocol.Resources{CPU: e.Cores, Memory: e.Memory},
			MAC: e.MAC, Subnet: e.Subnet, Emulated: true,
		},
	}
}

func (e *Emulated) faults() (conditions protocol.Conditions, startFailure string) {
	var faults core.Faults
	if text, err := os.ReadFile(e.FaultsFile); err == nil {
		if err := json.Unmarshal(text, &faults); err != nil {
			faults.Unready = []string{fmt.Sprintf("%s cannot be read: %v", e.FaultsFile, err)}
		}
	}
	return faults.Conditions, faults.StartFailure
}

// KillTasks does to the tasks of a state folder what a power cut would, and removes its cgroups. The folder's agent
// must have ended. The next one reports the tasks as lost.
func KillTasks(stateDir string) error {
	if !Joined(stateDir) {
		return nil
	}
	state, err := statedir.Open(stateDir)
	if err != nil {
		return err
	}
	defer state.Close()
	return process.KillAll(state)
}
