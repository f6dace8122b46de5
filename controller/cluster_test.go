package controller

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func TestRestartKeepsStateHistoryAndPorts(t *testing.T) {
	c := newCluster(t, 1, nil)
	c.roomForJobs()
	ended, waiting := c.endedJob("a"), c.do(c.submission("b")).Job
	old := c.members[0]
	if err := Run(t.Context(), old.given); err == nil || !strings.Contains(err.Error(), "a running controller") {
		t.Errorf("a second controller on the folder: %v", err)
	}
	c.stop(old)

	again := c.start(old.given)
	if again.self != old.self {
		t.Errorf("came back as %+v, not %+v", again.self, old.self)
	}
	jobs := must(again.Jobs(core.JobQuery{}))
	if len(jobs) != 1 || jobs[0].ID != ended {
		t.Errorf("history has %d jobs after the log was replayed", len(jobs))
	}
	if events := c.events(core.EventQuery{Job: ended}); len(events) != 2 {
		t.Errorf("want one submit and one cancel, got %+v", events)
	}
	if repeat := c.do(c.submission("b")).Job; repeat != waiting {
		t.Errorf("the key of job %d now gives job %d", waiting, repeat)
	}
	must(c.client().Status(t.Context()))
}

func TestControllerMovesToNewAddresses(t *testing.T) {
	c := newCluster(t, 3, nil)
	old := c.members[0] // the first controller was given no address to join
	testenv.Eventually(t, "the founder has noted the others", func() bool {
		return strings.Contains(string(must(os.ReadFile(old.folder.path(identityFile)))), c.members[2].self.API)
	})
	c.stop(old)
	f := must(lockFolder(&old.given))
	f.identity.Ports = ports{}
	check(t, errors.Join(f.save(), f.close()))
	moved := c.start(old.given)
	c.awaitAgreement(3)
	if known := c.leader().access.current().Member(old.self.Name); *known != moved.self || moved.self == old.self {
		t.Errorf("the leader knows it as %+v, not %+v", known, moved.self)
	}
}

func TestNewMemberGetsStateAndHistoryFromASnapshot(t *testing.T) {
	c := newCluster(t, 1, func(config *Config) { config.SnapshotEvery = 8 })
	c.roomForJobs()
	first := c.endedJob("first")
	for n := range 20 {
		c.endedJob(fmt.Sprint(n))
	}
	// The join must not be able to replay the first job from the log.
	testenv.Eventually(t, "the log is compacted", func() bool {
		_ = c.leader().raft.Snapshot().Error() // there may be nothing new
		stats := c.leader().raft.Stats()
		return stats["last_snapshot_index"] == stats["last_log_index"]
	})
	joined := c.join("c2")
	c.awaitAgreement(2)
	if installed := must(filepath.Glob(joined.folder.path("raft/snapshots/*"))); len(installed) == 0 {
		t.Error("the new member has no snapshot")
	}
	if job := must(joined.Job(first)); job == nil || job.State != protocol.Cancelled {
		t.Errorf("the new member's history has %+v", job)
	}
	if got, want := len(must(joined.Events(core.EventQuery{}))), len(c.events(core.EventQuery{})); got != want {
		t.Errorf("the new member has %d events, and the leader %d", got, want)
	}
}

func TestJoinRefusals(t *testing.T) {
	c := newCluster(t, 1, nil)
	stranger := c.config("c2")
	stranger.Join, stranger.KeyFile = []string{c.members[0].self.API}, filepath.Join(t.TempDir(), "other.key")
	check(t, seal.NewKey().Write(stranger.KeyFile))
	if err := Run(t.Context(), stranger); !errors.Is(err, seal.ErrWrongKey) {
		t.Errorf("with another key: %v", err)
	}
	namesake := c.config("c1")
	namesake.Join = stranger.Join
	if err := Run(t.Context(), namesake); err == nil || !strings.Contains(err.Error(), "has a controller named c1") {
		t.Errorf("with a name that is taken: %v", err)
	}
	if err := Run(t.Context(), c.config("c3")); err == nil || !strings.Contains(err.Error(), "holds no cluster") {
		t.Errorf("with neither init nor join: %v", err)
	}
	c.awaitAgreement(1)
}

func TestLeaderIsRemovedAndReplaced(t *testing.T) {
	c := newCluster(t, 3, nil)
	old := c.leader()
	check(t, c.client().RemoveMember(t.Context(), old.self.Name))
	testenv.Eventually(t, "the removed controller stops", old.ended)
	if codeOf(old.err) != protocol.Forbidden {
		t.Errorf("it stopped with %v", old.err)
	}
	c.forget(old)
	c.awaitAgreement(2)
	for _, r := range c.members {
		assertNoPeer(t, r, old.identity.ForPeers())
	}
	replacement := c.join(old.self.Name)
	c.awaitAgreement(3)
	c.agent("h1", replacement).boot()
}

func TestRemovalThatWouldLoseTheQuorumIsRefused(t *testing.T) {
	c := newCluster(t, 3, nil)
	down := c.follower()
	c.stop(down)
	remove := func(name string) error {
		return c.onLeader(func(r *running) error { return r.RemoveMember(t.Context(), "admin", name) })
	}
	if err := remove(c.follower().self.Name); codeOf(err) != protocol.Conflict {
		t.Errorf("removing a live controller while another is down: %v", err)
	}
	check(t, remove(down.self.Name))
	c.awaitAgreement(2)
}

func TestLeadershipLostDuringSubmitsGivesOneJobEach(t *testing.T) {
	c := newCluster(t, 3, nil)
	c.roomForJobs()
	old := c.leader()
	var mu sync.Mutex
	acknowledged := map[string]protocol.JobID{}
	var submitters sync.WaitGroup
	job := c.submission("").Submission
	for submitter := range 8 {
		submitters.Go(func() {
			for n, err := 0, error(nil); err == nil; n++ {
				var outcome state.Outcome
				key := fmt.Sprint(submitter, "-", n)
				outcome, err = old.Do(t.Context(), "admin", &state.Submit{Key: key, Submission: job})
				if err != nil && codeOf(err) != protocol.Unavailable {
					t.Errorf("a deposed leader answered %v", err)
				}
				mu.Lock()
				acknowledged[key] = outcome.Job
				mu.Unlock()
			}
		})
	}
	testenv.Eventually(t, "submits are under way", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(acknowledged) >= 8
	})
	c.cut(old)
	submitters.Wait()

	for key, id := range acknowledged {
		if again := c.do(c.submission(key)).Job; id != 0 && again != id {
			t.Errorf("%s was acknowledged as job %d, and is now job %d", key, id, again)
		}
	}
	c.read(func(v core.View) {
		if len(v.State().Jobs) != len(acknowledged) {
			t.Errorf("%d keys made %d jobs", len(acknowledged), len(v.State().Jobs))
		}
	})
	if err := old.Read(t.Context(), func(core.View) {}); codeOf(err) != protocol.Unavailable {
		t.Errorf("the deposed leader served a read: %v", err)
	}
}

func TestClosedPortOfTheLeaderStartsAnElectionEarly(t *testing.T) {
	c := newCluster(t, 2, nil)
	follower := c.follower()
	// A follower that merely times out asks for pre-votes, which raise no term without a majority.
	leader, term := c.leader(), follower.raft.CurrentTerm()
	c.cut(leader)
	testenv.Eventually(t, "the follower stands", func() bool { return follower.raft.CurrentTerm() > term })
}

func TestOutputOutlivesItsLeaderAndReachesWhoMissedIt(t *testing.T) {
	c := newCluster(t, 3, nil)
	a := c.agent("h1", c.members...)
	task := a.take(c.submission("a"))
	absent := c.follower()
	c.stop(absent)
	if ack := a.print(task.ID, 0, "one "); ack.Held != 4 {
		t.Fatalf("first chunk: %+v", ack)
	}
	back := c.start(absent.given)
	check(t, c.onLeader(func(r *running) error { return r.Transfer(t.Context(), "admin", back.self.Name) }))
	c.stop(c.members[0])

	if ack := a.print(task.ID, 4, "two"); ack.Held != 7 {
		t.Errorf("after the failover: %+v", ack)
	}
	if ack := a.print(task.ID, 100, "gap"); ack.Held != 7 {
		t.Errorf("a chunk past the end: %+v", ack)
	}
	id := core.OutputID{Job: task.Job, Attempt: task.ID, Stream: protocol.Stdout}
	for _, r := range c.members {
		if text := string(must(r.ReadOutput(t.Context(), id, 0, 100))); text != "one two" {
			t.Errorf("%s serves %q", r.self.Name, text)
		}
	}
	added := c.join("c4")
	testenv.Eventually(t, "a new member has fetched the output unasked", func() bool {
		data, _, _ := added.files.Read(id, 0, 100)
		return string(data) == "one two"
	})
}

func TestAgentLeavesAFollowerThatIsCutOff(t *testing.T) {
	c := newCluster(t, 3, nil)
	follower := c.follower()
	others := slices.DeleteFunc(slices.Clone(c.members), func(r *running) bool { return r == follower })
	a := c.agent("h1", append([]*running{follower}, others...)...)
	c.cut(follower)
	testenv.Eventually(t, "the agent is elsewhere", func() bool {
		return !follower.bus.admitting.Load() && a.conn.IsConnected() && a.conn.ConnectedServerName() != follower.self.Name
	})
	a.boot()
}

func TestSilenceAndStatisticsReachTheEngineAndTheAPI(t *testing.T) {
	c := newCluster(t, 1, func(config *Config) {
		config.Settings = new(protocol.DefaultSettings())
		config.Settings.Heartbeat = protocol.Duration(200 * time.Millisecond)
		config.Settings.SilentAfter = 3 * config.Settings.Heartbeat
	})
	a := c.agent("h1", c.members...)
	observe := func() (live core.Live, status orchestrator.HostStatus) {
		c.read(func(v core.View) { live, status = v.Live("h1"), v.Engine().HostStatus("h1") })
		return live, status
	}
	for range 2 {
		a.reportUntil("the host is live", func(*wire.Desired) bool {
			live, status := observe()
			return status.Agent == orchestrator.Live && !live.Silent && live.Stats != nil && live.Stats.Load == 0.25
		})
		testenv.Eventually(t, "the host is silent", func() bool {
			live, status := observe()
			return status.Agent == orchestrator.Silent && live.Silent
		})
	}
}

func TestWebhookGetsAlertsOnly(t *testing.T) {
	var first atomic.Pointer[alert]
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body alert
		if json.NewDecoder(r.Body).Decode(&body) == nil {
			first.CompareAndSwap(nil, &body)
		}
	}))
	t.Cleanup(hook.Close)
	c := newCluster(t, 1, func(config *Config) { config.Webhook = hook.URL })
	c.do(&state.Note{Kind: protocol.EventPower, Message: "routine"})
	c.do(&state.Note{Kind: protocol.EventAlert, Host: "h1", Message: "did not wake"})
	testenv.Eventually(t, "the webhook is called", func() bool { return first.Load() != nil })
	if got := first.Load(); got.Host != "h1" || got.Text != "hepor: did not wake" {
		t.Errorf("it got %+v", got)
	}
}

func TestConfigFile(t *testing.T) {
	read := func(text string) (Config, error) {
		path := filepath.Join(t.TempDir(), "controller.yaml")
		check(t, os.WriteFile(path, []byte(text), 0o600))
		config, err := ReadConfig(path)
		if err != nil {
			return config, err
		}
		return config.complete()
	}
	config := must(read("listen: 0.0.0.0\nsettings: {mode: act}\nretention: {output: 1GiB}\n" +
		"power_commands: {pdu: {on: [a], off: [b], status: [c]}}\n"))
	if config.Listen != "0.0.0.0:7420" || config.Settings.Mode != protocol.Act || config.Settings.BootsAtOnce == 0 ||
		config.Retention.Output != protocol.GiB || config.PowerCommands["pdu"].Off[0] != "b" {
		t.Errorf("read %+v", config)
	}
	if listen := must(read("")).Listen; listen != "127.0.0.1:7420" {
		t.Errorf("listens on %s by default", listen)
	}
	for text, cause := range map[string]string{
		"lisen: x":                         "lisen",
		"advertise: a:1":                   "without a port",
		"webhook: ftp://a":                 "webhook",
		"settings: {time_zone: Mars/Base}": "time_zone",
		"settings: {time_zone: Local}":     "time_zone",
		"power_commands: {pdu: {on: [a]}}": "pdu",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
