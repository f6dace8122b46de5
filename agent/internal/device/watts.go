package device

import (
	"context"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/agent/internal/sysfs"
	"github.com/heporcloud/hepor/protocol"
)

// Draw is the watts of each GPU that could be read, by its index.
type Draw map[int]protocol.Watts

// Read asks the GPUs what they draw. It may take seconds.
func (v *Inventory) Read(ctx context.Context) Draw {
	draw := Draw{}
	for i, gpu := range v.GPUs {
		if microwatts, ok := sysfs.Number(gpu.Sensor); ok && microwatts >= 0 {
			draw[i] = protocol.Watts(microwatts) / 1e6
		}
	}
	if !slices.ContainsFunc(v.GPUs, func(d Device) bool { return d.UUID != "" }) {
		return draw
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	query := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu=uuid,power.draw", "--format=csv,noheader,nounits")
	query.WaitDelay = time.Second
	output, _ := query.Output() // One broken GPU fails the program, which still lists the others.
	for line := range strings.Lines(string(output)) {
		uuid, reading, _ := strings.Cut(line, ",")
		at := slices.IndexFunc(v.GPUs, func(d Device) bool { return d.UUID == uuid })
		if watts, err := strconv.ParseFloat(strings.TrimSpace(reading), 64); err == nil && at >= 0 &&
			protocol.Watts(watts).Validate() == nil {
			draw[at] = protocol.Watts(watts)
		}
	}
	return draw
}

// Watts returns what the devices of a grant draw: as read, or else as declared.
func (v *Inventory) Watts(grant protocol.Grant, draw Draw) (watts protocol.Watts) {
	for _, i := range grant.GPUs.List() {
		if reading, known := draw[i]; known {
			watts += reading
		} else if i < len(v.GPUs) {
			watts += v.GPUs[i].Watts
		}
	}
	for _, i := range grant.FPGAs.List() {
		if i < len(v.FPGAs) {
			watts += v.FPGAs[i].Watts
		}
	}
	return watts
}
