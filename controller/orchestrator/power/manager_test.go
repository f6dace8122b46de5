package power_test

import (
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/power"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	on, off             = protocol.PowerOn, protocol.PowerOff
	draining, undrained = true, false
)

var silentAfter = protocol.DefaultSettings().SilentAfter.Std()

func oneHost(t *testing.T, answer power.DrainStatus) (*rig, *machine) {
	demand := newDemand()
	demand.answer = power.DrainResult{Status: answer, Cause: "alice has reserved it"}
	r := newRig(t, nil, demand)
	return r, r.machines[0]
}

func TestAnIdleHostIsDrainedSleepsAndIsWokenForAJob(t *testing.T) {
	r, m := oneHost(t, power.Drained)
	r.run(idleTimeout - time.Second)
	r.expect(m, on, power.Ready, undrained)
	r.run(time.Second)
	r.expect(m, off, power.Asleep, draining, power.Shutdown)

	m.demand.wakes = []power.Wake{{Host: m.Host, Job: "17_4"}}
	r.step()
	if m.Intent == nil || m.Intent.Cause != "job 17_4 needs it" {
		t.Fatalf("the intent is %+v", m.Intent)
	}
	r.settle()
	r.expect(m, on, power.Ready, undrained, power.Shutdown, power.On)
}

func TestIdleTimeCountsFromTheSchedulersLastWork(t *testing.T) {
	r, m := oneHost(t, power.Drained)
	m.demand.busy = true
	r.run(time.Hour)
	m.demand.busy, m.demand.idleSince = false, r.now
	m.Touch()
	r.run(idleTimeout - time.Second)
	r.expect(m, on, power.Ready, undrained)
	r.run(time.Second)
	r.expect(m, off, power.Asleep, draining, power.Shutdown)
}

func TestAHostStaysOnOnlyForAJobThatIsPlannedSoon(t *testing.T) {
	soon, later := newDemand(), newDemand()
	soon.neededFrom, later.neededFrom = state.Time(idleTimeout+time.Minute), state.Time(24*time.Hour)
	r := newRig(t, nil, soon, later)
	r.run(idleTimeout)
	r.expect(r.machines[0], on, power.Ready, undrained)
	r.expect(r.machines[1], off, power.Asleep, draining, power.Shutdown)
}

func TestEachHostIsDrainedAndWokenByItsOwnScheduler(t *testing.T) {
	first, second := newDemand(), newDemand()
	r := newRig(t, nil, first, second)
	r.run(idleTimeout)
	if first.draining["h1"] || second.draining["h0"] {
		t.Fatalf("the first scheduler drains %v, and the second %v", first.draining, second.draining)
	}
	second.wakes = []power.Wake{{Host: r.machines[1].Host, Job: "1"}}
	r.settle()
	r.expect(r.machines[0], off, power.Asleep, draining, power.Shutdown)
	r.expect(r.machines[1], on, power.Ready, undrained, power.Shutdown, power.On)
}

func TestARefusedDrainCancelsTheSleep(t *testing.T) {
	r, m := oneHost(t, power.DrainRefused)
	r.run(idleTimeout)
	r.expect(m, on, power.Ready, undrained)
	r.expectCancelled("its scheduler refused to drain it: alice has reserved it")

	m.demand.answer.Status = power.Drained
	r.run(idleTimeout)
	r.expect(m, off, power.Asleep, draining, power.Shutdown)
}

func TestARefusedDrainOfAHostThatIsHeldOffIsRetriedAfterAPause(t *testing.T) {
	r, m := oneHost(t, power.DrainRefused)
	r.commit(&state.SetHold{Host: m.Name, Goal: off, Cause: "repairs"})
	r.run(2*silentAfter - time.Second)
	if len(r.cancelled) != 2 || m.StaysOn() != r.cancelled[0] {
		t.Errorf("sleeps were cancelled because %q, and it stays on because %q", r.cancelled, m.StaysOn())
	}
}

func TestASlowDrainIsWaitedFor(t *testing.T) {
	r, m := oneHost(t, power.DrainPending)
	r.run(idleTimeout + silentAfter - time.Second)
	r.expect(m, on, power.Starting, draining)
	m.demand.answer.Status = power.Drained
	m.Touch()
	r.settle()
	r.expect(m, off, power.Asleep, draining, power.Shutdown)
	r.expectCancelled()
}

func TestADrainThatTakesTooLongIsUndone(t *testing.T) {
	r, m := oneHost(t, power.DrainPending)
	r.run(idleTimeout + silentAfter)
	r.expect(m, on, power.Ready, undrained)
	r.expectCancelled("its scheduler did not drain it in time")
}

func TestWorkThatArrivesDuringADrainCancelsTheSleep(t *testing.T) {
	r, m := oneHost(t, power.DrainPending)
	r.run(idleTimeout)
	m.demand.neededFrom, m.demand.answer.Status = r.now, power.Drained
	m.Touch()
	r.settle()
	r.expect(m, on, power.Ready, undrained)
	r.expectCancelled("work has arrived")
}

func TestADrainDoesNotReplaceTheAgentsConfirmation(t *testing.T) {
	r, m := oneHost(t, power.Drained)
	m.neverConfirms = true
	r.run(idleTimeout + silentAfter)
	r.expect(m, on, power.Ready, undrained)
	r.expectCancelled("its agent did not confirm that it is empty")
}

func TestAHostThatMayStillShutDownStaysDrainedUntilItIsResumed(t *testing.T) {
	r, m := oneHost(t, power.Drained)
	m.ignoresShutdown = true
	r.run(idleTimeout + time.Hour)
	if m.Intent != nil || m.Fault == "" || !m.demand.draining[m.Name] {
		t.Fatalf("the intent is %+v, the fault %q, and the scheduler drains %v", m.Intent, m.Fault, m.demand.draining)
	}
	m.demand.busy = true // or the next sleep would begin at once
	r.commit(&state.Resume{Host: m.Name})
	r.settle()
	r.expect(m, on, power.Ready, undrained, power.Shutdown)
}

func TestANewLeaderUndrainsOnlyTheHostsThatAreAwake(t *testing.T) {
	awake, asleep := newDemand(), newDemand()
	awake.busy = true
	r := newRig(t, nil, awake, asleep)
	r.run(idleTimeout)
	awake.draining["h0"] = true // as if the leader had died between a cancel and its Undrain
	r.elect()
	r.expect(r.machines[0], on, power.Ready, undrained)
	r.expect(r.machines[1], off, power.Asleep, draining, power.Shutdown)
}

func TestAnInheritedSleepIsNotUndoneDuringTheQuarantine(t *testing.T) {
	r, m := oneHost(t, power.DrainPending)
	r.run(idleTimeout)
	r.elect()
	r.run(time.Minute - time.Second)
	r.expect(m, on, power.Starting, draining)
	r.run(time.Second)
	r.expect(m, on, power.Ready, undrained)
}

func TestASchedulerCannotWakeAHostThatIsHeldOff(t *testing.T) {
	r, m := oneHost(t, power.Drained)
	r.commit(&state.SetHold{Host: m.Name, Goal: off, Cause: "repairs"})
	r.settle()
	m.demand.wakes = []power.Wake{{Host: m.Host, Job: "1"}}
	r.run(time.Hour)
	r.expect(m, off, power.Unavailable, draining, power.Shutdown)
}

func TestWakesKeepToTheLimitOnBoots(t *testing.T) {
	demand := newDemand()
	r := newRig(t, func(s *protocol.Settings) { s.BootsAtOnce = 1 }, demand, demand)
	r.run(idleTimeout)
	first, second := r.machines[0], r.machines[1]
	demand.wakes = []power.Wake{{Host: second.Host, Job: "1"}, {Host: first.Host, Job: "2"}}
	r.step()
	if first.Power != off || second.Power != protocol.PowerBooting {
		t.Fatalf("the host that was asked for first is %s, and the other %s", second.Power, first.Power)
	}
	r.settle()
	r.expect(first, on, power.Ready, undrained, power.Shutdown, power.On)
}

func TestASpareIsWokenWhenTheLastOneGetsWork(t *testing.T) {
	r := newRig(t, func(s *protocol.Settings) { s.SleepAfter, s.Spares = 0, 1 }, newDemand(), newDemand())
	first, second := r.machines[0], r.machines[1]
	r.run(time.Hour)
	r.expect(first, on, power.Ready, undrained)
	r.expect(second, off, power.Asleep, draining, power.Shutdown)
	first.demand.busy = true
	first.Touch()
	r.settle()
	r.expect(second, on, power.Ready, undrained, power.Shutdown, power.On)
}
