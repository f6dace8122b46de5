package engine_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/internal/engine"
	"github.com/heporcloud/hepor/internal/engine/orchestrator"
	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

// books are what the invariants need to remember.
type books struct {
	byHost  map[protocol.HostName]protocol.Energy
	byJob   map[protocol.JobID]protocol.Energy
	started map[protocol.AttemptID]bool
	// rejected counts the engine's own commands that Apply refused.
	rejected int
	// meddled is set once something other than Hepor has raised a machine's draw.
	meddled bool
}

// open takes over the accounts as they stand.
func (b *books) open(s *state.State) {
	b.byHost, b.byJob = map[protocol.HostName]protocol.Energy{}, map[protocol.JobID]protocol.Energy{}
	if b.started == nil {
		b.started = map[protocol.AttemptID]bool{}
	}
	for _, host := range s.Hosts {
		b.byHost[host.Name] = host.Energy.Total()
	}
	for id, job := range s.Jobs {
		b.byJob[id] = job.Energy
	}
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s\nat %v: %s", strings.Join(w.transcript, "\n"), w.now, fmt.Sprintf(format, args...))
}

// checkStep fails an engine that would keep its driver busy.
func (w *world) checkStep(l *leader, now state.Time, out *engine.Output) {
	if len(out.Batch.Entries) == 0 && out.Wake <= now {
		w.fail("the engine asks to be woken %v ago", now.Sub(out.Wake))
	}
	if l.steps++; l.steps > 100+20*len(w.machines) {
		w.fail("the engine has stepped %d times in a second", l.steps)
	}
}

func (w *world) checkReplicas() {
	first, err := w.state.Hash()
	w.must(err)
	second, err := w.replica.Hash()
	w.must(err)
	if first != second {
		w.fail("the replicas differ")
	}
}

func (w *world) checkBatch(result *state.Result) {
	if w.chaos == nil { // a difference lasts, so random runs can leave this to elections
		w.checkReplicas()
	}
	b := &w.books
	for _, entry := range result.Records.Energy {
		b.byHost[entry.Host] = b.byHost[entry.Host].Plus(entry.Energy)
		b.byJob[entry.Job] = b.byJob[entry.Job].Plus(entry.Energy)
	}
	for _, host := range w.state.Hosts {
		if entered := b.byHost[host.Name]; entered != host.Energy.Total() {
			w.fail("the entries of %s add up to %v, and its account to %v", host.Name, entered, host.Energy.Total())
		}
		if free := w.state.Room(host); free.CPU < 0 || free.Memory < 0 {
			w.fail("%s has %v reserved", host.Name, host.Reserved())
		}
	}
	for _, job := range slices.Concat(w.state.JobsInOrder(), result.Records.Jobs) {
		attempts, live := w.checkService(job), 0
		for _, attempt := range job.Attempts() {
			if attempts = attempts.Plus(attempt.Energy); attempt.Result == nil {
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
func (w *world) checkSwitch(m *machine, order engine.Switch) {
	if order.Action != orchestrator.Shutdown && order.Action != orchestrator.ForceOff {
		return
	}
	intent, newest := w.state.Host(m.name).Intent, w.view(m).newest
	switch {
	case intent == nil || intent.Phase == state.Asking || intent.ID != m.confirmed:
		w.fail("%s of %s without a committed and confirmed intent", order.Action, m.name)
	case order.Deadline == 0:
		w.fail("%s of %s without a deadline", order.Action, m.name)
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
	for _, other := range m.tasks {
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
				drawn += m.watts()
			}
		}
		if counts(raised) && drawn > budget.Watts && !w.books.meddled {
			w.fail("%s brings the draw to %v, over the budget of %v", raised.name, drawn, budget.Watts)
		}
	}
}
