package machine_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/internal/bmcsim"
	"github.com/heporcloud/hepor/simhost/internal/machine"
)

type system struct {
	boots       int
	up, powered bool
	load        float64
	faults      core.Faults
	halted      func()
}

func (s *system) Boot(halted func())           { s.boots, s.up, s.halted = s.boots+1, true, halted }
func (s *system) Halt(bool)                    { s.up = false }
func (s *system) Load() float64                { return s.load }
func (s *system) SetFaults(faults core.Faults) { s.faults = faults }
func (s *system) Powered(on bool)              { s.powered = on }

const boot, shutdown = time.Minute, 10 * time.Second

type rig struct {
	*testing.T
	*machine.Machine
	system *system
}

// run gives test a machine that is on, in virtual time.
func run(t *testing.T, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		s := new(system)
		m := machine.New(protocol.PowerModel{
			Watts: protocol.Curve{100, 300}, OffWatts: 5,
			Boot:     protocol.Transition{Time: protocol.Duration(boot), Watts: 150},
			Shutdown: protocol.Transition{Time: protocol.Duration(shutdown), Watts: 80},
		}, 8*protocol.Core, false, s)
		m.StartOn()
		test(rig{t, m, s})
	})
}

func (r rig) after(d time.Duration, power protocol.Power, watts protocol.Watts, up bool) {
	r.Helper()
	time.Sleep(d)
	synctest.Wait()
	var isUp bool
	_ = r.WithLock(func() error { isUp = r.system.up; return nil })
	if got := r.Status(); got.Power != power || got.Watts != watts || isUp != up {
		r.Fatalf("got %s, %v, up %t; want %s, %v, up %t", got.Power, got.Watts, isUp, power, watts, up)
	}
}

func TestTransitionsTakeTheModelsTimeAndWatts(t *testing.T) {
	run(t, func(r rig) {
		r.Shutdown()
		r.On()
		r.after(shutdown-1, protocol.PowerStopping, 80, false)
		r.after(1, protocol.PowerOff, 5, false)
		r.On()
		r.Shutdown()
		r.after(boot-1, protocol.PowerBooting, 150, false)
		r.after(1, protocol.PowerOn, 100, true)
		r.system.halted()
		r.after(shutdown, protocol.PowerOff, 5, false)
	})
}

func TestNothingFromAnEarlierBootActsOnALaterOne(t *testing.T) {
	run(t, func(r rig) {
		staleHalt := r.system.halted
		r.ForceOff()
		r.On()
		r.after(boot/2, protocol.PowerBooting, 150, false)
		r.ForceOff()
		r.On()
		r.after(boot-1, protocol.PowerBooting, 150, false)
		r.after(1, protocol.PowerOn, 100, true)
		staleHalt()
		r.after(shutdown, protocol.PowerOn, 100, true)
	})
}

func TestWattsAndHeatFollowLoadAndCap(t *testing.T) {
	run(t, func(r rig) {
		idle := r.Status()
		r.system.load = 0.5
		r.after(0, protocol.PowerOn, 200, true)
		if busy := r.Status(); busy.Temperature <= idle.Temperature || busy.Fan <= idle.Fan {
			r.Errorf("idle %+v, busy %+v", idle, busy)
		}
		r.SetCap(160)
		r.after(0, protocol.PowerOn, 160, true)
		r.SetCap(10)
		r.after(0, protocol.PowerOn, 100, true)
		r.Inject(machine.Overheat, machine.Amount{})
		if got := r.Status().Temperature; got != bmcsim.CriticalTemperature {
			r.Errorf("overheated to %v", got)
		}
	})
}

func TestFaultsOfPower(t *testing.T) {
	run(t, func(r rig) {
		inject := func(fault machine.Fault) { r.Inject(fault, machine.Amount{}) }
		inject(machine.Crash)
		r.after(0, protocol.PowerBooting, 150, false)
		r.after(boot, protocol.PowerOn, 100, true)

		inject(machine.Freeze)
		r.Shutdown()
		r.after(time.Hour, protocol.PowerOn, 100, false)
		r.Clear(machine.Freeze)
		r.after(boot, protocol.PowerOn, 100, true)

		inject(machine.HungShutdown)
		inject(machine.ButtonOff)
		r.after(time.Hour, protocol.PowerStopping, 80, false)
		r.Clear(machine.HungShutdown)
		r.after(0, protocol.PowerOff, 5, false)

		inject(machine.NoBoot)
		inject(machine.ButtonOn)
		r.after(time.Hour, protocol.PowerOn, 100, false)

		inject(machine.PowerLoss)
		r.On()
		r.after(time.Hour, protocol.PowerOff, 0, false)
		r.Clear(machine.NoBoot)
		r.Clear(machine.PowerLoss)
		r.after(time.Hour, protocol.PowerOff, 5, false)

		r.Inject(machine.SlowBoot, machine.Amount{Time: protocol.Duration(boot)})
		r.On()
		r.after(2*boot-1, protocol.PowerBooting, 150, false)
		r.after(1, protocol.PowerOn, 100, true)
	})
}

func TestTheAgentSeesFaultsUntilTheyAreCleared(t *testing.T) {
	run(t, func(r rig) {
		for _, fault := range []machine.Fault{
			machine.UnreadyMount, machine.Login, machine.ForeignLoad, machine.Owner, machine.FailingStarts,
		} {
			r.Inject(fault, machine.Amount{})
		}
		r.Clear(machine.Login)
		if f := r.system.faults; len(f.Unready) != 1 || len(f.Blockers) != 0 || f.Foreign.CPU != 4*protocol.Core ||
			!f.OwnerActive || f.StartFailure == "" || len(r.Active()) != 4 {
			r.Errorf("the agent sees %+v, and %v are active", f, r.Active())
		}
	})
}

func TestCloseKeepsTheRecordOfPower(t *testing.T) {
	run(t, func(r rig) {
		r.Close()
		r.ForceOff()
		if r.system.up || !r.system.powered {
			r.Errorf("after Close: %+v", r.system)
		}
	})
}
