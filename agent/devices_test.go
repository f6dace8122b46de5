package agent_test

import (
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/guest"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// standInGPUs declares devices that every Linux has, in place of GPUs.
func standInGPUs(m *machine) {
	m.config.GPUs = []agent.Device{
		{Model: "Stand-in 1", Nodes: []string{"/dev/zero"}, Watts: 10_000},
		{Model: "Stand-in 1", Nodes: []string{"/dev/full"}, Watts: 10_000},
	}
}

func (l *leader) placeWith(gpus protocol.DeviceSet, spec protocol.JobSpec) protocol.AttemptID {
	l.with(func() { l.grant = protocol.Grant{GPUs: gpus} })
	return l.place(spec)
}

func TestATaskReachesOnlyItsOwnGPUs(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	m := running(t, standInGPUs)
	facts := get(m.leader, func() protocol.HostFacts { return m.report.Facts })
	if strings.HasPrefix(facts.Limits, "none") {
		testenv.Missing(t, "cgroups (%s)", facts.Limits)
	}
	if facts.Capacity.GPUs != 2 || facts.GPUModel != "Stand-in 1" {
		t.Errorf("the facts are %+v", facts)
	}
	spec := shell(`echo "[$CUDA_VISIBLE_DEVICES] [$HEPOR_GPUS]"
		for d in zero full urandom; do head -c1 /dev/$d >/dev/null 2>&1 && echo $d; done`)
	spec.Env = map[string]string{"CUDA_VISIBLE_DEVICES": "0,1"}
	for gpus, want := range map[protocol.DeviceSet]string{
		0b00: "[] []\nurandom\n", 0b10: "[0] [1]\nfull\nurandom\n", 0b11: "[0,1] [0,1]\nzero\nfull\nurandom\n",
	} {
		if got := m.finished(m.placeWith(gpus, spec)); got.stdout != want {
			t.Errorf("with the GPUs %02b: got %+v, want %q", gpus, got, want)
		}
	}
	wantEnd(t, m.finished(m.placeWith(0b100, spec)), protocol.HostFault, 126, "no longer has a device")
}

func TestWithoutCgroupsATaskIsToldTheHostsIndexesAndPaysForItsGPU(t *testing.T) {
	t.Parallel()
	m := running(t, standInGPUs, noCgroups)
	spec := shell(`echo $CUDA_VISIBLE_DEVICES$ROCR_VISIBLE_DEVICES; sleep 600`) // With both, HIP would find no GPU.
	without, with := m.placeWith(0, spec), m.placeWith(0b10, spec)
	if got := m.firstLine(with); got != "1" {
		t.Errorf("CUDA_VISIBLE_DEVICES is %q", got)
	}
	// The rest of the host draws under 200 W.
	m.until("the GPU's holder has paid for it alone", func() bool {
		energy := map[protocol.AttemptID]protocol.Millijoules{}
		for _, stats := range m.stats {
			for _, attempt := range stats.Attempts {
				energy[attempt.ID] = attempt.Energy.Total
			}
		}
		return energy[without] > 0 && energy[with] > 20*energy[without]
	})
}

func TestAContainerIsPassedItsDevices(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	spec := protocol.JobSpec{Image: guest.Image(t), Script: `echo $CUDA_VISIBLE_DEVICES; ls /dev | grep -E 'kmsg|port'`}
	m := running(t, func(m *machine) {
		m.config.GPUs = []agent.Device{{Nodes: []string{"/dev/port"}}, {Nodes: []string{"/dev/kmsg"}}}
	})
	if got := m.finished(m.placeWith(0b10, spec)); got.stdout != "0\nkmsg\n" {
		t.Errorf("got %+v", got)
	}
}

func TestATaskIsWarnedOfItsTimeLimitWhichCanChange(t *testing.T) {
	t.Parallel()
	m := running(t)
	spec := shell(`trap 'echo warned' USR1; echo ready; while :; do sleep 0.05; done`)
	spec.TimeLimit = protocol.Duration(100 * time.Hour)
	spec.Warning = protocol.Warning{Signal: "USR1", Before: protocol.Duration(time.Hour), FirstOnly: true}
	id := m.place(spec)
	m.firstLine(id)
	retime := func(limit time.Duration) {
		m.change(func(d *wire.Desired) { d.Attempts[0].TimeLimit = protocol.Duration(limit) })
	}
	retime(time.Hour)
	m.until("the task is warned", func() bool {
		return string(m.output[spoolKey{id, protocol.Stdout}]) == "ready\nwarned\n"
	})
	retime(time.Millisecond)
	if got := m.finished(id); got.Outcome != protocol.TimedOut || !strings.Contains(got.Message, "1ms") {
		t.Errorf("got %+v", got)
	}
}
