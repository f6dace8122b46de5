package agent_test

import (
	"strings"
	"testing"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func TestAShrunkTaskKeepsItsLimitsAndGivesWay(t *testing.T) {
	t.Parallel()
	m := confined(t)
	// It prints its score for the kernel's killer, its CPU weight under cgroups v1 or v2, and its shim's score.
	spec := shell(`dd if=/dev/zero of=/dev/null bs=64M count=1 2>/dev/null || exit
cat /proc/self/oom_score_adj
cat /sys/fs/cgroup/cpu$(sed -n 's/^[0-9]*:cpu\(,cpuacct\)*://p' /proc/self/cgroup)/cpu.shares 2>/dev/null ||
	echo $(cat /sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/cpu.weight)0
cat /proc/$PPID/oom_score_adj`).WithDefaults(protocol.AMD64)
	spec.Memory = 128 * protocol.MiB
	whole := strings.Fields(m.finished(m.place(spec)).stdout)
	m.change(func(d *wire.Desired) {
		m.lastAttempt++
		m.specs[m.lastAttempt] = wire.SpecReply{Spec: spec}
		d.Attempts = append(d.Attempts,
			wire.Assignment{ID: m.lastAttempt, Job: 1, Spec: "hash", Shrunk: 2 * protocol.Core})
	})
	shrunk := strings.Fields(m.finished(m.lastAttempt).stdout)
	if len(whole) != 3 || len(shrunk) != 3 || shrunk[0] != "1000" || shrunk[1] != "20" || shrunk[2] != whole[2] ||
		whole[0] == shrunk[0] || whole[1] == shrunk[1] {
		t.Errorf("a whole task sees %v, and a shrunk one %v", whole, shrunk)
	}
}
