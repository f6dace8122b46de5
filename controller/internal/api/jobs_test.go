package api

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

func TestAJobFromSubmitToReceipt(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	ann := l.user("ann")
	id := must(ann.Submit(ctx, command("/bin/echo", "hi")))
	if job := must(ann.Job(ctx, id)); job.State != protocol.Running || job.Name != "echo" || job.ExitCode != nil {
		t.Fatalf("after the submit: %+v", job)
	}
	var stdout, stderr strings.Builder
	followed := make(chan error)
	go func() {
		followed <- ann.Output(ctx, id, 0, client.OutputOptions{Stdout: &stdout, Stderr: &stderr, Follow: true})
	}()
	long := strings.Repeat("0123456789", 250_000)
	l.print(id, protocol.Stdout, "hi\n")
	l.print(id, protocol.Stderr, "\xff\x00")
	l.print(id, protocol.Stdout, long)
	l.finish(id, protocol.Result{Outcome: protocol.Exited, ExitCode: 3})
	l.ok(<-followed)
	if stdout.String() != "hi\n"+long || stderr.String() != "\xff\x00" {
		t.Errorf("followed %d bytes of stdout, and the stderr %q", stdout.Len(), stderr.String())
	}
	if job := must(ann.Wait(ctx, id, nil)); job.State != protocol.Failed || *job.ExitCode != 3 {
		t.Errorf("at the end: %+v", job)
	}
	receipt := must(ann.Receipt(ctx, id))
	if receipt.Energy != 5 || receipt.Source != protocol.Estimated || !receipt.Emulated ||
		!slices.Equal(receipt.Hosts, []protocol.HostShare{{Host: "h1", Attempts: 1, Energy: 5}}) {
		t.Errorf("the receipt: %+v", receipt)
	}
	if attempts := must(ann.Explain(ctx, id)).Attempts; len(attempts) != 1 || attempts[0].Reason == "" {
		t.Errorf("the explanation: %+v", attempts)
	}
	if job := must(ann.Cancel(ctx, id)); job.State != protocol.Failed {
		t.Errorf("a late cancel left it %s", job.State)
	}
	l.refused(failure(ann.Job(ctx, id+1)), protocol.NotFound, "no job 2")
	l.refused(ann.Output(ctx, id, 1, client.OutputOptions{}), protocol.NotFound, "no task 1")
}

func TestOutputStartsAfreshWithANewAttempt(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	id := must(l.admin.Submit(ctx, command("work")))
	l.print(id, protocol.Stdout, "first try\n")
	var mutex sync.Mutex
	var seen string
	note := func(text string) string {
		mutex.Lock()
		defer mutex.Unlock()
		seen += text
		return seen
	}
	followed := make(chan error)
	go func() {
		followed <- l.admin.Output(ctx, id, 0, client.OutputOptions{
			Stdout: writerOf(note), Follow: true, Restarted: func(protocol.HostName) { note("[again]") },
		})
	}()
	testenv.Eventually(t, "the first output arrives", func() bool { return note("") != "" })
	l.finish(id, protocol.Result{Outcome: protocol.Lost, ExitCode: 137})
	l.print(id, protocol.Stdout, "second\n")
	l.finish(id, protocol.Result{Outcome: protocol.Exited})
	l.ok(<-followed)
	if seen != "first try\n[again]second\n" {
		t.Errorf("followed %q", seen)
	}
}

type writerOf func(string) string

func (w writerOf) Write(data []byte) (int, error) {
	w(string(data))
	return len(data), nil
}

func TestAWaitingJobSaysWhy(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	l.ok(l.admin.Drain(ctx, "h1", ""))
	id := must(l.admin.Submit(ctx, command("true")))
	var reason protocol.WaitReason
	l.ok(l.admin.Output(ctx, id, 0, client.OutputOptions{Waiting: func(why protocol.WaitReason) { reason = why }}))
	if job := must(l.admin.Job(ctx, id)); job.State != protocol.Pending || reason.WaitingCode == "" ||
		job.WaitReason != reason {
		t.Errorf("the job is %s, for %q; its output says %q", job.State, job.Waiting, reason)
	}
	if job := must(l.admin.Cancel(ctx, id)); job.State != protocol.Cancelled || *job.ExitCode == 0 {
		t.Errorf("after a cancel: %+v", job)
	}
}

func TestAnotherUsersJobIsRefused(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	ann, bobToken := l.user("ann"), l.token("bob", protocol.RoleUser)
	bob := l.client(bobToken, l.first)
	id := must(ann.Submit(ctx, protocol.JobSpec{
		Script: "echo private-script", Command: []string{"private-argument"},
		Platforms: []protocol.Platform{protocol.Process, protocol.Container}, Image: "private-image",
		Mounts:   []protocol.Mount{{Source: "/private", Target: "/private"}},
		Variants: map[protocol.Arch]protocol.Variant{protocol.ARM64: {Image: "private-variant"}},
	}))
	for range 2 { // while it runs, and from history
		l.refused(failure(bob.Cancel(ctx, id)), protocol.Forbidden, "ann's")
		l.refused(bob.Output(ctx, id, 0, client.OutputOptions{}), protocol.Forbidden, "ann's")
		for _, path := range []string{"?all=true", "/1", "/1/explanation", "/1/receipt"} {
			if text := must(l.first.raw(bobToken, "GET", jobsPath+path, "")); strings.Contains(text, "private") ||
				!strings.Contains(text, `"ann"`) {
				t.Errorf("bob reads at %s: %s", path, text)
			}
		}
		for _, entitled := range []*client.Client{ann, l.admin} {
			if spec := must(entitled.Explain(ctx, id)).Spec; spec == nil || spec.Command[0] != "private-argument" {
				t.Errorf("the owner or administrator reads %+v", spec)
			}
		}
		if !must(ann.Job(ctx, id)).State.Ended() {
			l.finish(id, protocol.Result{Outcome: protocol.NotStarted, ExitCode: 127, Message: "no private-program"})
		}
	}
}

func TestARepeatedKeyGivesOneJob(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	ann := l.user("ann")
	first, again := must(ann.SubmitOnce(ctx, command("a"), "key")), must(ann.SubmitOnce(ctx, command("a"), "key"))
	others := must(l.admin.SubmitOnce(ctx, command("a"), "key"))
	if jobs := must(ann.Jobs(ctx, client.JobQuery{All: true})); first != again || others == first || len(jobs) != 2 {
		t.Errorf("got the IDs %d, %d and %d, and %d jobs", first, again, others, len(jobs))
	}
}

func TestRefusedJobsLeaveNothingBehind(t *testing.T) {
	l := newTestCluster(t)
	ann := l.token("ann", protocol.RoleUser)
	for _, bad := range []struct {
		body, words string
		code        protocol.Code
	}{
		{`{"command": ["x"], "cores": 64}`, "no host could ever fit", protocol.Invalid},
		{`{"command": ["x"], "coers": 1}`, `"coers"`, protocol.Invalid},
		{`{"command": ["x"], "cores": "many"}`, "not a number of cores", protocol.Invalid},
		{`{"command": ["x"], "tasks": 100001}`, "limit of 100000", protocol.Invalid},
		{`{"command": ["x"]} {}`, "text follows", protocol.Invalid},
		{`{}`, "nothing to run", protocol.Invalid},
		{``, "body is required", protocol.Invalid},
		{strings.Repeat("[", 100_000), "depth", protocol.Invalid},
		{`{"command": ["x"], "priority": 1}`, "needs the role admin", protocol.Forbidden},
		{`{"command": ["x"], "hosts": ["h1"], "maintenance": true}`, "needs the role admin", protocol.Forbidden},
		{fmt.Sprintf(`{"script": %q}`, strings.Repeat("x", 600_000)), "limit of 512 KiB", protocol.TooLarge},
		{strings.Repeat(" ", 9<<20), "limit of 8.0 MiB", protocol.TooLarge},
	} {
		l.refused(failure(l.first.raw(ann, "POST", jobsPath, bad.body)), bad.code, bad.words)
	}
	if jobs := must(l.first.raw(ann, "GET", jobsPath+"?all=true", "")); jobs != "[]\n" {
		t.Errorf("stored %s", jobs)
	}
	if id := must(l.first.raw(ann, "POST", jobsPath, `{"command": ["x"], "priority": -1}`)); id != "{\"id\":\"1\"}\n" {
		t.Errorf("the shortest job got %s", id)
	}
}

func TestAUserWithoutAnAccountIsRefusedOnRealHosts(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	l.boot("real", here, false)
	job := protocol.JobSpec{Command: []string{"id"}, Hosts: []protocol.HostName{"real"}}
	l.refused(failure(l.admin.Submit(ctx, job)), protocol.Forbidden, "no Unix account")
	l.ok(failure(l.user("ann").Submit(ctx, job)))
	l.refused(l.admin.AddUser(ctx, protocol.User{Name: "eve", Role: protocol.RoleUser, Account: "root"}),
		protocol.Invalid, "--root")
}

func TestJobsAreListedAcrossPagesAndHistory(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	const count = 1010
	for range count {
		must(l.first.raw(l.adminToken, "POST", jobsPath, `{"command": ["x"]}`))
	}
	for _, id := range []protocol.JobID{1, 10, 11, 12, count} {
		must(l.admin.Cancel(ctx, id))
	}
	all := must(l.admin.Jobs(ctx, client.JobQuery{All: true}))
	for i, job := range all {
		if job.ID != protocol.JobID(count-i) {
			t.Fatalf("job %d is at place %d", job.ID, i)
		}
	}
	live := must(l.admin.Jobs(ctx, client.JobQuery{}))
	cancelled := must(l.admin.Jobs(ctx, client.JobQuery{State: protocol.Cancelled, Limit: 3}))
	if len(all) != count || len(live) != count-5 || len(cancelled) != 3 || cancelled[2].ID != 11 {
		t.Errorf("listed %d in all, %d live, and as cancelled %+v", len(all), len(live), cancelled)
	}
}

func TestAPageHoldsTheNewestJobsThatMatch(t *testing.T) {
	jobs := map[protocol.JobID]*state.Job{}
	for id := protocol.JobID(1); id <= 1000; id++ {
		jobs[id] = &state.Job{ID: id, State: []protocol.JobState{protocol.Pending, protocol.Running}[id%2]}
	}
	page := (&listJobsInput{State: protocol.Running, Before: 901, Limit: 3}).newest(jobs)
	if len(page) != 3 || page[0].ID != 899 || page[1].ID != 897 || page[2].ID != 895 {
		t.Errorf("the page is %+v", page)
	}
}

func TestLimitsBindEachUserAlone(t *testing.T) {
	l := newTestCluster(t, func(limits *limits) {
		limits.queue = queueSize{jobs: 2, tasks: 10, size: protocol.KiB}
		limits.rate, limits.burst = 1e-6, 20
	})
	ctx, ann, bob := t.Context(), l.user("ann"), l.user("bob")
	l.refused(failure(ann.Submit(ctx, protocol.JobSpec{Script: "x", Tasks: 11})), protocol.TooMany, "10 tasks")
	l.refused(failure(ann.Submit(ctx, command(strings.Repeat("x/", 1000)))), protocol.TooMany, "1.0 KiB")
	vm := protocol.JobSpec{Guest: &protocol.Guest{Disk: "/disk", CloudInit: strings.Repeat("x", 2000)}}
	l.refused(failure(ann.Submit(ctx, vm)), protocol.TooMany, "1.0 KiB")
	must(ann.Submit(ctx, command("a")))
	must(ann.Submit(ctx, command("b")))
	l.refused(failure(ann.Submit(ctx, command("c"))), protocol.TooMany, "2 unfinished jobs")
	for range 14 {
		must(ann.Me(ctx))
	}
	l.refused(failure(ann.Me(ctx)), protocol.TooMany, "requests a second")
	must(bob.Submit(ctx, command("d")))
}
