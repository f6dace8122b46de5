package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// TestRestore has a cluster go on after its backup, and restores that twice under an agent that is never restarted.
func TestRestore(t *testing.T) {
	t.Run("this release", func(t *testing.T) { testRestore(t, binary(t, "hepor"), true) })
	t.Run("release 1", func(t *testing.T) {
		testRestore(t, filepath.Join(testenv.Release(t, testenv.Release1), "hepor"), false)
	})
}

// testRestore takes the program of the old controller and of the agent. Named says that its agent names tasks' jobs.
func testRestore(t *testing.T, old string, named bool) {
	t.Parallel()
	s, listen := newSite(t), fmt.Sprint("127.0.0.1:", freePorts(t, 4))
	by := func(program string, args ...string) *exec.Cmd {
		command := s.command(context.Background(), args...)
		command.Path = program
		return command
	}
	start := func(program string) *daemon {
		d := startDaemon(t, by(program, "controller", "run", "--config", s.configure("c1", "init: true"), "--listen", listen))
		d.awaitFile(s.path("c1", controller.ReadyFile))
		return d
	}
	ctl := start(old)
	s.configureAgent("first")
	s.joinAgent()
	startDaemon(t, by(old, "agent", "run", "--config", s.path("agent.yaml")))
	c := &cluster{terminal: s.terminal, api: s.api()}
	c.awaitPower("h1", protocol.PowerOn)

	runs := filepath.Join(t.TempDir(), "runs")
	survivor, ended := c.hold(), c.hold()
	waiting := s.hepor("submit", "--after", "afterok:"+ended.id, "--", "sh", "-c", `echo ran >> "$0"`, runs)
	leaver := terminal{t, s.path("leaver.yaml")}
	s.hepor("user", "add", "eve", "--role", "admin")
	leaver.saveToken(s, s.hepor("token", "create", "--user", "eve"))
	succeed(t, by(old, "backup", s.path("backup")))

	ended.finish(1)
	s.hepor("wait", waiting)
	s.hepor("user", "remove", "eve")
	later, unwanted := c.hold(), c.hold()
	used := []string{survivor.id, ended.id, waiting, later.id, unwanted.id}

	var status protocol.RestoreStatus
	for range 2 {
		ctl.stop(syscall.SIGKILL)
		must(t, os.RemoveAll(s.path("c1")))
		said := s.try("restore", s.path("backup"), "--config", s.path("c1.yaml")).stderr
		for _, words := range []string{"adopts", "holds", "freezes", "suspends", "restore resume", s.clientFile} {
			if !strings.Contains(said, words) {
				t.Fatalf("the restore does not say %q:\n%s", words, said)
			}
		}
		ctl = start(binary(t, "hepor"))
		testenv.Eventually(t, "the host reports", func() bool {
			status = ask[protocol.RestoreStatus](s.terminal, "restore", "status")
			return len(status.Unheard) == 0
		})
		if fmt.Sprint(status.Held) != fmt.Sprint([]string{ended.id, waiting}) || len(status.Adopted) != 2 ||
			!status.PowerFrozen || named && status.Adopted[0].String() != later.id {
			t.Fatalf("after the restore: %+v", status)
		}
		leaver.refuses("suspended", "jobs")
		id := s.hepor("submit", "--hold", "--", "true")
		if slices.Contains(used, id) {
			t.Errorf("the job ID %s is given out twice", id)
		}
		used = append(used, id)
	}

	c.api = s.api()
	later.id = status.Adopted[0].String()
	later.finish(1)
	survivor.finish(1)
	if !alive(unwanted.pid) {
		t.Error("a task of a later job was killed")
	}
	s.hepor("cancel", status.Adopted[1].String())
	testenv.Eventually(t, "the cancelled task ends", func() bool { return !alive(unwanted.pid) })
	s.hepor("cancel", waiting, ended.id)
	s.hepor("user", "remove", "eve")
	s.hepor("restore", "resume", "access")
	s.hepor("restore", "resume", "jobs")
	s.hepor("power", "thaw")
	leaver.refuses("revoked", "jobs")
	terminal{t, s.clientFile + ".1"}.hepor("run", "--", "true")
	if text, err := os.ReadFile(runs); err != nil || string(text) != "ran\n" {
		t.Errorf("the job that ran after the backup left %q: %v", text, err)
	}
}

// saveToken writes t's client file, for the site's cluster.
func (t terminal) saveToken(s *site, token string) {
	config, err := client.Load(s.clientFile)
	must(t, err)
	config.Token = token
	must(t, config.Save(t.clientFile))
}
