// Package device finds a host's GPUs and FPGAs, reads their watts, and says what a task that is given some may touch.
// It loads no vendor's library: it reads the kernel's files, and for NVIDIA's watts runs nvidia-smi.
package device

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/agent/internal/sysfs"
	"github.com/heporcloud/hepor/protocol"
)

// Device is one GPU or FPGA.
type Device struct {
	Model string
	// Nodes are its files in /dev.
	Nodes []string
	// Watts is taken to be its draw while a task has it and it cannot be read.
	Watts protocol.Watts
	// UUID is set on an NVIDIA GPU, and Sensor, a file of microwatts, on one of AMD.
	UUID, Sensor string
}

// Inventory is a host's devices, in the order of their indexes.
type Inventory struct {
	GPUs, FPGAs []Device
	// Common are the files in /dev that any user of a GPU needs.
	Common []string
}

// Find looks at a system whose proc, sys and dev lie in root. Devices are in the order of their PCI addresses.
func Find(root string) Inventory {
	var found Inventory
	for _, path := range sysfs.Find(root, "proc/driver/nvidia/gpus/*/information") {
		fields := map[string]string{}
		for line := range strings.Lines(sysfs.Read(path)) {
			name, value, _ := strings.Cut(line, ":")
			fields[name] = strings.TrimSpace(value)
		}
		if fields["Device Minor"] != "" && fields["GPU Excluded"] != "Yes" {
			found.GPUs = append(found.GPUs, Device{
				Model: fields["Model"], UUID: fields["GPU UUID"],
				Nodes: []string{filepath.Join(root, "dev/nvidia"+fields["Device Minor"])},
			})
		}
	}
	// Without /dev/kfd an AMD GPU only draws screens.
	if len(found.GPUs) == 0 && len(sysfs.Find(root, "dev/kfd")) > 0 {
		found.GPUs = boundTo(root, "amdgpu")
	}
	found.FPGAs = boundTo(root, "xocl")
	for _, port := range sysfs.Find(root, "dev/dfl-port.*") {
		found.FPGAs = append(found.FPGAs, Device{Nodes: []string{port}})
	}
	for _, name := range []string{"nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "kfd"} {
		found.Common = append(found.Common, filepath.Join(root, "dev", name))
	}
	return found
}

// boundTo returns the PCI devices of a driver that offers render nodes.
func boundTo(root, driver string) (devices []Device) {
	for _, render := range sysfs.Find(root, "sys/bus/pci/drivers/"+driver+"/*/drm/renderD*") {
		dir := filepath.Dir(filepath.Dir(render))
		device := Device{
			Model: sysfs.Text(dir, "product_name"),
			Nodes: []string{filepath.Join(root, "dev/dri", filepath.Base(render))},
		}
		for _, name := range []string{"power1_input", "power1_average"} {
			for _, sensor := range sysfs.Find(dir, "hwmon/hwmon*/"+name) {
				device.Sensor = sensor
			}
		}
		devices = append(devices, device)
	}
	return devices
}

// Describe adds the devices to a host's facts.
func (v *Inventory) Describe(facts *protocol.HostFacts) {
	facts.Capacity.GPUs = protocol.Devices(min(len(v.GPUs), protocol.MaxDevices))
	facts.Capacity.FPGAs = protocol.Devices(min(len(v.FPGAs), protocol.MaxDevices))
	facts.GPUModel = ""
	if len(v.GPUs) > 0 && !slices.ContainsFunc(v.GPUs, func(d Device) bool { return d.Model != v.GPUs[0].Model }) {
		facts.GPUModel = v.GPUs[0].Model
	}
}

// HasNodes reports whether there is anything to keep tasks from.
func (v *Inventory) HasNodes() bool {
	return slices.ContainsFunc(slices.Concat(v.GPUs, v.FPGAs), func(d Device) bool { return len(d.Nodes) > 0 })
}

// Access is what one task may touch.
type Access struct {
	// Allowed and Denied are files in /dev, and UUIDs those of its NVIDIA GPUs.
	Allowed []string `json:"allowed,omitempty"`
	Denied  []string `json:"denied,omitempty"`
	UUIDs   []string `json:"uuids,omitempty"`
	// Grant names its devices. GPUHost is set if the host has GPUs at all, and Hides if each of them has files to deny.
	Grant   protocol.Grant `json:"grant,omitzero"`
	GPUHost bool           `json:"gpu_host,omitempty"`
	Hides   bool           `json:"hides,omitempty"`
}

// Access returns what a task with a grant may touch, or false if the host no longer has one of its devices.
func (v *Inventory) Access(grant protocol.Grant) (Access, bool) {
	access := Access{Grant: grant, GPUHost: len(v.GPUs) > 0}
	access.Hides = access.GPUHost && !slices.ContainsFunc(v.GPUs, func(d Device) bool { return len(d.Nodes) == 0 })
	sort := func(devices []Device, granted protocol.DeviceSet) bool {
		for i, device := range devices {
			if granted>>i&1 == 0 {
				access.Denied = append(access.Denied, device.Nodes...)
				continue
			}
			access.Allowed = append(access.Allowed, device.Nodes...)
			if device.UUID != "" {
				access.UUIDs = append(access.UUIDs, device.UUID)
			}
		}
		return granted>>len(devices) == 0
	}
	complete := sort(v.GPUs, grant.GPUs) && sort(v.FPGAs, grant.FPGAs)
	for _, node := range v.Common {
		if _, err := os.Stat(node); err == nil && grant.GPUs != 0 {
			access.Allowed = append(access.Allowed, node)
		}
	}
	return access, complete
}

// Env returns a job's variables plus those that name the task's devices. If the task is confined to its own devices,
// CUDA and ROCm number them from 0.
func (a *Access) Env(own map[string]string, confined bool) map[string]string {
	env := map[string]string{}
	maps.Copy(env, own)
	if a.GPUHost {
		visible := a.Grant.GPUs
		if confined && a.Hides {
			visible = 1<<len(visible.List()) - 1
		}
		env["CUDA_DEVICE_ORDER"], env["HEPOR_GPUS"] = "PCI_BUS_ID", list(a.Grant.GPUs)
		// AMD's HIP reads this too, and applies it to what ROCR_VISIBLE_DEVICES has left: both would hide a task's own.
		env["CUDA_VISIBLE_DEVICES"] = list(visible)
		delete(env, "ROCR_VISIBLE_DEVICES")
	}
	if a.Grant.FPGAs != 0 {
		env["HEPOR_FPGAS"] = list(a.Grant.FPGAs)
	}
	return env
}

func list(set protocol.DeviceSet) string {
	var indexes []string
	for _, index := range set.List() {
		indexes = append(indexes, strconv.Itoa(index))
	}
	return strings.Join(indexes, ",")
}
