package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// upgrade is a site that begins with the programs of release 1.
type upgrade struct {
	*site
	old         string
	client      *client.Client
	controllers map[string]*daemon
	stream      *jobStream
}

var upgradedControllers = []string{"c1", "c2", "c3"}

// run starts a program of release 1, or with no folder of this release.
func (u *upgrade) run(folder string, args ...string) *daemon {
	command := u.command(context.Background(), args...)
	if folder != "" {
		command.Path = filepath.Join(folder, "hepor")
		command.Args[0] = command.Path
	}
	return startDaemon(u.TB, command)
}

func (u *upgrade) runOld(args ...string) {
	u.Helper()
	d := u.run(u.old, args...)
	<-d.ended
	if code := d.command.ProcessState.ExitCode(); code != 0 {
		u.Fatalf("release 1's hepor %v: exit code %d", args, code)
	}
}

func (u *upgrade) start(folder, name string, keys ...string) {
	u.Helper()
	ready := u.path(name, controller.ReadyFile)
	must(u, os.RemoveAll(ready))
	u.controllers[name] = u.run(folder, "controller", "run", "--config", u.configure(name, keys...))
	u.controllers[name].awaitFile(ready)
}

func startRelease1(t *testing.T) *upgrade {
	u := &upgrade{site: newSite(t), old: testenv.Release(t, testenv.Release1), controllers: map[string]*daemon{}}
	u.start(u.old, "c1", "init: true")
	config, err := client.Load(u.clientFile)
	must(t, err)
	for _, name := range upgradedControllers[1:] {
		u.start(u.old, name, "join: ["+config.Addresses[0]+"]")
		text, err := os.ReadFile(u.path(name, controller.ReadyFile))
		config.Addresses = append(config.Addresses, decoded[protocol.Endpoints](t, text, err).API)
	}
	must(t, config.Save(u.clientFile))
	u.client = u.api()
	u.configureAgent("first")
	u.runOld("agent", "join", config.Addresses[0], "--token", u.hepor("join-token"), "--config", u.path("agent.yaml"))
	u.run(u.old, "agent", "run", "--config", u.path("agent.yaml"))
	testenv.Eventually(t, "the host is up", func() bool {
		host, err := u.client.Host(t.Context(), "h1")
		return err == nil && host.Boot != ""
	})
	return u
}

// jobStream keeps a few jobs under way, each of which notes its number in a file when it runs.
type jobStream struct {
	stop func()

	mu    sync.Mutex
	ids   []protocol.JobID
	ended int
}

func (u *upgrade) startStream() {
	ctx, cancel := context.WithCancel(u.Context())
	var all sync.WaitGroup
	s := &jobStream{stop: func() { cancel(); all.Wait() }}
	u.stream = s
	u.Cleanup(s.stop)
	for range 3 {
		all.Go(func() {
			for count := 0; ctx.Err() == nil && count < 300; count++ {
				if err := s.runOne(u); err != nil {
					u.Error(err)
					return
				}
			}
		})
	}
}

func (s *jobStream) runOne(u *upgrade) error {
	ctx, cancel := context.WithTimeout(u.Context(), commandPatience)
	defer cancel()
	api := u.client.Patient(func(error) {})
	script := `echo $HEPOR_JOB_ID >>"$0"; sleep 0.3; echo done $HEPOR_JOB_ID`
	id, err := api.Submit(ctx, protocol.JobSpec{Command: []string{"/bin/sh", "-c", script, u.path("runs")}})
	if err != nil {
		return fmt.Errorf("submit: %w", err)
	}
	s.mu.Lock()
	s.ids = append(s.ids, id)
	s.mu.Unlock()
	job, err := api.Wait(ctx, id, func(protocol.Job) {})
	if err != nil || job.State != protocol.Succeeded {
		return fmt.Errorf("job %d is %s: %w", id, job.State, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended++
	return nil
}

// awaitProgress waits until more jobs have ended than were under way.
func (u *upgrade) awaitProgress() {
	u.Helper()
	ended := func() int {
		u.stream.mu.Lock()
		defer u.stream.mu.Unlock()
		return u.stream.ended
	}
	goal := ended() + 8
	testenv.Eventually(u, "more jobs end", func() bool { return ended() >= goal || u.Failed() })
}

// awaitAgreement asks a controller until all three stand at one index, and requires one hash there.
func (u *upgrade) awaitAgreement(asked string) (members []protocol.Member) {
	u.Helper()
	config, err := client.Load(u.clientFile)
	must(u, err)
	config.Addresses = config.Addresses[slices.Index(upgradedControllers, asked):][:1]
	api, err := client.New(config)
	must(u, err)
	defer api.Close()
	testenv.Eventually(u, "the controllers stand at one index", func() bool {
		members, err = api.Members(u.Context())
		return err == nil && len(members) == 3 && !slices.ContainsFunc(members, func(m protocol.Member) bool {
			return m.Failure != "" || m.Applied != members[0].Applied
		})
	})
	if members[0].Hash != members[1].Hash || members[1].Hash != members[2].Hash {
		u.Fatalf("the replicas differ: %+v", members)
	}
	return members
}

func (u *upgrade) lead(name string) {
	u.Helper()
	testenv.Eventually(u, name+" leads", func() bool {
		_ = u.client.Transfer(u.Context(), name) // the status tells
		status, err := u.client.Status(u.Context())
		return err == nil && status.Leader == name
	})
	u.awaitProgress()
}

func (u *upgrade) replace(name string) {
	u.Helper()
	if code := u.controllers[name].stop(syscall.SIGTERM); code != 0 {
		u.Fatalf("release 1's %s had stopped with the exit code %d", name, code)
	}
	u.start("", name)
	u.awaitProgress()
}

func TestARollingUpgradeFromRelease1LosesNothing(t *testing.T) {
	t.Parallel()
	u := startRelease1(t)
	across := u.hepor("submit", "--", "sh", "-c", heldScript, u.dir)
	u.startStream()
	u.awaitProgress()

	u.replace("c1")
	u.lead("c2")
	u.awaitAgreement("c1")
	u.lead("c1") // release 1 must be able to follow this one
	if members := u.awaitAgreement("c1"); members[0].Version == members[1].Version || members[1].Version == "" {
		t.Errorf("the versions are not shown: %+v", members)
	}
	if said := u.try("doctor").stdout; strings.Contains(said, "different states") || !strings.Contains(said, "c2 runs") {
		t.Errorf("in a mixed cluster the doctor says:\n%s", said)
	}

	// Release 1 must also read this one's snapshot, and lead on from it.
	u.controllers["c3"].stop(syscall.SIGTERM)
	u.snapshot("c1")
	u.start(u.old, "c3")
	u.replace("c2")
	u.lead("c3")
	if members := u.awaitAgreement("c2"); members[0].Format != int(state.Format1) {
		t.Errorf("the format has changed under release 1: %+v", members)
	}
	u.replace("c3")
	testenv.Eventually(t, "the cluster takes up the latest format", func() bool {
		return u.awaitAgreement("c3")[0].Format == int(state.LatestFormat)
	})
	u.awaitProgress()
	u.stream.stop()
	must(t, os.WriteFile(u.path("release"), nil, 0o600))
	u.hepor("wait", across)
	u.awaitAgreement("c1")
	u.requireEachJobRanOnce(across)
}

func (u *upgrade) requireEachJobRanOnce(across string) {
	text, err := os.ReadFile(u.path("runs"))
	must(u, err)
	var want []string
	for _, id := range u.stream.ids {
		want = append(want, id.String())
	}
	ran := strings.Fields(string(text))
	if !slices.Equal(slices.Sorted(slices.Values(ran)), slices.Sorted(slices.Values(want))) {
		u.Errorf("the jobs %v were submitted, and %v ran", want, ran)
	}
	if starts, _ := os.ReadFile(u.path("starts")); len(strings.Fields(string(starts))) != 1 {
		u.Errorf("job %s started as the processes %q", across, starts)
	}
	for _, name := range upgradedControllers { // each has its own history and output
		must(u, u.client.Transfer(u.Context(), name))
		for _, id := range []string{want[0], want[len(want)/2], want[len(want)-1]} {
			if said := u.hepor("logs", id); said != "done "+id {
				u.Errorf("job %s printed %q", id, said)
			}
		}
		if jobs := ask[[]protocol.Job](u.terminal, "jobs", "--all"); len(jobs) != len(want)+1 {
			u.Errorf("%s knows %d jobs of %d", name, len(jobs), len(want)+1)
		}
	}
	for _, event := range ask[[]protocol.LoggedEvent](u.terminal, "events", "--kind", "alert") {
		if !strings.Contains(event.Message, fillerCause) {
			u.Errorf("the upgrade raised an alert at %s: %s", event.Time.Format(time.TimeOnly), event.Message)
		}
	}
}
