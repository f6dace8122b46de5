package integration

import (
	"context"
	"fmt"
	"io"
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
	paused := s.hepor("submit", "--hold", "--", "true")
	next := s.hepor("submit", "--hold", "--after", "afterok:"+waiting, "--", "true")
	leaver := terminal{t, s.path("leaver.yaml")}
	s.hepor("user", "add", "eve", "--role", "admin")
	leaver.saveToken(s, s.hepor("token", "create", "--user", "eve"))
	succeed(t, by(old, "backup", s.path("backup")))

	ended.finish(1)
	s.hepor("update", paused, "--hold=false")
	s.hepor("wait", waiting, paused)
	s.hepor("user", "remove", "eve")
	later, unwanted := c.hold(), c.hold()
	used := []string{survivor.id, ended.id, waiting, paused, next, later.id, unwanted.id}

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
		if fmt.Sprint(status.Held) != fmt.Sprint([]string{ended.id, waiting, paused, next}) ||
			fmt.Sprint(status.HeldBefore) != fmt.Sprint([]string{paused, next}) || len(status.Adopted) != 2 ||
			!status.PowerFrozen || named && status.Adopted[0].String() != later.id {
			t.Fatalf("after the restore: %+v", status)
		}
		if named {
			for _, id := range []string{survivor.id, later.id} {
				testenv.Eventually(t, "a quiet task's output is back", func() bool { return s.hepor("logs", id) == "before" })
			}
		}
		leaver.refuses("suspended", "jobs")
		id := s.hepor("submit", "--hold", "--", "true")
		if slices.Contains(used, id) {
			t.Errorf("the job ID %s is given out twice", id)
		}
		used = append(used, id)
		s.hepor("cancel", s.hepor("submit", "--hold", "--array", "1-100000", "--", "true"))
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
	s.hepor("cancel", paused)
	s.hepor("restore", "done", waiting, ended.id)
	s.hepor("restore", "done", waiting) // a client may repeat its request
	s.refuses("not held by a restore", "restore", "done", paused)
	s.lacks(protocol.LossMissing, waiting)
	if !slices.ContainsFunc(ask[[]protocol.Event](s.terminal, "audit"), func(e protocol.Event) bool {
		return e.Code == protocol.EventTasksMarkedDone && e.Kind == protocol.EventAudit && e.User != ""
	}) {
		t.Error("the ending of held jobs is not audited")
	}
	s.hepor("user", "remove", "eve")
	s.hepor("restore", "resume", "access")
	s.hepor("restore", "resume", "jobs")
	s.hepor("power", "thaw")
	if job := c.explain(next).Job; !job.Held {
		t.Errorf("the job has lost its own hold: %+v", job)
	}
	s.hepor("update", next, "--hold=false")
	s.hepor("wait", next)
	leaver.refuses("revoked", "jobs")
	terminal{t, s.clientFile + ".1"}.hepor("run", "--", "true")
	if text, err := os.ReadFile(runs); err != nil || string(text) != "ran\n" {
		t.Errorf("the job that ran after the backup left %q: %v", text, err)
	}
}

// TestRestoreAndTheStreamsOfLaterTasks restores under tasks whose output, or stdin, passed through the old cluster.
func TestRestoreAndTheStreamsOfLaterTasks(t *testing.T) {
	t.Parallel()
	s, listen := newSite(t), fmt.Sprint("127.0.0.1:", freePorts(t, 4))
	start := func() *daemon {
		config := s.configure("c1", "init: true")
		d := startDaemon(t, s.command(context.Background(), "controller", "run", "--config", config, "--listen", listen))
		d.awaitFile(s.path("c1", controller.ReadyFile))
		return d
	}
	ctl := start()
	s.configureAgent("first")
	s.joinAgent()
	s.runAgent()
	c := &cluster{terminal: s.terminal, api: s.api()}
	c.awaitPower("h1", protocol.PowerOn)
	s.hepor("backup", s.path("backup"))

	reading := s.attach("--", "cat")
	fmt.Fprintln(reading.stdin, "first")
	_, err := io.CopyN(io.Discard, reading.stdout, int64(len("first\n")))
	must(t, err)
	const size = 9_000_000 // the host keeps only the end of this
	long := s.attach("--no-stdin", "--", "sh", "-c", fmt.Sprint("head -c ", size, " /dev/zero; exec sleep 600"))
	_, err = io.CopyN(io.Discard, long.stdout, size)
	must(t, err)
	folder := t.TempDir()
	ending := s.hepor("submit", "--", "sh", "-c", strings.TrimSuffix(heldScript, "; echo after"), folder)
	testenv.Eventually(t, "the task has printed", func() bool { return s.hepor("logs", ending) == "before" })

	ctl.stop(syscall.SIGKILL)
	pid := readPID(t, folder, "starts")
	must(t, os.WriteFile(filepath.Join(folder, "release"), nil, 0o600))
	testenv.Eventually(t, "a task ends while there is no controller", func() bool { return !alive(pid) })
	must(t, os.RemoveAll(s.path("c1")))
	if said := s.try("restore", s.path("backup"), "--config", s.path("c1.yaml")).stderr; !strings.Contains(said, "stdin") {
		t.Errorf("the restore does not say what becomes of stdin:\n%s", said)
	}
	start()

	testenv.Eventually(t, "an event says why the task that reads stdin has ended", func() bool {
		return slices.ContainsFunc(ask[[]protocol.Event](s.terminal, "events"), func(e protocol.Event) bool {
			return e.Code == protocol.EventTaskStopped && e.Job == 1 && strings.Contains(e.Message, "stdin")
		})
	})
	testenv.Eventually(t, "logs reports a loss while the task runs", func() bool { return s.try("logs", "2").code != 0 })
	s.lacks(protocol.LossMissing, "2")
	s.hepor("wait", ending)
	if first, before := s.hepor("logs", "1"), s.hepor("logs", ending); first != "first" || before != "before" {
		t.Errorf("the tasks that ended have the output %q and %q", first, before)
	}
	for _, run := range []*attached{reading, long} {
		if got := run.wait(); got.code == 0 || !strings.Contains(got.stderr, "suspended") {
			t.Errorf("a run that is cut off ends with %+v", got)
		}
	}
	s.hepor("cancel", "2")
	s.try("wait", "2")
}

// saveToken writes t's client file, for the site's cluster.
func (t terminal) saveToken(s *site, token string) {
	config, err := client.Load(s.clientFile)
	must(t, err)
	config.Token = token
	must(t, config.Save(t.clientFile))
}
