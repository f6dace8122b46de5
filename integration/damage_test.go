package integration

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// damages are what befalls files. Each is given a word in the file, and a nil result removes it.
var damages = map[string]func(content []byte, word string) []byte{
	"gone":    func([]byte, string) []byte { return nil },
	"emptied": func([]byte, string) []byte { return []byte{} },
	"cut":     func(content []byte, _ string) []byte { return content[:min(len(content)/2, 10_000)] },
	"zeroed":  func(content []byte, _ string) []byte { return make([]byte, len(content)) },
	"one bit off": func(content []byte, word string) []byte {
		return bytes.ReplaceAll(content, []byte(word), append([]byte(word[:len(word)-1]), word[len(word)-1]^1))
	},
}

// damage harms the one file that a pattern matches, and returns a function that mends it.
func damage(tb testing.TB, how, pattern, word string) (mend func()) {
	tb.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) != 1 {
		tb.Fatalf("%s matches %q", pattern, paths)
	}
	good, err := os.ReadFile(paths[0])
	must(tb, err)
	switch bad := damages[how](good, word); {
	case bad == nil:
		must(tb, os.Remove(paths[0]))
	case bytes.Equal(bad, good):
		tb.Fatalf("%s lacks %q", paths[0], word)
	default:
		must(tb, os.WriteFile(paths[0], bad, 0o600))
	}
	return func() { must(tb, os.WriteFile(paths[0], good, 0o600)) }
}

func TestADamagedControllerSaysWhatToDoOrMendsItself(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ctl := s.startController("c1", "init: true")
	s.startAgent("first")
	ended := s.hepor("submit", "--name", "marker", "--", "echo", "kept")
	s.hepor("wait", ended)
	s.snapshot("c1")
	s.hepor("submit", "--hold", "--name", "latest", "--", "true")
	s.hepor("backup", s.path("backup"))
	ctl.stop(syscall.SIGTERM)

	for how := range damages {
		for file, word := range map[string]string{
			"raft/raft.db": "latest", "raft/snapshots/*/state.bin": "marker", "raft/snapshots/*/meta.json": `"Term":2`,
		} {
			mend := damage(t, how, s.path("c1", file), word)
			s.refuses("restore a backup", "controller", "run", "--config", s.path("c1.yaml"))
			mend()
		}
		sealed, err := os.ReadFile(s.path("backup"))
		must(t, err)
		mend := damage(t, how, s.path("backup"), string(sealed[len(sealed)/2:][:8]))
		s.refuses("read the backup", "restore", s.path("backup"), "--config", s.configure("restored"))
		mend()
	}
	for _, how := range []string{"one bit off", "cut"} {
		damage(t, how, s.path("c1", "history.db"), "marker")
		ctl = s.startController("c1")
		if job := ask[protocol.Explanation](s.terminal, "explain", ended); job.Name != "marker" {
			t.Errorf("with its history %s, it has %+v", how, job)
		}
		ctl.stop(syscall.SIGKILL)
	}
}

func TestADamagedMemberOfThreeRecoversFromTheOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.startController("c1", "init: true")
	join := "join: [" + ask[[]protocol.Member](s.terminal, "controller", "list")[0].API + "]"
	s.startController("c2", join)
	third := s.startController("c3", join)
	s.startAgent("first")
	s.hepor("run", "--name", "marker", "--", "echo", "kept")
	s.snapshot("c3")
	third.stop(syscall.SIGTERM)

	damage(t, "one bit off", s.path("c3", "raft", "snapshots", "*[0-9]", "state.bin"), "marker")
	third = s.startController("c3", join)
	s.hepor("controller", "transfer", "c3")
	if jobs := s.hepor("jobs", "--all"); !strings.Contains(jobs, "marker") {
		t.Errorf("with another's snapshot it has the jobs\n%s", jobs)
	}
	third.stop(syscall.SIGTERM)

	damage(t, "cut", s.path("c3", "raft", "raft.db"), "")
	s.refuses(`run "hepor controller remove"`, "controller", "run", "--config", s.path("c3.yaml"))
	s.hepor("controller", "remove", "c3")
	must(t, os.RemoveAll(s.path("c3")))
	s.startController("c3", join)
	testenv.Eventually(t, "it has fetched the output", func() bool { return len(sizes(s.path("c3"), "stdout")) == 1 })
	s.hepor("controller", "transfer", "c3")
	jobs, output := s.hepor("jobs", "--all"), s.hepor("logs", "1")
	if !strings.Contains(jobs, "marker") || output != "kept" {
		t.Errorf("it has the output %q, and the jobs\n%s", output, jobs)
	}
}

func TestAnAgentWithADamagedMemoryStartsNoAttemptTwice(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.startController("c1", "init: true")
	agent := s.startAgent("first")
	c := &cluster{terminal: s.terminal, api: s.api()}
	for _, how := range []string{"gone", "cut", "one bit off"} {
		survivor := c.hold()
		agent.stop(syscall.SIGTERM)
		damage(t, how, s.path("agent", "memory.json"), `"id"`)
		agent = s.runAgent()
		s.hepor("run", "--", "true")
		survivor.finish(1)

		running, ending := c.hold(), c.hold()
		agent.stop(syscall.SIGKILL)
		must(t, os.RemoveAll(s.path("agent", "memory.json.copy")))
		ending.release()
		testenv.Eventually(t, "a task ends unseen", s.agentHasResult)
		damage(t, how, s.path("agent", "memory.json"), `"id"`)
		agent = s.runAgent()
		ending.finish(1)
		testenv.Eventually(t, "the other runs again", func() bool { return len(c.explain(running.id).Attempts) == 2 })
		running.finish(2)
		testenv.Eventually(t, "the agent clears up", func() bool { return len(sizes(s.path("agent"), "status.json")) == 0 })
	}

	agent.stop(syscall.SIGTERM)
	for _, bad := range [][2]string{{"version", "remove that file"}, {"identity.json", "hepor host remove"}} {
		damage(t, "zeroed", s.path("agent", bad[0]), "")
		s.refuses(bad[1], "agent", "run", "--config", s.path("agent.yaml"))
		must(t, os.Remove(s.path("agent", bad[0])))
	}
	s.hepor("host", "remove", "h1")
	s.startAgent("first")
	s.hepor("run", "--", "true")
}
