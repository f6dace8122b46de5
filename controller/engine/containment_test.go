package engine_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// faultyWorld has a leader with these policies, whose panics stand for faults in the engine.
func faultyWorld(t *testing.T, policies engine.Options) *world {
	w := newWorld(t)
	w.policies, w.faults = policies, new([]*state.Panic)
	w.do("elect")
	return w
}

// expect plays verbs, and requires the transcript of that to hold some texts.
func (w *world) expect(verbs string, texts ...string) {
	w.t.Helper()
	from := len(w.transcript)
	w.do(verbs)
	for _, text := range texts {
		if !strings.Contains(strings.Join(w.transcript[from:], "\n"), text) {
			w.fail("%q did not lead to %q", verbs, text)
		}
	}
}

func (w *world) expectFaults(count int) {
	w.t.Helper()
	if len(*w.faults) != count {
		w.fail("there were %d faults, and not %d: %v", len(*w.faults), count, *w.faults)
	}
}

func TestAPanicAboutOneJobHoldsThatJobAlone(t *testing.T) {
	broken := true
	w := faultyWorld(t, engine.Options{Placement: scheduler.Policy{
		Order: func(job *state.Job, nodes []*scheduler.Node) []*scheduler.Node {
			if broken && job.Spec.Name == "odd" {
				panic("division by zero")
			}
			return nodes
		},
	}})
	w.do("hosts a +awake; submit 1m; wait 5s")
	w.expect("submit 1s name=odd; submit 1s; wait 2m",
		"ALERT job 2 is held after a fault in Hepor: division by zero", "job 1 succeeded", "job 3 succeeded")
	w.expect("elect; submit 1s; wait 10s", "job 4 succeeded")
	w.expect("update 2 hold=false; wait 1s", "refused")
	w.expect("update 2 hold=false +admin; wait 5s", "ALERT job 2 is held")
	w.expectFaults(2)
	broken = false
	w.expect("update 2 hold=false +admin; wait 10s", "job 2 succeeded")
}

func TestAPanicAboutOneHostSetsThatHostAsideAlone(t *testing.T) {
	broken := false
	var policies engine.Options
	policies.Power.SleepAfter = func(host *state.Host, _ time.Time) time.Duration {
		if broken && host.Name == "a" {
			panic("index out of range")
		}
		return time.Minute
	}
	w := faultyWorld(t, policies)
	w.do("hosts a b")
	broken = true
	w.expect("wait 10m", "ALERT a is drained and held as it is after a fault in Hepor", "b is off")
	w.expect("submit 1s; wait 2m", "place job 1: b", "job 1 succeeded")
	if host := w.state.Host("a"); host.Power != protocol.PowerOn || len(*w.faults) > 2 {
		w.fail("a is %s after %d faults", host.Power, len(*w.faults))
	}
	broken = false
	w.expect("resume a; wait 10m", "a is off")
}

func TestAJobThatTheEngineCannotTakeInIsIgnored(t *testing.T) {
	w := newWorld(t)
	w.do("hosts a +awake; submit 1m; submit 1s cores=4; wait 5s")
	s := w.state
	s.Jobs[1].Service = new(state.Service) // which its spec lacks
	e := engine.New(s, engine.Options{Term: 2}, s.Clock.Time)
	faults := 0
	var events []engine.Event
	for second := range 100 {
		out := e.Step(s.Clock.Time.Add(time.Second), began.Add(time.Duration(second)*time.Second), events)
		faults += len(out.Faults)
		events = []engine.Event{engine.Committed{Result: s.Apply(out.Batch)}}
	}
	if s.Jobs[1].HeldBy == "" || s.Jobs[2].HeldBy != "" || faults == 0 || faults > 6 {
		t.Errorf("after %d faults the jobs are held by %q and %q", faults, s.Jobs[1].HeldBy, s.Jobs[2].HeldBy)
	}
}

func TestAPanicAboutNoOneJobOrHostLetsWorkGoOn(t *testing.T) {
	var policies engine.Options
	policies.Power.Migrate = func(*consolidation.Round) []consolidation.Move { panic("nil pointer") }
	w := faultyWorld(t, policies)
	w.expect("hosts a b +awake; submit 2h +restartable; wait 30m", "ALERT a fault in Hepor has interrupted its decisions")
	w.expect("submit 1s; wait 2h", "job 1 succeeded", "job 2 succeeded")
}

func TestAPanicInApplyFailsItsRequestAlone(t *testing.T) {
	s := state.New()
	e := engine.New(s, engine.Options{Term: 1}, 0)
	out := e.Step(0, began, []engine.Event{
		engine.Request{Ticket: 1, Command: (*state.Drain)(nil)},
		engine.Request{Ticket: 2, Command: &state.Configure{Host: "a"}},
	})
	result := s.Apply(out.Batch)
	alerted := result.Records.Events[0].Kind == protocol.EventAlert
	out = e.Step(1, began, []engine.Event{engine.Committed{Result: result}})
	if len(out.Replies) != 2 || out.Replies[0].Err.Code != protocol.Internal || out.Replies[1].Err != nil ||
		len(out.Faults) != 1 || !alerted || s.Host("a") == nil {
		t.Errorf("got %+v", out)
	}
}

func TestWhatCannotBeStoredStaysOutOfTheLog(t *testing.T) {
	s := state.New()
	e := engine.New(s, engine.Options{Term: 1}, 0)
	unstorable := &state.Configure{Host: "a"}
	unstorable.Config.Model.OffWatts = protocol.Watts(math.Inf(1))
	out := e.Step(0, began, []engine.Event{
		engine.Request{Ticket: 1, Command: unstorable}, engine.Request{Ticket: 2, Command: &state.Configure{Host: "b"}},
	})
	data, err := e.Encode()
	if err != nil || len(out.Replies) != 1 || out.Replies[0].Ticket != 1 || out.Replies[0].Err == nil {
		t.Fatalf("got %v, and the replies %+v", err, out.Replies)
	}
	batch, err := state.DecodeBatch(data)
	if err != nil {
		t.Fatal(err)
	}
	out = e.Step(1, began, []engine.Event{engine.Committed{Result: s.Apply(batch)}})
	if len(out.Replies) != 1 || out.Replies[0].Ticket != 2 || out.Replies[0].Err != nil || len(s.Hosts) != 1 {
		t.Errorf("got the replies %+v, and %d hosts", out.Replies, len(s.Hosts))
	}
}

func TestADecisionThatCannotBeStoredSetsItsSubjectAside(t *testing.T) {
	s := state.New()
	s.Apply(state.Batch{Entries: []state.Entry{{Command: &state.Configure{Host: "a"}}}})
	e := engine.New(s, engine.Options{Term: 1}, 0)
	events := []engine.Event{engine.Fitted{Host: "a", OffWatts: protocol.Watts(math.Inf(1))}}
	for now := range state.Time(3) {
		e.Step(now, began, events)
		data, err := e.Encode()
		if err != nil {
			t.Fatal(err)
		}
		batch, err := state.DecodeBatch(data)
		if err != nil {
			t.Fatal(err)
		}
		events = []engine.Event{engine.Committed{Result: s.Apply(batch)}}
	}
	if drain := s.Host("a").Drain; !strings.Contains(drain, "cannot be stored") {
		t.Errorf("the host's drain is %q", drain)
	}
}
