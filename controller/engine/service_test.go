package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// serve plays the verbs about services. A service's content is a word, such as v2, and its hash is that word. Replicas
// pass their probes after 3 s, but those of "crash..." exit after 5 s and those of "deaf..." never pass.
func (l line) serve(verb string) bool {
	w := l.w
	job := func() protocol.JobID { return protocol.JobID(w.number(l.words[0])) }
	var command state.Command
	switch verb {
	case "service": // service CONTENT [replicas=1-4] [metric=NAME]
		command = &state.Submit{Submission: l.content(l.words[0])}
	case "roll": // roll JOB CONTENT
		command = &state.UpdateService{Job: job(), Submission: l.content(l.words[1])}
	case "rollback":
		command = &state.RollBack{Job: job()}
	case "bound": // bound JOB replicas=2
		least, most := l.bounds()
		command = &state.ScaleService{Job: job(), Min: least, Max: most}
	case "add-replica": // add-replica JOB [on=HOST] [replaces=TASK]
		add := &state.AddReplica{Job: job(), Host: protocol.HostName(l.option("on", "")), Cause: "asked for"}
		if old := l.option("replaces", ""); old != "" {
			add.Replaces = new(w.number(old))
		}
		command = add
	case "retire": // retire JOB TASK
		command = &state.RetireReplica{Job: job(), Task: w.number(l.words[1]), Cause: "asked for"}
	case "sicken", "crash": // crash JOB TASK
		if attempt := w.state.Running(job(), w.number(l.words[1])); attempt != nil {
			w.machine(string(attempt.Host)).harm(attempt.ID, verb)
		}
		return true
	case "replicas":
		w.showReplicas(w.state.Jobs[job()])
		return true
	default:
		return false
	}
	w.request("ada", command)
	return true
}

func (l line) bounds() (least, most int) {
	var bounds protocol.ReplicasEntry
	l.parse(l.option("replicas", "1"), &bounds)
	return *bounds.Min, *bounds.Max
}

func (l line) content(word string) state.Submission {
	service := &protocol.ServiceSpec{Drain: protocol.Duration(10 * time.Second)}
	service.Min, service.Max = l.bounds()
	service.Health.StartWithin = protocol.Duration(time.Minute)
	if metric := l.option("metric", ""); metric != "" {
		service.Load = protocol.LoadSource{Metric: metric, Path: "/metrics"}
	}
	spec := protocol.JobSpec{Name: "web", Command: []string{word}, Exclusive: l.flag("exclusive"), Service: service}
	l.parse(l.option("cores", "1"), &spec.Cores)
	return state.Submission{Owner: "ada", Spec: spec.WithDefaults(protocol.AMD64), Hash: protocol.SpecHash(word)}
}

// startReplica runs a task of a service.
func (m *machine) startReplica(t *task) {
	content := string(t.Spec)
	t.left, t.result = 1000*time.Hour, protocol.Result{Outcome: protocol.Exited, ExitCode: 1}
	if m.faults[cannotStart] {
		t.left, t.result = 0, protocol.Result{Outcome: protocol.HostFault, Message: "the disk is full"}
	} else if strings.HasPrefix(content, "crash") {
		t.left = 5 * time.Second
	}
	m.core.SetReplicaAddress(t.ID, fmt.Sprint(m.name, ":", t.ID))
	m.announce(t)
	m.goOn(t)
	m.then(3*time.Second, func() {
		failure := ""
		if strings.HasPrefix(content, "deaf") {
			failure = "nothing listens on its port"
		}
		m.core.Probed(t.ID, failure, 3)
		m.step()
	})
}

func (m *machine) harm(id protocol.AttemptID, verb string) {
	switch {
	case m.core == nil:
	case verb == "crash":
		m.finish(id, protocol.Result{Outcome: protocol.Exited, ExitCode: 1})
	default:
		for range 3 {
			m.core.Probed(id, "it answered with status 500", 3)
		}
		m.step()
	}
}

func (w *world) showReplicas(job *state.Job) {
	var serving []string
	for i := range job.Tasks {
		if job.Serving(i) {
			attempt := job.Tasks[i].Attempt
			serving = append(serving, fmt.Sprintf("%d:%s@%s", i, attempt.Submission().Hash, attempt.Host))
		}
	}
	w.say("%s", strings.TrimSpace(fmt.Sprintf("? serving %v of %d. %s", serving, len(job.Replicas()),
		w.leader.engine.Waiting(job).Waiting)))
}

// checkService runs after every batch. It returns the energy of the attempts that the job has forgotten.
func (w *world) checkService(job *state.Job) (forgotten protocol.Energy) {
	service := job.Service
	if service == nil {
		return forgotten
	}
	pending := 0
	for i, task := range job.Tasks {
		if task.State == protocol.Pending {
			pending++
		}
		if old := service.Replicas[i].Replaces; old != nil && !job.Cancelled && (!job.Active(i) || !job.Active(*old)) {
			w.fail("replica %d of service %d replaces %d, and one of them is gone", i, job.ID, *old)
		}
		if task.State == protocol.Running && job.Outdated(i) && task.Attempt.Submission() == &job.Submission {
			w.fail("service %d has lost the revision of replica %d", job.ID, i)
		}
	}
	switch {
	case pending != job.Waiting:
		w.fail("service %d has %d pending replicas, and counts %d", job.ID, pending, job.Waiting)
	case !job.Cancelled && job.TargetReplicas() == 0:
		w.fail("service %d has no replica", job.ID)
	case len(job.Earlier) > 20 || len(service.Others) > len(job.Tasks)+1:
		w.fail("service %d keeps %d attempts and %d revisions", job.ID, len(job.Earlier), len(service.Others))
	}
	for _, used := range service.Pruned {
		forgotten = forgotten.Plus(used.Energy)
	}
	return forgotten
}

func TestAServiceThatAlwaysFailsStaysSmallAndTrainsNothing(t *testing.T) {
	w := newWorld(t)
	w.do("hosts a +awake; service crash replicas=2; wait 3h")
	job := w.state.Jobs[1]
	// Each replica fails 9 times while its back-off grows to 5 minutes, and then 33 times more.
	if restarts := job.Service.Restarts; restarts < 80 || restarts > 90 || len(job.Tasks) != 2 {
		t.Errorf("%d restarts in %d slots", restarts, len(job.Tasks))
	}
	if runs := w.models().Runtimes.Predict(job.Features()).Runs; runs != 0 {
		t.Errorf("the runtime model has %d runs of it", runs)
	}
}

func TestReplicasLeaveAHostAheadOfItsMaintenance(t *testing.T) {
	w := newWorld(t)
	w.do("hosts a; hosts b +off; service v1; wait 5s")
	from := w.wall().Add(2 * time.Hour)
	window := protocol.MaintenanceWindow{From: from, Until: from.Add(time.Hour), Hosts: []protocol.HostName{"a"}}
	w.request("admin", &state.AddWindow{Window: window})
	job := w.state.Jobs[1]
	w.do("wait 90m")
	if len(job.Tasks) != 1 {
		w.fail("the replica leaves too soon")
	}
	if w.runUntil(time.Hour, func() bool { return !slices.ContainsFunc(job.Replicas(), job.Serving) }) {
		w.fail("no replica serves")
	}
	if !job.Serving(1) || job.Tasks[1].Attempt.Host != "b" || job.Live != 1 {
		w.fail("the service is %+v", job.Service)
	}
}

// TestRandomServices mixes faults with changes to two services, then requires that each settles as it was last told.
func TestRandomServices(t *testing.T) {
	for seed := range *seeds / 3 {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			w, random := newWorld(t), rand.New(rand.NewPCG(uint64(seed), 1))
			pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
			w.do("hosts a b c; hosts d e +off; set boots_per_day=999")
			w.do("service v replicas=2-4; service v replicas=1 +exclusive; wait 1s")
			w.chaos = random
			for step := range 60 {
				host, job, task := pick(" a", " b", " c", " d", " e"), pick("1", "1", "2"), pick(" 0", " 1", " 2", " 3")
				same := map[string]string{"1": " replicas=" + pick("1", "2-4", "5"), "2": " replicas=1-2 +exclusive"}[job]
				verb := pick(
					fmt.Sprint("roll ", job, " ", pick("v", "v", "crash", "deaf"), step, same), "rollback "+job,
					"bound 1 replicas="+pick("1", "2-4", "5"), "add-replica "+job+" on="+host[1:],
					"add-replica "+job+" replaces="+task[1:], "retire "+job+task, pick("crash ", "sicken ")+job+task,
					pick("drain", "resume", "power-on", "restart-agent")+host, "elect", "submit 1m cores=2",
					"fault cut-off"+host+"; wait 2m; mend cut-off"+host,
				)
				w.say("> %s", verb)
				w.do(verb)
				w.run(time.Duration(random.IntN(2)*random.IntN(40_000)+random.IntN(50)) * time.Millisecond)
			}
			w.do("wait 5m")
			w.chaos = nil
			w.do("thaw; resume a; resume b; resume c; resume d; resume e")
			w.do("roll 1 last replicas=3; roll 2 last replicas=1 +exclusive; wait 20m; replicas 1; replicas 2")
			for id, want := range map[protocol.JobID]int{1: 3, 2: 1} {
				job := w.state.Jobs[id]
				stale := slices.ContainsFunc(job.Replicas(), func(i int) bool { return !job.Serving(i) || job.Outdated(i) })
				if stale || job.Live != want || job.Waiting > 0 || job.Service.Updating || job.Hash != "last" {
					w.fail("service %d has not settled: %+v", id, job.Service)
				}
			}
			w.do("cancel 1; cancel 2; wait 5m")
			if len(w.state.Jobs) > 0 || w.books.rejected > 20 {
				w.fail("%d jobs are left, and %d commands of the engine were rejected", len(w.state.Jobs), w.books.rejected)
			}
		})
	}
}
