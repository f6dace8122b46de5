package agent

import (
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/device"
	"github.com/heporcloud/hepor/protocol"
)

// Device declares a GPU or an FPGA.
type Device struct {
	// Model is the name in which a job's gpu_type is looked for.
	Model string `yaml:"model,omitempty"`
	// Nodes are its files in /dev, which tasks that have not been given it cannot open.
	Nodes []string `yaml:"nodes,omitempty"`
	// Watts is taken to be its draw while a task has it.
	Watts protocol.Watts `yaml:"watts,omitempty"`
}

// deviceMeter holds the latest draw of the host's GPUs and FPGAs.
type deviceMeter struct {
	// inventory never changes, since the leader names devices by their index in it.
	inventory *device.Inventory
	draw      device.Draw
	// reading is set while a new draw is being read.
	reading bool
}

// inventory returns the devices that are declared, or for a kind that is not, those that are found.
func (c Config) inventory() (all device.Inventory) {
	if c.Emulated == nil {
		all = device.Find(c.SystemRoot)
	}
	declare := func(list *[]device.Device, declared []Device) {
		if declared != nil {
			*list = nil
		}
		for _, d := range declared {
			*list = append(*list, device.Device{Model: d.Model, Nodes: d.Nodes, Watts: d.Watts})
		}
	}
	declare(&all.GPUs, c.GPUs)
	declare(&all.FPGAs, c.FPGAs)
	return all
}

// energy returns what the attempts' devices have drawn over a span, and a function that gives one grant's part of it.
func (d *deviceMeter) energy(attempts []core.Attempt, span time.Duration,
) (total protocol.Joules, of func(protocol.Grant) protocol.Millijoules) {
	if len(d.inventory.GPUs)+len(d.inventory.FPGAs) == 0 {
		return 0, nil
	}
	of = func(grant protocol.Grant) protocol.Millijoules {
		return d.inventory.Watts(grant, d.draw).Over(span).Milli()
	}
	for _, attempt := range attempts {
		if attempt.Sharing() {
			total += of(attempt.Devices).Joules()
		}
	}
	return total, of
}
