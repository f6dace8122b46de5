package vm

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/heporcloud/hepor/agent/internal/guestinit"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/protocol"
)

// monitor looks after one VM. One goroutine owns it; a sending runs beside that and touches only QEMU.
type monitor struct {
	*machine
	link  *shim.Link
	qemu  *qemu
	state shim.State
	seed  map[string]string
	// base is the baseVersion of the disk under the guest's overlay. It is empty if the guest has a full copy.
	base string

	// began is when the task began to run here, and arrived is the same for one that came from another host.
	began, arrived time.Time
	// forwarded counts the job's ports that are forwarded.
	forwarded int
	sending   *sending
	// tried is the last attempt to which a sending began.
	tried    protocol.AttemptID
	stopping bool
	// guestDeadline receives if Hepor's own guest has been silent for too long.
	guestDeadline <-chan time.Time
	// code is the exit code that the guest has told.
	code *int
}

// Monitor is the main function of a monitor process. It returns the task's exit code.
func Monitor() int {
	link, described, err := shim.Connect[machine]()
	if err != nil {
		fmt.Fprintln(os.Stderr, "hepor-agent:", err)
		return platform.CannotRun
	}
	m := &monitor{machine: described, link: link}
	defer m.report()
	if m.Container != nil {
		path := func(i int) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), link.Files[i].Fd()) }
		m.Guest = protocol.Guest{Kernel: path(0), Initramfs: path(1), Disk: path(2), Append: guestinit.KernelArgs}
	}
	begin, blame := m.boot, protocol.NotStarted
	if link.Task.Receive != nil {
		begin, blame = m.receive, protocol.HostFault
	}
	if err := begin(); err != nil {
		m.state.Outcome, m.state.Message = cmp.Or(m.state.Outcome, blame), err.Error()
		return platform.CannotRun // The shim ends QEMU.
	}
	return m.watch()
}

// report sends the state to the shim. Every user can see failures of hosts and moves, so it removes the job's paths.
func (m *monitor) report() {
	state := m.state
	for _, path := range []string{m.Guest.Disk, m.Guest.Kernel, m.Guest.Initramfs} {
		if path == "" {
			continue
		}
		hide := strings.NewReplacer(path, "a file of the VM", option(path), "a file of the VM")
		state.Progress.Failure = hide.Replace(state.Progress.Failure)
		if state.Outcome != protocol.NotStarted {
			state.Message = hide.Replace(state.Message)
		}
	}
	m.link.Report(state)
}

// launch starts QEMU, paused.
func (m *monitor) launch(disk []string, more ...string) (err error) {
	if m.Container == nil {
		if err := writeSeed(m.seed); err != nil {
			m.state.Outcome = protocol.HostFault
			return err
		}
	}
	m.qemu, err = startQEMU(m.machine, append(m.args(disk), more...))
	if err != nil && m.Container != nil {
		m.state.Outcome = protocol.HostFault // The job has chosen none of the files.
	}
	return err
}

func (m *monitor) boot() error {
	if err := m.checkFiles(true); err != nil {
		return err
	}
	// Each host makes its own disks of images, so Hepor's own guest has no base that another could share.
	if m.Container == nil {
		m.base, m.seed = baseVersion(m.Guest.Disk), seed(m.link.Task, m.link.Env)
	}
	if err := m.launch(m.overlayArgs()); err != nil {
		return err
	}
	if err := m.forward(); err != nil {
		return err
	}
	if err := m.qemu.do("cont", nil); err != nil {
		return err
	}
	if m.Container == nil {
		m.running()
	} else {
		m.guestDeadline = time.After(bootTime)
	}
	return nil
}

func (m *monitor) running() {
	if m.state.PID == 0 {
		m.state.PID, m.began = m.qemu.process.Pid, time.Now()
		m.report()
	}
}

// watch returns the exit code.
func (m *monitor) watch() int {
	tick := time.Tick(time.Second)
	for {
		var sent <-chan error
		if m.sending != nil {
			sent = m.sending.done
		}
		select {
		case line := <-m.qemu.lines:
			m.handleGuestLine(line)
		case move := <-m.link.Moves:
			m.applyMove(move)
		case err := <-sent:
			m.finishSending(err)
		case <-m.link.Stop:
			m.stop()
		case <-m.qemu.resets:
			if m.justMoved() {
				m.failHost("the guest rebooted")
			}
		case <-m.guestDeadline:
			m.guestDeadline = nil
			if !m.state.Halted {
				m.failHost("the guest does not answer")
			}
		case <-tick:
			m.checkHealth()
			if !m.state.Halted {
				_ = m.forward() // After a move the ports may be taken for a while.
			}
		case <-m.qemu.gone:
			return m.exitCode()
		}
	}
}

func (m *monitor) stop() {
	m.stopping = true
	m.cancelSending()
	switch {
	case m.state.Halted || m.state.PID == 0:
		m.qemu.kill()
	case m.Container != nil:
		m.sendToGuest(guestinit.Stop)
	default:
		_ = m.qemu.do("system_powerdown", nil) // The shim kills a guest that does not end.
	}
}

// forward opens those of the job's ports that are not yet open.
func (m *monitor) forward() error {
	for ports := m.link.Task.Spec.Ports; m.forwarded < len(ports); m.forwarded++ {
		port := ports[m.forwarded]
		address := netip.AddrPortFrom(m.link.Task.PortAddress, port.Host)
		if err := m.qemu.humanCommand("hostfwd_add %s tcp:%v-:%d", networkName, address, port.Task); err != nil {
			return fmt.Errorf("forward port %d: it is in use, or below 1024: %w", port.Host, err)
		}
	}
	return nil
}

// unforward frees the ports for a new host that shares this one's machine.
func (m *monitor) unforward() {
	for _, port := range m.link.Task.Spec.Ports[:m.forwarded] {
		address := netip.AddrPortFrom(m.link.Task.PortAddress, port.Host)
		_ = m.qemu.humanCommand("hostfwd_remove %s tcp:%v", networkName, address) // This command prints its success too.
	}
	m.forwarded = 0
}
