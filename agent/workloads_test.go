package agent_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/guest"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// realProcesses makes the host a real one that sees this machine's processes, and so also those of other tests.
func realProcesses(m *machine) {
	m.config.Emulated, m.config.SystemRoot = nil, m.path("root")
	m.write("root/etc/machine-id", "board-1")
	m.check(os.Symlink("/proc", m.path("root/proc")))
}

// idleContainer starts one as an administrator would. Its name sorts before those of other tests' containers.
func idleContainer(t *testing.T) protocol.Workload {
	image, name := guest.Image(t), "a-"+strings.ToLower(rand.Text())
	t.Cleanup(func() {
		if err := (docker.Container{Name: name}).Remove(context.Background()); err != nil {
			t.Error(err)
		}
	})
	start := exec.Command("docker", "run", "--detach", "--network=none", "--name", name, image, "sleep", "600")
	if output, err := start.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return protocol.Workload{Kind: protocol.WorkloadContainer, Name: name}
}

func (m *machine) reports(w protocol.Workload) bool {
	return slices.ContainsFunc(m.report.Conditions.Blockers, func(b protocol.Blocker) bool { return b.Workload == w })
}

func TestAnIdleContainerOfAnotherBlocksUnlessItIsIgnored(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	spec, _ := containerUnderTest.prepare(t)
	spec.Script = stubborn
	m, emulated := running(t, realProcesses), running(t)
	m.pid(m.placeAs(wire.SpecReply{Spec: spec, Account: "root", Root: true}))
	own := must(docker.Engine{}.Labelled(t.Context(), "hepor.state", m.config.StateDir))[0]

	other := idleContainer(t)
	m.until("the container is named", func() bool { return m.reports(other) })
	blockers := get(m.leader, func() string { return fmt.Sprint(m.report.Conditions.Blockers) })
	if strings.Contains(blockers, own.Names[0][1:]) || strings.Contains(blockers, own.ID[:12]) {
		t.Errorf("Hepor's own %s is among %s", own.Names[0], blockers)
	}

	emulated.change(func(d *wire.Desired) { d.Sleep = 1 })
	emulated.confirmed(1)

	m.change(func(d *wire.Desired) { d.Config.Ignore = protocol.WorkloadPatterns{"container:" + other.Name} })
	m.until("the container is ignored", func() bool { return !m.reports(other) })
}

func TestAnIdleVMOfAnotherBlocksAndHeporsOwnDoesNot(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	spec, _ := vmUnderTest.prepare(t)
	spec.Script, spec.Platforms = stubborn, []protocol.Platform{protocol.VM}
	m := running(t, realProcesses)
	own := m.pid(m.placeAs(wire.SpecReply{Spec: spec, Account: "root", Root: true}))

	other := protocol.Workload{Kind: protocol.WorkloadVM, Name: "a-" + rand.Text()}
	qemu := exec.CommandContext(t.Context(), testenv.Program(t, "qemu-system-x86_64"),
		"-name", other.Name+",process=renamed", "-S", "-m", "32", "-nodefaults", "-display", "none")
	m.check(qemu.Start())
	t.Cleanup(func() { _ = qemu.Wait() })
	m.until("the VM is named", func() bool { return m.reports(other) })
	if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", own)); !strings.Contains(program, "qemu-system") {
		t.Fatalf("the task's process runs %q", program)
	}
	blockers := get(m.leader, func() string { return fmt.Sprint(m.report.Conditions.Blockers) })
	if strings.Contains(blockers, fmt.Sprintf("(pid %d)", own)) {
		t.Errorf("Hepor's own VM is among %s", blockers)
	}
}
