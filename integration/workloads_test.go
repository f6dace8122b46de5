package integration

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/ipmisim"
	"github.com/heporcloud/hepor/protocol"
)

// sharedHost is the host "rack": a real agent behind ipmi_sim, in a process namespace that it shares with a real Slurm.
// Its BMC ends and starts only the agent.
type sharedHost struct {
	*cluster
	bmc   *ipmisim.Sim
	shell io.Writer
}

func newSharedHost(t *testing.T) *sharedHost {
	testenv.Root(t)
	for _, program := range []string{
		"sbatch", "slurmctld", "slurmd", "munged", "ip", "unshare", "nsenter", "ipmi_sim", "qemu-system-x86_64",
	} {
		testenv.Program(t, program)
	}
	h, dir := &sharedHost{cluster: startDev(t, sleepy, "--fleet", fleetOf(t, "name: small"))}, t.TempDir()
	h.change(func(s *protocol.Settings) { s.Mode = protocol.Advise })
	session := exec.Command("unshare", "--net", "--pid", "--uts", "--mount-proc", "--fork", "--kill-child",
		"sh", filepath.Join(testenv.Checkout(), "integration/testdata/realslurm.sh"), t.TempDir(), "sh")
	input, err := session.StdinPipe()
	must(t, err)
	session.Dir, h.shell = dir, input
	slurm := startDaemon(t, session)
	t.Cleanup(func() { slurm.stop(syscall.SIGKILL) })
	h.sh("touch ready")
	slurm.awaitFile(filepath.Join(dir, "ready"))

	run, boots := h.enrol(dir), new(atomic.Int64)
	h.bmc = ipmisim.Start(t, func() *exec.Cmd {
		// The agent takes a resume for a new boot.
		resumes := strconv.AppendInt(nil, boots.Add(1), 10)
		if err := os.WriteFile(filepath.Join(dir, "root/sys/power/suspend_stats/success"), resumes, 0o600); err != nil {
			t.Error(err)
		}
		namespaces := fmt.Sprintf("/proc/%d/ns/", session.Process.Pid)
		// nsenter passes no signal on to the agent, which is in its process group.
		return exec.Command("sh", slices.Concat([]string{
			"-c", `trap 'kill -9 0' TERM; "$@" & wait`, "sh",
			"nsenter", "--pid=" + namespaces + "pid_for_children", "--mount=" + namespaces + "mnt",
		}, run)...)
	})
	pool := bmc.NewPool(bmc.Options{})
	defer pool.Close()
	button, err := pool.Host(bmc.Target{URL: h.bmc.URL, Username: ipmisim.Username, Password: ipmisim.Password, Cipher: 3})
	must(t, err)
	must(t, button.On(t.Context()))
	h.awaitHost("rack", "has reported", func(h protocol.Host) bool { return h.Agent == protocol.AgentLive })
	must(t, h.api.ConfigureHosts(t.Context(), protocol.HostSetup{
		Name: "rack", Password: ipmisim.Password, Config: protocol.HostConfig{Sleep: true, Control: protocol.PowerControl{
			Driver: protocol.IPMI, URL: h.bmc.URL, Username: ipmisim.Username, Cipher: 3,
		}},
	}))
	return h
}

// enrol joins an agent that sees the real processes of its namespace and nothing else, and returns its command line.
func (h *sharedHost) enrol(dir string) []string {
	root := filepath.Join(dir, "root")
	must(h, os.MkdirAll(filepath.Join(root, "sys/power/suspend_stats"), 0o700))
	must(h, os.Mkdir(filepath.Join(root, "etc"), 0o700))
	must(h, os.WriteFile(filepath.Join(root, "etc/machine-id"), []byte("rack"), 0o600))
	must(h, os.Symlink("/proc", filepath.Join(root, "proc")))
	config := agent.Config{
		Name: "rack", StateDir: filepath.Join(dir, "state"), SystemRoot: root, NoCgroups: true,
		LoginSocket: filepath.Join(dir, "login.sock"), DockerSocket: filepath.Join(dir, "no.sock"),
		Platforms: []protocol.Platform{protocol.Process}, WakeAddress: "127.0.0.1:9",
		ShutdownCommand: []string{"false"}, SuspendCommand: []string{"false"},
	}
	token, err := h.api.CreateToken(h.Context(), protocol.TokenRequest{Join: true, Lifetime: protocol.Duration(time.Hour)})
	must(h, err)
	text, err := yaml.Marshal(config)
	must(h, err)
	program, path := binary(h, "hepor-agent"), writeFile(h, "agent.yaml", string(text))
	join := exec.Command(program, "join", h.api.Addresses()[0], "--token", token.Secret, "--config", path)
	if output, err := join.CombinedOutput(); err != nil {
		h.Fatalf("join: %v\n%s", err, output)
	}
	return []string{program, "run", "--config", path}
}

// sh gives a line to a shell beside Slurm, and does not wait for it.
func (h *sharedHost) sh(line string) {
	_, err := fmt.Fprintln(h.shell, line)
	must(h, err)
}

// awaitWorkloads waits until the host reports just these.
func (h *sharedHost) awaitWorkloads(want string) {
	h.Helper()
	h.awaitHost("rack", fmt.Sprintf("has the workloads %q", want), func(host protocol.Host) bool {
		var names []string
		for _, blocker := range host.Conditions.Blockers {
			if blocker.Workload.Kind != "" {
				names = append(names, blocker.Workload.String())
			}
		}
		return strings.Join(names, ", ") == want
	})
}

func (h *sharedHost) awaitStaysOn(cause string) {
	h.Helper()
	h.awaitHost("rack", "stays on for "+cause, func(host protocol.Host) bool {
		return !host.AdvisedOff && strings.HasPrefix(host.Why, "stays on: it is in use: "+cause)
	})
}

func TestAnIdleSlurmJobOrVMKeepsItsHostOn(t *testing.T) {
	t.Parallel()
	h := newSharedHost(t)
	h.awaitHost("rack", "could sleep beside Slurm's daemons", func(host protocol.Host) bool { return host.AdvisedOff })
	h.hepor("host", "test", "rack")
	running := h.bmc.PID()

	h.sh("sbatch -Q --wrap 'sleep 600'")
	h.awaitWorkloads("Slurm job 1")
	h.awaitStaysOn("Slurm job 1 of root")
	h.change(func(s *protocol.Settings) { s.Mode = protocol.Act })
	h.hepor("user", "role", "admin", "admin", "--account", "nobody")
	job := h.hepor("submit", writeFile(t, "job.yaml", "command: [uname]\nhosts: [rack]\nexclusive: true"))
	testenv.Eventually(t, "the exclusive job says why it waits", func() bool {
		return strings.Contains(h.explain(job).Waiting, "rack: it runs Slurm job 1")
	})
	h.hepor("cancel", job)

	h.sh("qemu-system-x86_64 -name guest=idle -S -m 32 -nodefaults -display none </dev/null &")
	h.awaitWorkloads("VM idle, Slurm job 1")
	h.sh("scancel 1")
	h.awaitWorkloads("VM idle")
	h.awaitStaysOn("VM idle of root")
	h.change(func(s *protocol.Settings) { s.Mode = protocol.Advise })
	h.refuses("it is in use: VM idle", "host", "test", "rack")
	if h.bmc.PID() != running {
		t.Fatal("the host has been shut down")
	}

	h.hepor("host", "set", "rack", "--ignore", "vm:id*")
	h.awaitHost("rack", "could sleep beside the VM", func(host protocol.Host) bool { return host.AdvisedOff })
	h.hepor("host", "test", "rack")
	h.change(func(s *protocol.Settings) { s.Mode = protocol.Act })
	h.awaitPower("rack", protocol.PowerOff)
}
