package core

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// rig drives a Core as an agent would, with a disk that holds only what was saved.
type rig struct {
	*Core
	t       interface{ Fatalf(string, ...any) }
	options Options
	now     time.Duration
	disk    []byte
	desired wire.Desired
	report  wire.Report
}

func newRig(t interface{ Fatalf(string, ...any) }, options Options) *rig {
	r := &rig{t: t, options: options, now: time.Hour, disk: []byte("{}"), desired: wire.Desired{Boot: "one"}}
	r.restart("one")
	return r
}

func (r *rig) restart(boot protocol.BootID) *Effects {
	var memory Memory
	if err := json.Unmarshal(r.disk, &memory); err != nil {
		r.t.Fatalf("read the memory: %v", err)
	}
	r.Core = New(r.options, memory, boot, r.now)
	return r.step()
}

func (r *rig) step() *Effects {
	e := r.Step(r.now)
	if e.Save {
		r.disk, _ = json.Marshal(r.Memory())
	}
	if e.Report != nil {
		r.report = *e.Report
		r.report.Attempts = slices.Clone(r.report.Attempts)
	}
	return e
}

// want sends a new Desired that has seen the last Report.
func (r *rig) want(attempts ...wire.Assignment) *Effects {
	r.desired.Stamp.Revision++
	r.desired.Attempts = attempts
	return r.see()
}

func (r *rig) see() *Effects {
	r.desired.Seen = r.report.Serial
	r.Receive(&r.desired)
	return r.step()
}

func (r *rig) outcome(id protocol.AttemptID) protocol.Outcome {
	for _, a := range r.report.Attempts {
		if a.ID == id && a.Result != nil {
			return a.Result.Outcome
		}
	}
	return ""
}

func (r *rig) expect(holds bool, what string) {
	if !holds {
		r.t.Fatalf("expected that %s\neffects: %+v\nreport: %+v", what, r.effects, r.report)
	}
}

var (
	one     = wire.Assignment{ID: 1}
	exited  = protocol.Result{Outcome: protocol.Exited}
	lost    = protocol.Result{Outcome: protocol.Lost}
	blocked = protocol.Conditions{Blockers: []protocol.Blocker{{Cause: "tmux"}}}
)

func TestAnAttemptIsRecordedStartedOnceAndKeptUntilAcknowledged(t *testing.T) {
	r := newRig(t, Options{})
	e := r.want(one)
	r.expect(e.Save && len(e.Start) == 1 && r.report.Obeyed == r.desired.Stamp, "it is saved and started")
	stale := r.desired
	r.expect(len(r.want(one).Start)+len(r.restart("one").Start) == 0, "it is not started again")
	r.Started(1, 42)
	r.Finished(1, exited)
	r.step()
	r.restart("two")
	r.expect(r.outcome(1) == protocol.Exited && r.report.Attempts[0].PID == 42, "its result outlasts a boot")
	r.expect(r.report.Obeyed == wire.Stamp{}, "nothing has been obeyed in the new boot")

	r.Receive(&stale)
	e = r.step()
	r.expect(e.Report != nil && !e.Save && r.report.Obeyed == wire.Stamp{}, "another boot gets only a report")
	r.desired.Boot, stale.Boot = "two", "two"
	r.expect(len(r.want().Forget) == 1 && len(r.report.Attempts) == 0, "leaving it out acknowledges it")
	r.restart("two")
	r.Receive(&stale)
	e = r.step()
	r.expect(len(e.Start) == 0 && e.Report == nil, "a late message is ignored")
}

func TestTheSameStampChangesNothingButSeen(t *testing.T) {
	r := newRig(t, Options{})
	r.want()
	r.desired.Attempts = []wire.Assignment{one}
	e := r.see()
	r.expect(len(e.Start) == 0 && e.Wake == r.now+counterPeriod, "only the resends end")
}

func TestStopAndKill(t *testing.T) {
	r := newRig(t, Options{})
	stopped := wire.Assignment{ID: 1, Stop: true}
	r.want(one)
	r.expect(len(r.want(stopped).Stop) == 1, "it is told to stop")
	r.expect(len(r.want(stopped).Stop) == 0, "it is told only once")
	r.expect(len(r.restart("one").Stop) == 1, "the next life tells it again")
	r.desired.Sleep = 1
	e := r.want()
	r.expect(len(e.Kill) == 1 && len(e.Forget) == 0 && len(r.report.Attempts) == 0, "one that is left out is killed")
	r.expect(r.report.Confirmed == 0, "the host does not sleep while it dies")
	r.Finished(1, lost)
	r.expect(len(r.step().Forget) == 1 && r.report.Confirmed == 1, "it is forgotten once dead")

	r.desired.Sleep = 0
	e = r.want(wire.Assignment{ID: 2, Stop: true})
	r.expect(len(e.Start) == 0 && r.outcome(2) == protocol.Stopped, "one that is stopped first never starts")
}

func TestAttemptsOfEarlierBootsAndEpochs(t *testing.T) {
	r := newRig(t, Options{})
	r.want(one)
	r.desired.Stamp = wire.Stamp{Epoch: 1}
	e := r.want(one, wire.Assignment{ID: 2}, wire.Assignment{ID: 3, Epoch: 1})
	r.expect(len(e.Start) == 1 && e.Start[0].ID == 3, "only the new epoch's attempt starts")
	r.expect(r.outcome(1) == "" && r.outcome(2) == protocol.Lost, "the known one runs on and the unknown one is lost")
	r.Boot("resumed", r.now)
	r.expect(slices.Equal(r.step().Kill, []protocol.AttemptID{1, 3}), "a new boot kills what ran")
}

func TestReportsAreResentWithBackOffUntilSeen(t *testing.T) {
	r := newRig(t, Options{})
	serial := r.report.Serial
	var pauses []time.Duration
	for range 6 {
		pauses, r.now = append(pauses, r.effects.Wake-r.now), r.effects.Wake
		r.expect(r.step().Report != nil && r.report.Serial == serial, "the same report is sent again")
	}
	const s = time.Second
	r.expect(slices.Equal(pauses, []time.Duration{s / 4, s / 2, s, 2 * s, 4 * s, 4 * s}), "the pauses double")
	r.want()
	serial, r.now = r.report.Serial, r.see().Wake
	r.expect(r.step().Report != nil && r.report.Serial.Compare(serial) > 0, "the counters make a new report")
	serial = r.report.Serial
	r.restart("one")
	r.expect(r.report.Serial.Life > serial.Life, "a restart is a new life")

	r.desired.Seen.Life = 99
	r.Receive(&r.desired)
	r.expect(r.step().Save && r.report.Serial.Life == 100, "a folder that is behind the leader catches up")

	r = newRig(t, Options{Reliable: true})
	r.expect(r.want(one).Wake == Never, "a reliable bus needs no timer")
}

func TestLeases(t *testing.T) {
	const lease = 30 * time.Second
	leased := wire.Assignment{ID: 1, Lease: protocol.Duration(lease)}
	r := newRig(t, Options{Reliable: true})
	r.want()
	r.now += time.Minute
	r.expect(len(r.want(leased).Start) == 0, "it does not start on an old report")
	sent := r.now
	r.now += time.Second
	e := r.see()
	r.expect(len(e.Start) == 1 && e.Start[0].LeaseEnd == sent+lease, "the lease runs from the sending")
	r.expect(e.Wake == sent+lease/3, "it is renewed every third")

	r.now, sent = e.Wake, e.Wake
	r.step()
	r.now += 5 * time.Second
	e = r.see()
	r.expect(len(e.Renew) == 1 && e.Renew[0].LeaseEnd == sent+lease, "a seen report renews it")
	for e = r.restart("one"); len(e.Kill) == 0 && r.now < 2*time.Hour; e = r.step() {
		r.now = e.Wake
	}
	r.expect(r.now == sent+lease, "it is killed when the lease ends, even after a restart")
}

func TestAConfirmationBindsTheAgent(t *testing.T) {
	r := newRig(t, Options{})
	r.desired.Sleep = 7
	r.expect(r.want().Save && r.report.Confirmed == 7, "an empty host confirms")
	r.restart("one")
	r.expect(r.report.Confirmed == 7, "that outlasts a restart")
	r.Observe(blocked)
	r.step()
	r.expect(r.report.Confirmed == 0, "a blocker retracts it")
	r.desired.Halt = wire.HaltShutdown
	e := r.want(one)
	r.expect(len(e.Start) == 0 && e.Halt == "", "it still takes no work, and does not halt")
	r.desired.Sleep, r.desired.Halt = 0, ""
	r.expect(len(r.want(one).Start) == 1, "work starts once the intent is gone")

	r.Observe(protocol.Conditions{})
	r.Finished(1, exited)
	r.desired.Sleep = 8
	r.want(one)
	r.expect(r.report.Confirmed == 0, "an unacknowledged result keeps the host awake")
	r.want()
	r.expect(r.report.Confirmed == 8, "then it confirms")
	r.restart("two")
	r.expect(r.report.Confirmed == 0, "a boot ends the confirmation")
}

func TestTheAgentLooksBeforeItConfirmsAndHalts(t *testing.T) {
	r := newRig(t, Options{Recheck: true})
	r.desired.Sleep = 7
	r.expect(r.want().Recheck && r.report.Confirmed == 0, "it looks first")
	r.Rechecked(blocked)
	r.expect(!r.step().Recheck && r.report.Confirmed == 0, "what it finds counts")
	r.Observe(protocol.Conditions{})
	r.expect(r.step().Recheck, "it looks again")

	r.desired.Halt = wire.HaltSuspend
	r.want()
	r.Rechecked(protocol.Conditions{})
	e := r.step()
	r.expect(e.Recheck && e.Halt == "", "a recheck from before the order to halt does not count")
	r.Rechecked(protocol.Conditions{})
	r.expect(r.step().Halt == wire.HaltSuspend && r.report.Confirmed == 7, "it halts")
	e = r.want()
	r.expect(e.Halt == "" && !e.Recheck, "it halts once")
}

// cycle takes one attempt through its life on a host that runs eight.
func cycle(c *Core, d *wire.Desired, now *time.Duration) {
	*now += time.Second
	oldest, next := d.Attempts[0].ID, d.Attempts[len(d.Attempts)-1].ID+1
	c.Account(Interval{Until: *now, Energy: 100_003, Idle: 50_000}, nil)
	c.Finished(oldest, exited)
	d.Seen = c.Step(*now).Report.Serial
	d.Stamp.Revision++
	d.Attempts = append(slices.Delete(d.Attempts, 0, 1), wire.Assignment{ID: next})
	c.Receive(d)
	c.Step(*now)
	c.Started(next, 1)
}

func busyHost() (*Core, *wire.Desired) {
	c, d := New(Options{Reliable: true}, Memory{}, "one", 0), &wire.Desired{Boot: "one"}
	for id := range protocol.AttemptID(8) {
		d.Attempts = append(d.Attempts, wire.Assignment{ID: id + 1})
	}
	d.Stamp.Revision++
	c.Receive(d)
	c.Step(0)
	return c, d
}

func TestTheSteadyStateAllocatesOnlyBlocksOfResults(t *testing.T) {
	c, d := busyHost()
	var now time.Duration
	if allocations := testing.AllocsPerRun(10, func() {
		for range resultBlock {
			cycle(c, d, &now)
		}
	}); allocations > 1 {
		t.Errorf("%v allocations for %d attempts", allocations, resultBlock)
	}
}

func TestMachinesSendTheirCountersAtDifferentTimes(t *testing.T) {
	seconds := map[time.Duration]bool{}
	for number := range 200 {
		period := periodOf(protocol.MachineID(fmt.Sprint("machine-", number)))
		if period > 5*time.Minute || period < 275*time.Second {
			t.Errorf("machine %d has the period %v, which the leader does not expect", number, period)
		}
		seconds[period.Truncate(time.Second)] = true
	}
	if len(seconds) < 20 {
		t.Errorf("the reports fall into only %d seconds", len(seconds))
	}
}

func BenchmarkAttempt(b *testing.B) {
	c, d := busyHost()
	var now time.Duration
	for b.Loop() {
		cycle(c, d, &now)
	}
}
