package agent

import (
	"context"
	"time"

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

// devices is what the loop knows of the host's GPUs and FPGAs.
type devices struct {
	// Inventory never changes, since the leader names devices by their place in it.
	device.Inventory
	draw    device.Draw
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

// readDevices asks the GPUs for their watts, in the background and only while a task has one.
func (a *agent) readDevices(ctx context.Context) {
	inUse := false
	for _, r := range a.runners {
		inUse = inUse || r.Devices.GPUs != 0
	}
	if !inUse || a.devices.reading {
		return
	}
	a.devices.reading = true
	go func() {
		draw := a.devices.Read(ctx)
		a.post(ctx, func() {
			a.account()
			a.devices.draw, a.devices.reading = draw, false
		})
	}()
}

// deviceEnergy returns what the attempts' devices have drawn over a span, and a way to ask for each one's part.
func (a *agent) deviceEnergy(span time.Duration) (total protocol.Joules, of func(protocol.Grant) protocol.Millijoules) {
	if len(a.devices.GPUs)+len(a.devices.FPGAs) == 0 {
		return 0, nil
	}
	of = func(grant protocol.Grant) protocol.Millijoules {
		return a.devices.Watts(grant, a.devices.draw).Over(span).Milli()
	}
	for _, attempt := range a.core.Memory().Attempts {
		if attempt.Sharing() {
			total += of(attempt.Devices).Joules()
		}
	}
	return total, of
}
