package engine_test

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// books are what the invariants need to remember.
type books struct {
	byHost  map[protocol.HostName]protocol.Energy
	byJob   map[protocol.JobID]protocol.Energy
	started map[protocol.AttemptID]bool
	jobs    jobBooks
	// seen counts what has happened, by the name of a command or of a rare event.
	seen map[string]int
	// rejected counts the engine's own commands that Apply refused.
	rejected int
	// meddled is set once something other than Hepor has raised a machine's draw.
	meddled bool
	// restored is set once a backup has been restored, which forgets what came after it.
	restored bool
	// jumped is set once the wall clock has been set.
	jumped bool
}

// open takes over the accounts as they stand.
func (b *books) open(s *state.State) {
	b.byHost, b.byJob = map[protocol.HostName]protocol.Energy{}, map[protocol.JobID]protocol.Energy{}
	b.restored = b.started != nil
	if !b.restored {
		b.started, b.seen = map[protocol.AttemptID]bool{}, map[string]int{}
	}
	b.jobs.open(s)
	for _, host := range s.Hosts {
		b.byHost[host.Name] = host.Energy.Total()
	}
	for id, job := range s.Jobs {
		b.byJob[id] = job.Energy
	}
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	lines := w.transcript
	if w.tail > 0 {
		lines = lines[max(len(lines)-w.tail, 0):]
	}
	w.t.Fatalf("%s\nat %v: %s", strings.Join(lines, "\n"), w.now, fmt.Sprintf(format, args...))
}

// checkStep fails an engine that would keep its driver busy.
func (w *world) checkStep(l *leader, now state.Time, out *engine.Output) {
	if w.faults != nil {
		*w.faults = append(*w.faults, out.Faults...)
	} else if len(out.Faults) > 0 {
		w.fail("the engine has panicked: %v", out.Faults[0])
	}
	if len(out.Batch.Entries) == 0 && out.Wake <= now {
		w.fail("the engine asks to be woken %v ago", now.Sub(out.Wake))
	}
	l.steps++
	if l.steps > 100+20*len(w.machines) {
		w.fail("the engine has stepped %d times in a second, last for %v and %v", l.steps, w.applied, l.inbox)
	}
	for _, entry := range out.Batch.Entries {
		if place, ok := entry.Command.(*state.Place); ok && l.state.Jobs[place.Job].Spec.Exclusive {
			w.checkUnoccupied(l, place)
		}
	}
}

// checkUnoccupied holds the placement of an exclusive job against all that the engine had been told by then.
func (w *world) checkUnoccupied(l *leader, place *state.Place) {
	for _, share := range place.Shares {
		blockers := w.viewOf(l, w.machine(string(share.Host))).newest.Conditions.Blockers
		if slices.ContainsFunc(blockers, func(b protocol.Blocker) bool { return b.Workload.Kind != "" }) {
			w.fail("the exclusive job %d is placed on %s, which has reported %v", place.Job, share.Host, blockers)
		}
	}
}

// checkReplicas returns the snapshot that both give.
func (w *world) checkReplicas() []byte {
	first, err := w.state.Snapshot()
	w.must(err)
	second, err := w.replica.Snapshot()
	w.must(err)
	if !bytes.Equal(first, second) {
		at := 0
		for at < min(len(first), len(second)) && first[at] == second[at] {
			at++
		}
		around := func(text []byte) []byte { return text[max(at-200, 0):min(at+100, len(text))] }
		w.fail("the replicas differ:\n%s\n%s", around(first), around(second))
	}
	return first
}

// checkResults holds the replicas together between elections, in what they record and what a snapshot leaves out.
func (w *world) checkResults(first, second *state.Result) {
	if !slices.Equal(first.Records.Energy, second.Records.Energy) ||
		!slices.Equal(first.Records.Events, second.Records.Events) || len(first.Records.Jobs) != len(second.Records.Jobs) ||
		!reflect.DeepEqual(first.Outcomes, second.Outcomes) {
		w.fail("the replicas record different things:\n%+v\n%+v", first, second)
	}
	for i, host := range w.state.Hosts {
		if twin := w.replica.Hosts[i]; host.Reserved() != twin.Reserved() || !slices.Equal(host.Booked(), twin.Booked()) {
			w.fail("the replicas differ in what is reserved or booked on %s", host.Name)
		}
	}
}

func (w *world) checkBatch(batch state.Batch, result *state.Result) {
	if w.tail == 0 { // a difference lasts, so random runs can leave this to elections and their end
		w.checkReplicas()
	}
	w.checkJobs(batch, result)
	b := &w.books
	for _, entry := range result.Records.Energy {
		b.byHost[entry.Host] = b.byHost[entry.Host].Plus(entry.Energy)
		b.byJob[entry.Job] = b.byJob[entry.Job].Plus(entry.Energy)
	}
	for _, host := range w.state.Hosts {
		if entered := b.byHost[host.Name]; entered != host.Energy.Total() {
			w.fail("the entries of %s add up to %v, and its account to %v", host.Name, entered, host.Energy.Total())
		}
		if free := w.state.Room(host); free.CPU < 0 || free.Memory < 0 || free.GPUs < 0 {
			w.fail("%s has %v reserved", host.Name, host.Reserved())
		}
		for _, step := range host.Booked() {
			if left := host.Facts.Capacity.Minus(step.Held); left.CPU < 0 || left.Memory < 0 || left.GPUs < 0 {
				w.fail("%s has %v booked", host.Name, step.Held)
			}
		}
	}
	for _, m := range w.machines {
		booked := b.byHost[m.name]
		if drawn := m.drawn + m.watts().Milli().Over(w.now-m.metered); booked.Total-booked.Estimated > drawn {
			w.fail("%s has drawn %d mJ, and %d are booked as measured", m.name, drawn, booked.Total-booked.Estimated)
		}
	}
	for _, job := range slices.Concat(w.state.JobsInOrder(), result.Records.Jobs) {
		attempts, live := w.checkService(job), 0
		for _, attempt := range job.Attempts() {
			attempts = attempts.Plus(attempt.Energy)
			if attempt.Result == nil {
				live++
			}
		}
		if live != job.Live+job.Extra {
			w.fail("job %d has %d live attempts, and counts %d and %d more", job.ID, live, job.Live, job.Extra)
		}
		if b.byJob[job.ID] != job.Energy || attempts != job.Energy {
			w.fail("job %d has %v, its entries %v and its attempts %v", job.ID, job.Energy, b.byJob[job.ID], attempts)
		}
	}
}

// checkSwitch holds a request to switch off against all that the engine had been told by then.
func (w *world) checkSwitch(l *leader, m *machine, order engine.Switch) {
	if order.Action != orchestrator.Shutdown && order.Action != orchestrator.ForceOff {
		return
	}
	intent, newest := l.state.Host(m.name).Intent, w.viewOf(l, m).newest
	switch {
	case intent == nil || intent.Phase == state.Asking || intent.ID != m.confirmed:
		w.fail("%s of %s without a committed and confirmed intent", order.Action, m.name)
	case order.Deadline == 0 || order.Deadline > l.state.Clock.Time.Add(staleFor):
		w.fail("%s of %s without a deadline within %v of a commit", order.Action, m.name, staleFor)
	case !m.config.Sleep && l.state.Host(m.name).Test.Stage == "":
		w.fail("%s of %s, which may not sleep", order.Action, m.name)
	case newest != nil && len(newest.Conditions.Blockers) > 0:
		w.fail("%s of %s, which has reported %v", order.Action, m.name, newest.Conditions.Blockers)
	}
}

// checkEmpty runs as Hepor switches a machine off. Only a lossy bus may hide a blocker until then.
func (w *world) checkEmpty(m *machine) {
	if len(m.tasks) > 0 || len(m.conditions.Blockers) > 0 && w.chaos == nil {
		w.fail("%s is switched off with %d tasks and the blockers %v", m.name, len(m.tasks), m.conditions.Blockers)
	}
}

func (w *world) checkStart(m *machine, t *task) {
	if w.books.started[t.ID] {
		w.fail("attempt %d starts twice", t.ID)
	}
	w.books.started[t.ID] = true
	w.books.noteStart(t)
	if gpus := t.Devices.GPUs; len(gpus.List()) != int(t.spec.GPUs) || gpus>>m.facts.Capacity.GPUs != 0 {
		w.fail("job %d asks for %d GPUs, and gets %v of %s", t.Job, t.spec.GPUs, gpus.List(), m.name)
	}
	for _, other := range m.tasks {
		if other != t && other.Devices.GPUs&t.Devices.GPUs != 0 {
			w.fail("the jobs %d and %d share a GPU of %s", t.Job, other.Job, m.name)
		}
		if other.Job != t.Job && (other.spec.Exclusive || t.spec.Exclusive) {
			w.fail("the jobs %d and %d share %s", t.Job, other.Job, m.name)
		}
		if other != t && len(t.spec.Ports) > 0 && slices.Equal(t.spec.Ports, other.spec.Ports) {
			w.fail("the jobs %d and %d need the same port of %s", t.Job, other.Job, m.name)
		}
	}
	capacity, used := m.facts.Capacity, m.used()
	if used.CPU > capacity.CPU*protocol.CPU(w.state.Settings.Oversubscribe) || used.Memory > capacity.Memory {
		w.fail("%s runs tasks of %v", m.name, m.used())
	}
	if !slices.Contains(t.spec.Arch, m.facts.Arch) {
		w.fail("job %d starts on %s, which is %s", t.Job, m.name, m.facts.Arch)
	}
	if !slices.Contains(t.spec.Platforms, t.Platform) || !m.facts.Platforms.Has(t.Platform) {
		w.fail("job %d starts on %s as a %s", t.Job, m.name, t.Platform)
	}
}

// checkRunning runs whenever a task starts or goes on.
func (w *world) checkRunning(m *machine, t *task) {
	for _, other := range w.machines {
		for _, twin := range other.tasks {
			if twin != t && twin.Job == t.Job && twin.Task == t.Task && !twin.halted && !t.spec.Duplicates {
				w.fail("task %d of job %d runs on %s while it runs on %s", t.Task, t.Job, m.name, other.name)
			}
		}
	}
	w.checkBudgets(m)
}

// checkBudgets runs whenever Hepor has raised a machine's draw.
func (w *world) checkBudgets(raised *machine) {
	for _, budget := range w.state.Settings.Budgets {
		counts := func(m *machine) bool { return budget.Group == "" || slices.Contains(m.config.Groups, budget.Group) }
		var drawn protocol.Watts
		for _, m := range w.machines {
			if counts(m) {
				drawn += m.admitted()
			}
		}
		if counts(raised) && drawn > budget.Watts && !w.books.meddled {
			for _, m := range w.machines {
				host := w.state.Host(m.name)
				w.say("? %s is %s at %v, and recorded as %s with %v", m.name, m.power, m.admitted(), host.Power, host.Reserved())
			}
			w.fail("%s brings the draw to %v, over the budget of %v", raised.name, drawn, budget.Watts)
		}
	}
}

// admitted is the part of a machine's draw that admission answers for. It cannot for a boot by hand, a host without
// a BMC that confirmed a shutdown and fell silent but stayed on, or a shrunk task's use beyond its size.
func (m *machine) admitted() protocol.Watts {
	if host := m.w.state.Host(m.name); host.Inferred && m.power != protocol.PowerOff {
		m.unbidden = true
	}
	if m.unbidden {
		return m.model.OffWatts
	} else if m.power != protocol.PowerOn {
		return m.watts()
	}
	load := m.conditions.Foreign.CPU
	for _, t := range m.tasks {
		use := m.use(t)
		load += min(use, cmp.Or(t.Shrunk, use))
	}
	return m.model.Watts.At(float64(load) / float64(m.facts.Capacity.CPU))
}
