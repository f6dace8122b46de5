package agent_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// TestMain lets the test binary serve as the agent and its shims.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "agent" {
		os.Exit(agent.Main(os.Args[2:], "agent"))
	}
	os.Exit(m.Run())
}

// machine is a host whose agent is a process of its own.
type machine struct {
	*leader
	dir    string
	config agent.Config
	// program is the command line up to the agent's own arguments.
	program []string
	process *exec.Cmd
}

// newMachine returns an emulated host that has not joined.
func newMachine(t testing.TB, edits ...func(*machine)) *machine {
	// Unlike t.TempDir, this one is open to other accounts, and short enough for a socket.
	dir := must(os.MkdirTemp("", "agent"))
	m := &machine{leader: newLeader(t), dir: dir, program: []string{must(os.Executable()), "agent"}}
	m.config = agent.Config{
		Name: hostName, StateDir: m.path("state"), ScratchDir: m.path("scratch"), LoginSocket: m.path("login.sock"),
		StopGrace: protocol.Duration(time.Minute), ShutdownCommand: []string{"false"}, SuspendCommand: []string{"false"},
		WakeAddress: "127.0.0.1:9",
		Emulated: &agent.Emulated{
			Machine: "machine-1", Boot: "boot-1", Arch: protocol.AMD64, Cores: 4 * protocol.Core, Memory: protocol.GiB,
			FaultsFile: m.path("faults.json"), LoadFile: m.path("load"),
		},
	}
	t.Cleanup(func() {
		m.powerOff()
		if t.Failed() {
			t.Log(m.log())
		}
		m.check(os.RemoveAll(dir))
	})
	m.check(os.Chmod(dir, 0o755))
	m.check(os.Mkdir(m.config.ScratchDir, 0o755))
	for _, edit := range edits {
		edit(m)
	}
	return m
}

// running returns a host that has joined and obeyed its first Desired.
func running(t testing.TB, edits ...func(*machine)) *machine {
	m := newMachine(t, edits...)
	m.join()
	m.start()
	m.obeyed()
	return m
}

func noCgroups(m *machine) { m.config.NoCgroups = true }

// fakeSystem makes the host a real one, whose identity, users and meters are files below its folder "root".
func fakeSystem(m *machine) {
	m.config.Emulated, m.config.SystemRoot = nil, m.path("root")
	m.write("root/proc/sys/kernel/random/boot_id", "kernel-1")
	m.write("root/etc/machine-id", "board-1")
}

// confined returns a running host that has cgroups.
func confined(t testing.TB) *machine {
	m := running(t)
	if limits := get(m.leader, func() string { return m.report.Facts.Limits }); strings.HasPrefix(limits, "none") {
		testenv.Missing(t, "cgroups (%s)", limits)
	}
	return m
}

// bothWays runs a test on a host that has cgroups and on one that has none.
func bothWays(t *testing.T, test func(*testing.T, *machine)) {
	t.Run("cgroups", func(t *testing.T) { t.Parallel(); test(t, confined(t)) })
	t.Run("none", func(t *testing.T) { t.Parallel(); test(t, running(t, noCgroups)) })
}

func (m *machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) path(name string) string { return filepath.Join(m.dir, name) }

func (m *machine) write(name, text string) {
	m.check(os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	m.check(os.WriteFile(m.path("new"), []byte(text), 0o755))
	m.check(os.Rename(m.path("new"), m.path(name)))
}

func (m *machine) read(name string) string {
	text, _ := os.ReadFile(m.path(name))
	return string(text)
}

func (m *machine) log() string { return m.read("log") }

func (m *machine) inject(faults core.Faults) {
	m.write("faults.json", string(must(json.Marshal(faults))))
}

func (m *machine) join() {
	m.check(agent.Join(m.t.Context(), m.config, []string{m.address()}, m.token()))
}

func (m *machine) command(args ...string) *exec.Cmd {
	m.write("agent.yaml", string(must(yaml.Marshal(m.config))))
	command := exec.Command(m.program[0], m.program[1:]...)
	command.Args = append(append(command.Args, "--config", m.path("agent.yaml")), args...)
	command.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return command
}

func (m *machine) spawn() {
	log := must(os.OpenFile(m.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer log.Close()
	m.process = m.command("run")
	m.process.Stderr = log
	m.check(m.process.Start())
}

// start returns once a new agent has reported.
func (m *machine) start() {
	m.t.Helper()
	life := get(m.leader, func() uint64 { return m.report.Serial.Life })
	m.spawn()
	m.until("the agent reports", func() bool { return m.report.Serial.Life > life })
}

// end signals the agent and returns its exit code. Signal 0 waits for it to end by itself.
func (m *machine) end(signal syscall.Signal) int {
	if m.process == nil {
		return 0
	}
	_ = m.process.Process.Signal(signal)
	_ = m.process.Wait()
	code := m.process.ProcessState.ExitCode()
	m.process = nil
	if strings.Contains(m.log(), "DATA RACE") {
		m.t.Error("the agent has a data race")
	}
	return code
}

func (m *machine) powerOff() {
	m.end(syscall.SIGKILL)
	if err := agent.KillTasks(m.config.StateDir); err != nil {
		m.t.Error(err)
	}
}

// waitFor is a line of shell that waits until the file exists in the host's folder.
func (m *machine) waitFor(name string) string {
	return fmt.Sprintf("until [ -e %s ]; do sleep 0.02; done; ", m.path(name))
}

// stat returns the fields of a live process's stat from its state on, or nil.
func stat(pid int) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if _, rest, found := strings.Cut(string(text), ") "); found && rest[0] != 'Z' {
		return strings.Fields(rest)
	}
	return nil
}

func alive(pid int) bool { return stat(pid) != nil }

func parent(pid int) int { return must(strconv.Atoi(stat(pid)[1])) }

func wantEnd(t testing.TB, got finished, outcome protocol.Outcome, code int, message string) {
	t.Helper()
	if got.Outcome != outcome || got.ExitCode != code || !strings.Contains(got.Message, message) {
		t.Errorf("got %+v and %q, want %s with code %d and %q", got.Result, got.stderr, outcome, code, message)
	}
}
