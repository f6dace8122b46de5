package agent_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/user"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// runToEnd runs a command of the agent to its end.
func (m *machine) runToEnd(code int, want string, args ...string) {
	m.t.Helper()
	command := m.command(args...)
	output, _ := command.CombinedOutput()
	if got := command.ProcessState.ExitCode(); got != code || !strings.Contains(string(output), want) {
		m.t.Errorf("%q exited with %d and %q, want %d and %q", args, got, output, code, want)
	}
}

func TestCommandLine(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	token := m.token()
	m.runToEnd(0, "hepor-agent join ADDRESS", "--help")
	m.runToEnd(0, "hepor-agent ", "version")
	m.runToEnd(2, `"frob" is not a command`, "frob")
	m.runToEnd(2, "frob", "--frob")
	m.runToEnd(1, "hepor-agent join", "run")
	m.runToEnd(2, "needs the address", "join", "--token", token.String())
	m.runToEnd(2, "HOST:PORT", "join", "controller", "--token", token.String())
	m.runToEnd(2, "needs --token", "join", m.address())
	m.runToEnd(1, "not a whole join token", "join", m.address(), "--token", "hepor1.abc")
	m.runToEnd(1, "--name", "join", m.address(), "--token", token.String(), "--name", "a.b")
	m.runToEnd(1, "has expired", "join", m.address(), "--token", token.String()+"x")
	m.runToEnd(1, "not a controller of the cluster", "join", m.address(), "--token", newLeader(t).token().String())
	m.write("typo.yaml", "state_dir: /x\nstop_grase: 5s\n")
	m.runToEnd(1, "stop_grase", "run", "--config", m.path("typo.yaml"))

	gone := newLeader(t)
	gone.api.Close()
	m.write("token", token.String()+"\r\n")
	m.runToEnd(0, "Joined as host-1", "join", gone.address()+",https://"+m.address(), "--token-file", m.path("token"))
	if mode := must(os.Stat(m.config.StateDir)).Mode().Perm(); mode != 0o700 {
		t.Errorf("the state folder has the mode %v", mode)
	}
	key := m.key
	m.join()
	if !get(m.leader, func() bool { return key.Equal(m.key) }) {
		t.Error("joining again changed the key")
	}
	m.start()
	m.runToEnd(1, "another agent is using", "run")
}

func TestAnUnknownStateVersionChangesNothing(t *testing.T) {
	t.Parallel()
	m := running(t)
	m.end(syscall.SIGTERM)
	before := m.read("state/memory.json") + m.read("state/identity.json")
	m.write("state/version", "99\n")
	m.runToEnd(1, `version "99"`, "run")
	m.runToEnd(1, `version "99"`, "join", m.address(), "--token", m.token().String())
	if after := m.read("state/memory.json") + m.read("state/identity.json"); after != before {
		t.Error("the state folder changed")
	}
	m.write("state/version", "1\n")
}

func TestALaterWireVersionIsIgnored(t *testing.T) {
	t.Parallel()
	m := running(t)
	m.change(func(d *wire.Desired) { d.Version++ })
	testenv.Eventually(t, "the agent says so", func() bool { return strings.Contains(m.log(), "later version") })
	if get(m.leader, func() bool { return m.report.Obeyed == m.desired.Stamp }) {
		t.Error("the agent obeyed it")
	}
}

func TestCertificatesRenewByThemselves(t *testing.T) {
	for name, life := range map[string]time.Duration{"expired": -time.Hour, "past half its life": 50 * time.Second} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, func(m *machine) { m.life = life })
			m.join()
			old := m.read("state/identity.json")
			m.with(func() { m.life = time.Hour })
			m.start()
			testenv.Eventually(t, "the new one is stored", func() bool { return m.read("state/identity.json") != old })
		})
	}
}

func TestACloneIsToldWhyItIsRefused(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.join()
	m.config.Emulated.Machine = "machine-2"
	m.spawn()
	testenv.Eventually(t, "the reason is logged", func() bool { return strings.Contains(m.log(), "this disk is a clone") })
}

func TestTheAgentFollowsAndStoresTheControllers(t *testing.T) {
	t.Parallel()
	m := running(t)
	old := m.bus
	defer old.Shutdown()
	m.with(func() { m.busPort = server.RANDOM_PORT })
	conn := m.conn
	m.startBus()
	m.with(func() { m.conn, conn = conn, m.conn })
	m.change(func(d *wire.Desired) { d.Config.Controllers = m.endpoints() })
	m.obeyed()
	m.with(func() { m.conn = conn })
	old.Shutdown()
	wantEnd(t, m.finished(m.place(shell("true"))), protocol.Exited, 0, "")
	m.api.Close()
	m.end(syscall.SIGKILL)
	m.start()
}

func TestLoginProvesThePeer(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "getent")
	m := running(t)
	if _, err := os.Stat(m.config.LoginSocket); err == nil {
		t.Error("a host that is no login host has the socket")
	}
	m.change(func(d *wire.Desired) { d.Config.Login = true })
	m.obeyed()
	m.end(syscall.SIGKILL)
	m.start()

	conn := must(net.Dial("unix", m.config.LoginSocket))
	defer conn.Close()
	var reply wire.LoginReply
	m.check(json.NewDecoder(conn).Decode(&reply))
	me := must(user.Current())
	proof := fmt.Sprintf("%s [%s", me.Uid, must(user.LookupGroupId(me.Gid)).Name)
	if string(reply.User) != me.Username || !strings.HasPrefix(reply.Token, proof) || reply.CA == "" {
		t.Errorf("got %+v, want %s", reply, proof)
	}

	m.change(func(d *wire.Desired) { d.Config.Login = false })
	m.obeyed()
	if _, err := os.Stat(m.config.LoginSocket); err == nil {
		t.Error("the socket stayed")
	}
}
