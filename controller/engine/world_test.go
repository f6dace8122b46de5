package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// world is a cluster on a virtual clock: the real engine, state and agent cores, with modelled machines and BMCs. This
// file is its driver, which keeps the contracts of event.go and output.go.
type world struct {
	t   *testing.T
	now time.Duration
	// agenda has the next appointment last.
	agenda []appointment
	// skew is how far the wall clock has been set away from the true time.
	skew time.Duration
	// chaos, while set, drops, delays and repeats messages and slows commits.
	chaos *rand.Rand

	// state is read back from its snapshot at every election, and gets batches as the log stores them. replica never is,
	// and gets the engine's own commands, as in a replay.
	state, replica *state.State
	// stale has been deposed, and does not know it.
	leader, stale *leader
	term          wire.Term
	busDown       bool
	machines      []*machine
	specs         map[protocol.JobID]*protocol.JobSpec
	uses          map[protocol.JobID]protocol.CPU
	needs         map[string]need
	backup        []byte

	// policies are given to each new leader. faults, unless nil, takes the panics that would otherwise fail the test.
	policies engine.Options
	faults   *[]*state.Panic

	books books
	// applied is the names of the commands in the last batch.
	applied    []string
	transcript []string
	// tail, if set, is how many lines of the transcript a failure shows.
	tail int
}

type appointment struct {
	at time.Duration
	do func()
}

// leader is all that is lost in an election.
type leader struct {
	engine *engine.Engine
	state  *state.State
	// offset turns the world's time into the engine's.
	offset   state.Time
	inbox    []engine.Event
	inFlight *state.Batch
	wake     state.Time
	views    map[*machine]*view
	// deaf is set in a stale one that no agent reaches.
	deaf bool
	// steps counts those of the present second.
	steps int
}

// view is what the driver remembers of a host.
type view struct {
	heardAt       time.Duration
	heard, silent bool
	sensed        engine.BMCReading
	newest        *wire.Report
	load          protocol.CPU
	loadedAt      time.Duration
}

// began is a Monday morning.
var began = time.Date(2026, time.January, 5, 7, 0, 0, 0, time.UTC)

func newWorld(t *testing.T) *world {
	w := &world{t: t, state: state.New(), replica: state.New(), specs: map[protocol.JobID]*protocol.JobSpec{}}
	w.uses = map[protocol.JobID]protocol.CPU{}
	w.books.open(w.state)
	w.lead()
	w.tick()
	w.change(func(s *protocol.Settings) { s.Mode, s.SleepAfter = protocol.Act, protocol.Duration(time.Minute) })
	return w
}

func (w *world) wall() time.Time { return began.Add(w.now + w.skew) }

func (w *world) after(delay time.Duration, do func()) {
	at := w.now + delay
	index := sort.Search(len(w.agenda), func(i int) bool { return w.agenda[i].at <= at })
	w.agenda = slices.Insert(w.agenda, index, appointment{at, do})
}

// runUntil lets time pass until done, and reports whether that was within the limit.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	end := w.now + limit
	for w.agenda[len(w.agenda)-1].at <= end {
		next := w.agenda[len(w.agenda)-1]
		w.agenda, w.now = w.agenda[:len(w.agenda)-1], next.at
		next.do()
		if done() {
			return true
		}
	}
	w.now = end
	return false
}

func (w *world) run(d time.Duration) { w.runUntil(d, func() bool { return false }) }

func (w *world) say(format string, args ...any) {
	seconds := int(w.now / time.Second)
	stamp := fmt.Sprintf("%d:%02d:%02d ", seconds/3600, seconds/60%60, seconds%60)
	w.transcript = append(w.transcript, stamp+fmt.Sprintf(format, args...))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.fail("%v", err)
	}
}

// lead starts a new leader from a snapshot.
func (w *world) lead() {
	var err error
	w.state, err = state.FromSnapshot(w.checkReplicas())
	w.must(err)
	w.term++
	now := w.state.Resume(w.wall())
	w.leader = &leader{
		engine: engine.New(w.state, w.options(), now), offset: now.Add(-w.now), views: map[*machine]*view{},
		state: w.state,
	}
	w.tell()
}

func (w *world) options() engine.Options {
	options := w.policies
	options.Term = w.term
	return options
}

// depose ends the leader's term. Its batch in flight may still be committed.
func (w *world) depose(commit bool) (result *state.Result) {
	if l := w.leader; l != nil && l.inFlight != nil && commit {
		result = w.commit(l.inFlight)
	}
	w.leader = nil
	return result
}

// staleFor is how long a deposed leader may go on acting: the bound of power safety rule 2.
const staleFor = 10 * time.Second

// usurp elects another leader behind the back of the present one, which goes on giving orders and can commit nothing
// more. If its batch in flight is committed, it learns of that after a delay.
func (w *world) usurp(commit bool, delay time.Duration) {
	l := w.leader
	if result := w.depose(commit); result != nil {
		w.after(delay, func() { w.committed(l, result) })
	}
	w.stale = l
	w.after(staleFor, func() {
		if w.stale == l {
			w.stale = nil
		}
	})
	w.lead()
}

func (w *world) view(m *machine) *view { return w.viewOf(w.leader, m) }

func (w *world) viewOf(l *leader, m *machine) *view {
	v := l.views[m]
	if v == nil {
		v = &view{heardAt: w.now}
		l.views[m] = v
	}
	return v
}

// tell queues events for the leader, if there is one, and has it step.
func (w *world) tell(events ...engine.Event) { w.tellTo(w.leader, events...) }

func (w *world) tellTo(l *leader, events ...engine.Event) {
	if l != nil {
		l.inbox = append(l.inbox, events...)
		w.after(0, func() { w.step(l) })
	}
}

func (w *world) request(by protocol.UserName, command state.Command) {
	w.tell(engine.Request{By: by, Command: command})
}

func (w *world) change(edit func(*protocol.Settings)) {
	settings := w.state.Settings
	edit(&settings)
	w.request("admin", &state.SetSettings{Settings: settings})
	w.run(10 * time.Millisecond)
}

func (w *world) step(l *leader) {
	now := l.offset.Add(w.now)
	if w.leader != l && w.stale != l || l.inFlight != nil || len(l.inbox) == 0 && now < l.wake {
		return
	}
	for _, event := range l.inbox {
		if reported, ok := event.(engine.Reported); ok {
			v := w.viewOf(l, w.machine(string(reported.Host)))
			if v.newest == nil || reported.Report.Serial.Compare(v.newest.Serial) > 0 {
				v.newest = reported.Report
			}
		}
	}
	out := l.engine.Step(now, w.wall(), l.inbox)
	w.checkStep(l, now, out)
	l.inbox = nil
	if out.Wake != l.wake && out.Wake != state.Never {
		w.after(max(out.Wake.Sub(now), 0), func() { w.step(l) })
	}
	l.wake = out.Wake
	if out.Restarted {
		w.loseBus()
	}
	w.carryOut(l, out)
	if len(out.Batch.Entries) > 0 {
		w.propose(l, out.Batch)
	}
}

func (w *world) carryOut(l *leader, out *engine.Output) {
	if l == w.stale {
		w.books.seen["stale message"] += len(out.Desired)
		w.books.seen["stale switch"] += len(out.Switches)
	}
	for _, reply := range out.Replies {
		if reply.Err == nil && reply.Job != 0 {
			w.checkKept(reply.Job)
		}
		if reply.Err != nil {
			w.say("refused: %v", reply.Err)
		} else if reply.Ticket != 0 {
			w.say("the submit is answered with job %d", reply.Job)
		}
	}
	for _, desire := range out.Desired {
		m := w.machine(string(desire.Host))
		w.carry(m, deaf, func() { m.receive(desire.Desired) })
	}
	w.study(l, out.Fits)
	for _, order := range out.Switches {
		w.machine(string(order.Host)).queue(l, order)
	}
}

func (w *world) propose(l *leader, batch state.Batch) {
	l.inFlight = &batch
	w.after(w.latency(), func() {
		if w.leader == l {
			w.committed(l, w.commit(l.inFlight))
		}
	})
}

func (w *world) committed(l *leader, result *state.Result) {
	l.inFlight, l.inbox = nil, slices.Insert(l.inbox, 0, engine.Event(engine.Committed{Result: result}))
	w.tellTo(l)
}

func (w *world) apply(encoded []byte) {
	batch, err := state.DecodeBatch(encoded)
	w.must(err)
	w.commit(&batch)
}

func (w *world) commit(proposed *state.Batch) *state.Result {
	encoded, err := proposed.Encode()
	w.must(err)
	batch, err := state.DecodeBatch(encoded)
	w.must(err)
	result := w.state.Apply(batch)
	w.checkResults(result, w.replica.Apply(*proposed))
	w.applied = w.applied[:0]
	for i, entry := range batch.Entries {
		w.applied = append(w.applied, state.Name(entry.Command))
		w.narrate(entry, result.Outcomes[i])
	}
	for _, event := range result.Records.Events {
		if event.Kind == protocol.EventAlert {
			w.say("ALERT %s", event.Message)
		} else if event.Kind != protocol.EventAudit {
			w.say("%s", event.Message)
		}
	}
	for _, job := range result.Records.Jobs {
		w.say("job %d %s", job.ID, job.State)
	}
	w.checkBatch(batch, result)
	return result
}

func (w *world) narrate(entry state.Entry, outcome state.Outcome) {
	if outcome.Err != nil {
		if entry.By == "" {
			w.books.rejected++
			w.say("rejected %s: %v", state.Name(entry.Command), outcome.Err)
		}
		return
	}
	w.books.seen[state.Name(entry.Command)]++
	switch command := entry.Command.(type) {
	case *state.Submit:
		if outcome.Job == command.ID {
			w.specs[command.ID] = &command.Spec
		}
	case *state.Accept:
		if outcome.Job == command.Submit.ID {
			w.specs[outcome.Job] = &command.Submit.Spec
		}
	case *state.Book:
		command.Terms.Resize(w.specs[command.Job])
	case *state.Place:
		text := ""
		for _, share := range command.Shares {
			text += fmt.Sprintf(" %s*%d", share.Host, share.Tasks)
		}
		if command.Platform != protocol.Process {
			text += " as a " + string(command.Platform)
		}
		w.say("place job %d:%s", command.Job, text)
	}
}

func (w *world) machine(name string) *machine {
	index := slices.IndexFunc(w.machines, func(m *machine) bool { return string(m.name) == name })
	if index < 0 {
		w.fail("there is no machine %q", name)
	}
	return w.machines[index]
}
