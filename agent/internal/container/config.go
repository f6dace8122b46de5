package container

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/agent/internal/cgroup"
	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/protocol"
)

// What protocol.TaskFolder holds.
const (
	scriptPath     = protocol.TaskFolder + "/script"
	workPath       = protocol.TaskFolder + "/work"
	checkpointPath = protocol.TaskFolder + "/checkpoint"
)

// config describes the container, but for its mounts.
func (m *monitor) config() docker.Config {
	task, spec := m.link.Task, m.link.Task.Spec
	config := docker.Config{
		Image: m.Image.ID, Entrypoint: m.Image.Command(spec.Command), User: fmt.Sprintf("%d:%d", m.Owner.UID, m.Owner.GID),
		WorkingDir: cmp.Or(spec.Workdir, m.Image.Config.WorkingDir, workPath),
		Labels: map[string]string{
			stateLabel: m.Options.StateDir, hostLabel: string(task.Host), jobLabel: task.Job.String(),
			attemptLabel: strconv.FormatUint(uint64(task.Attempt), 10),
		},
		Env: platform.Environ(m.link.Env), ExposedPorts: map[string]struct{}{}, HostConfig: m.confinement(),
		OpenStdin: task.Stdin, StdinOnce: task.Stdin,
	}
	config.Healthcheck.Test = []string{"NONE"}
	if spec.Script != "" {
		config.Entrypoint = slices.Concat(shim.Interpreter(spec.Script), []string{scriptPath}, spec.Command)
	}
	// Where NVIDIA's runtime is Docker's default, it would give a container whatever this says, and CUDA images say all.
	if task.Devices.GPUHost {
		config.Env = append(config.Env, "NVIDIA_VISIBLE_DEVICES="+cmp.Or(strings.Join(task.Devices.UUIDs, ","), "void"))
	}
	for _, port := range spec.Ports {
		inner := fmt.Sprintf("%d/tcp", port.Task)
		config.ExposedPorts[inner] = struct{}{}
		config.HostConfig.PortBindings[inner] = append(config.HostConfig.PortBindings[inner],
			docker.Binding{HostIP: task.PortAddress.String(), HostPort: strconv.Itoa(int(port.Host))})
	}
	return config
}

func (m *monitor) confinement() docker.HostConfig {
	const period, minQuota = 100_000, 1000 // in microseconds
	spec := m.link.Task.Spec
	config := docker.HostConfig{
		// As process 1 the job's program would not get the signals for which it has no handler.
		Init:    true,
		CapDrop: []string{"ALL"}, SecurityOpt: []string{"no-new-privileges"},
		CPUPeriod: period, CPUQuota: max(int64(spec.Cores)*period/int64(protocol.Core), minQuota),
		Memory: int64(spec.Memory), MemorySwap: int64(spec.Memory),
		PortBindings: map[string][]docker.Binding{},
	}
	if shrunk := m.link.Task.Shrunk; shrunk > 0 {
		config.CPUShares, config.OOMScoreAdj = cgroup.Shares(shrunk), shim.ShrunkOOMScore
	}
	config.LogConfig.Type = "none" // The shim keeps the output, and bounds it.
	devices := m.link.Task.Devices
	for _, node := range devices.Allowed {
		config.Devices = append(config.Devices,
			docker.Device{PathOnHost: node, PathInContainer: node, CgroupPermissions: "rw"})
	}
	if m.NVIDIAHook && len(devices.UUIDs) > 0 {
		config.DeviceRequests = []docker.DeviceRequest{
			{Driver: "nvidia", DeviceIDs: devices.UUIDs, Capabilities: [][]string{{"gpu"}}},
		}
	}
	for _, group := range m.Owner.Groups {
		config.GroupAdd = append(config.GroupAdd, strconv.FormatUint(uint64(group), 10))
	}
	return config
}
