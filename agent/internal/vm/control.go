package vm

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/agent/internal/guestinit"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// bootTime bounds the start of Hepor's own guest.
	bootTime = 5 * time.Minute
	// postMoveWindow is for how long after a move a crash is blamed on the move, and how long Hepor's guest has to answer.
	postMoveWindow = 30 * time.Second
	// crashed is the exit code reported for a guest that crashed.
	crashed = 255
)

// readLines cuts lines that are too long, for a guest can send anything.
func readLines(port io.Reader, lines chan<- string) {
	reader := bufio.NewReaderSize(port, 1024)
	for {
		line, _, err := reader.ReadLine()
		if err != nil {
			return
		}
		lines <- strings.TrimSpace(string(line))
	}
}

// sendToGuest writes a line to the control port without blocking.
func (m *monitor) sendToGuest(line string) {
	go func() { _, _ = io.WriteString(m.qemu.ports[controlPort], line+"\n") }()
}

// handleGuestLine acts on a line from the control port. Any guest may report its exit code; the other lines count only
// from Hepor's own guest.
func (m *monitor) handleGuestLine(line string) {
	word, rest, _ := strings.Cut(line, " ")
	number, message, _ := strings.Cut(rest, " ")
	code, err := strconv.ParseUint(number, 10, 8)
	if err == nil && (word == guestinit.Exit || word == guestinit.Failed || word == guestinit.OutOfMemory) {
		// If the move went on, the guest would end on a host that never got its exit code.
		m.code = new(int(code))
		m.cancelSending()
	}
	if m.Container == nil {
		return
	}
	m.guestDeadline = nil
	switch word {
	case guestinit.Ready:
		job := *m.Container
		maps.Copy(job.Env, m.link.Env)
		text, _ := json.Marshal(job) // It was JSON a moment ago.
		m.sendToGuest(string(text))
		m.guestDeadline = time.After(bootTime)
	case guestinit.Running:
		m.running()
	case guestinit.Failed:
		m.state.Outcome, m.state.Message = protocol.NotStarted, message
	case guestinit.OutOfMemory:
		m.state.Outcome, m.state.Message = protocol.OutOfMemory, platform.KilledAt(m.Container.Memory)
	}
	if m.code != nil {
		m.qemu.drain()
		m.qemu.kill()
	}
}

// checkHealth runs every second. QEMU keeps a guest paused when the host's disk is full or KVM fails.
func (m *monitor) checkHealth() {
	if m.state.PID == 0 || m.state.Halted || m.sending != nil {
		return
	}
	if status, _ := m.qemu.status(); status == "io-error" || status == "internal-error" {
		m.failHost("QEMU halted the guest with an " + status)
	}
}

func (m *monitor) justMoved() bool {
	return !m.arrived.IsZero() && time.Since(m.arrived) < postMoveWindow
}

// failHost ends a guest that has failed through no fault of the job.
func (m *monitor) failHost(reason string) {
	m.blameHost(reason)
	m.qemu.kill()
}

func (m *monitor) blameHost(reason string) {
	if m.state.Outcome != "" {
		return
	}
	if m.justMoved() {
		reason = "it did not survive its move: " + reason
	}
	m.state.Outcome, m.state.Message = protocol.Lost, strings.TrimSuffix(reason+": "+m.qemu.log.String(), ": ")
	if m.state.PID == 0 {
		m.state.Outcome = protocol.HostFault
	}
}

// exitCode returns the exit code once QEMU has ended.
func (m *monitor) exitCode() int {
	reason := m.qemu.shutdown
	switch byGuest := strings.HasPrefix(reason, "guest-"); {
	case m.code != nil:
		return *m.code
	case m.state.Halted && m.stopping:
		return 0
	case !byGuest:
		m.blameHost("QEMU ended")
	case m.Container != nil, reason != "guest-shutdown" && m.justMoved():
		m.blameHost("the guest crashed")
	case reason != "guest-shutdown":
		m.state.Outcome, m.state.Message = protocol.Exited, "the guest crashed or rebooted"
	case hasCommand(m.link.Task.Spec):
		m.state.Outcome, m.state.Message = protocol.Exited, "the guest powered off before the command had ended"
	default:
		return 0
	}
	return crashed
}
