package integration

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// loginLab is a cluster whose login host has real Unix accounts, in an /etc that only the lab's processes see.
type loginLab struct {
	*cluster
	etc string
}

func startLoginLab(t *testing.T) *loginLab {
	testenv.Root(t)
	for _, program := range []string{"unshare", "getent", "useradd", "userdel", "groupadd", "gpasswd"} {
		testenv.Program(t, program)
	}
	if exec.Command("unshare", "--mount", "true").Run() != nil {
		testenv.Missing(t, "the right to make a mount namespace")
	}
	dir, err := os.MkdirTemp("", "hepor-") // short enough for a socket's path
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	l := &loginLab{etc: t.TempDir()}
	l.cluster = &cluster{terminal: terminal{t, filepath.Join(dir, "client.yaml")}, dir: dir}
	for name, text := range map[string]string{
		"passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n", "group": "root:x:0:\nnogroup:x:65534:\n",
		"login.defs": "UID_MIN 2000\n", "nsswitch.conf": "passwd: files\ngroup: files\n",
	} {
		must(t, os.WriteFile(filepath.Join(l.etc, name), []byte(text), 0o644))
	}
	t.Cleanup(l.showLogs)
	dev := l.command(context.Background(), "dev", "--dir", dir, "--listen", "127.0.0.1:0", wakeful,
		"--fleet", fleetOf(t, "name: head"))
	l.dev = startDaemon(t, l.withEtc(dev))
	l.dev.awaitFile(l.clientFile)
	config, err := client.Load(l.clientFile)
	must(t, err)
	l.api, err = client.New(config)
	must(t, err)
	t.Cleanup(l.showState)
	l.hepor("host", "set", "head-1", "--login")
	return l
}

func (l *loginLab) withEtc(command *exec.Cmd) *exec.Cmd {
	const script = `mount --bind "$0" /etc && exec "$@"`
	inside := exec.Command("unshare",
		append([]string{"--mount", "--propagation", "private", "sh", "-c", script, l.etc}, command.Args...)...)
	inside.Dir, inside.Env = command.Dir, command.Env
	return inside
}

// unix runs one of the host's tools for accounts.
func (l *loginLab) unix(line string) {
	l.Helper()
	words := strings.Fields(line)
	succeed(l, l.withEtc(exec.Command(words[0], words[1:]...)))
}

// logIn runs "hepor login" under a user ID, and returns a terminal with the new client file and what the command said.
func (l *loginLab) logIn(uid uint32) (terminal, outcome) {
	l.Helper()
	var sockets []string
	testenv.Eventually(l, "the agent serves logins", func() bool {
		sockets, _ = filepath.Glob(filepath.Join(l.dir, "hosts", "head-1", "*", "login.sock"))
		return len(sockets) > 0
	})
	home, err := os.MkdirTemp("", "hepor-home-")
	must(l, err)
	l.Cleanup(func() { _ = os.RemoveAll(home) })
	must(l, os.Chown(home, int(uid), 0))
	socket := filepath.Join(home, "login.sock")
	must(l, os.Link(sockets[0], socket)) // the agent's own folder is closed to others
	own := terminal{l.TB, filepath.Join(home, "client.yaml")}
	var said bytes.Buffer
	login := own.command(l.Context(), "login", "--socket", socket)
	login.Stderr, login.SysProcAttr = &said, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	if err := login.Run(); login.ProcessState == nil {
		l.Fatal(err)
	}
	return own, outcome{stderr: said.String(), code: login.ProcessState.ExitCode()}
}

func (l *loginLab) person(name string, uid uint32, flags string) terminal {
	l.Helper()
	l.unix("useradd --no-log-init --no-user-group --gid 65534 --uid " + strconv.Itoa(int(uid)) + " " + flags + " " + name)
	own, got := l.logIn(uid)
	if got.code != 0 {
		l.Fatalf("%s cannot log in: %s", name, got.stderr)
	}
	return own
}

func awaitRefusal(who terminal, cause string, args ...string) {
	who.Helper()
	testenv.Eventually(who, "hepor "+args[0]+" says "+cause, func() bool {
		return strings.Contains(who.try(args...).stderr, cause)
	})
}

func TestRolesAndIdentityFollowRealUnixAccounts(t *testing.T) {
	t.Parallel()
	l := startLoginLab(t)
	l.unix("groupadd wheel")
	l.hepor("user", "group", "wheel", "admin")

	bob := l.person("bob", 2002, "--groups wheel")
	bob.hepor("user", "list")
	bob.refuses("comes from a group", "user", "add", "mole", "--role", "admin", "--account", "root", "--root")
	l.unix("gpasswd --delete bob wheel")
	awaitRefusal(bob, "needs the role admin", "user", "list")
	bob.hepor("jobs")

	ada := l.person("ada", 2001, "")
	l.hepor("host", "drain", "head-1")
	queued := ada.hepor("submit", "--", "echo", "secret")
	l.unix("userdel ada")
	awaitRefusal(ada, "account of ada is gone", "jobs")
	l.hepor("host", "resume", "head-1")
	for _, uid := range []uint32{2001, 2003} { // useradd gives a UID out again
		heir := l.person("ada", uid, "")
		heir.refuses("an earlier ada", "logs", queued)
		if strings.Contains(heir.hepor("explain", queued), "secret") {
			t.Errorf("the ada with the UID %d reads the first one's command", uid)
		}
		ada.refuses("token is unknown", "jobs")
		l.unix("userdel ada")
		awaitRefusal(heir, "account of ada is gone", "jobs")
		ada = heir
	}
	if job := l.explain(queued); len(job.Attempts) > 0 || job.Revoked != protocol.OwnerRemoved {
		t.Errorf("the first ada's job is %+v", job)
	}

	l.unix("useradd --no-log-init --no-user-group --gid 65534 --uid 1500 builder")
	for _, uid := range []uint32{65534, 1500} {
		if _, got := l.logIn(uid); got.code == 0 || !strings.Contains(got.stderr, "system account") {
			t.Errorf("the login of the UID %d gives %+v", uid, got)
		}
	}
	l.hepor("user", "add", "builder")
	if _, got := l.logIn(1500); got.code != 0 {
		t.Errorf("a system account that was named cannot log in: %s", got.stderr)
	}
}

func TestChangingAUserSaysWhatBecomesOfTheirJobs(t *testing.T) {
	t.Parallel()
	c := startDev(t, "--listen", "127.0.0.1:0", wakeful, "--fleet", fleetOf(t, "name: node"))
	ada := &cluster{terminal: terminal{t, filepath.Join(t.TempDir(), "ada.yaml")}, api: c.api}
	c.hepor("user", "add", "ada", "--account", "", "--client-file", ada.clientFile)
	running := ada.hold("--cores", "4")
	queued := ada.hepor("submit", "--cores", "4", "--", "true")
	said := c.try("user", "role", "ada", "none").stderr
	if !strings.Contains(said, "held 2 jobs of ada") || !strings.Contains(said, "running tasks of 1 job (1) run on") {
		t.Errorf("the command says %q", said)
	}
	running.cluster = c
	running.finish(1)
	c.runOn("--cores", "4", "--", "true")
	if job := c.explain(queued); len(job.Attempts) > 0 || !strings.Contains(job.Waiting, "ada no longer has a role") {
		t.Errorf("the queued job is %+v", job)
	}
	c.hepor("user", "role", "ada", "user")
	ada.hepor("wait", queued)
}
