package bmcsim_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/internal/bmcsim"
)

func TestPowerFollowsTheMachine(t *testing.T) {
	onEveryBMC(t, func(t *testing.T, r rig) {
		host := r.open(t)
		expect := func(want protocol.Power) {
			t.Helper()
			r.expect(t, want)
			if strings.HasPrefix(r.target.URL, "ipmi") && want != protocol.PowerOff {
				want = protocol.PowerOn
			}
			if got, err := host.Power(t.Context()); got != want {
				t.Fatalf("read %s, want %s: %v", got, want, err)
			}
		}
		must(t, host.Shutdown(t.Context()))
		expect(protocol.PowerOff)
		must(t, host.On(t.Context()))
		expect(protocol.PowerBooting)
		r.set(protocol.PowerOn)
		expect(protocol.PowerOn)
		must(t, host.Shutdown(t.Context()))
		expect(protocol.PowerStopping)
		must(t, host.ForceOff(t.Context()))
		expect(protocol.PowerOff)
	})
}

func TestReadingsAndCap(t *testing.T) {
	onEveryBMC(t, func(t *testing.T, r rig) {
		host := r.open(t)
		got := read(t, host)
		if got.Watts == nil || *got.Watts != 137 || !got.CanCap || got.Cap != nil ||
			len(got.Temperatures) != 1 || got.Temperatures[0].Celsius != 54 || got.Temperatures[0].Critical != 95 ||
			len(got.Fans) != 1 || got.Fans[0].Speed/got.Fans[0].Max != 0.25 {
			t.Fatalf("%+v", got)
		}
		for _, limit := range []protocol.Watts{120, 90, 0} {
			must(t, host.SetCap(t.Context(), limit))
			if got := read(t, host).Cap; r.Status().Cap != limit || (got == nil) != (limit == 0) || got != nil && *got != limit {
				t.Errorf("a cap of %v is %v and reads as %v", limit, r.Status().Cap, got)
			}
		}
	})
}

func TestProbeLeavesNoSession(t *testing.T) {
	onEveryBMC(t, func(t *testing.T, r rig) {
		report, err := bmc.Probe(t.Context(), r.target)
		if err != nil || len(report.Systems) == 0 || !report.Systems[0].Graceful || r.bmc.Sessions() != 0 {
			t.Errorf("%+v, %d sessions: %v", report, r.bmc.Sessions(), err)
		}
		report, err = bmc.Probe(t.Context(), bmc.Target{URL: r.target.URL})
		if err != nil || !report.LoginNeeded || len(report.Notes) != 1 {
			t.Errorf("without credentials: %+v: %v", report, err)
		}
	})
}

func TestOnlyThePinnedSystemIsAddressed(t *testing.T) {
	chassis, machines := newChassis()
	target := serve(t, chassis, "arm-2")
	must(t, chassis.SetFault("", bmcsim.Reorder, true))
	for range machines {
		must(t, rig{target: target}.open(t).On(t.Context()))
		machines[0].expect(t, protocol.PowerOff)
		machines[1].expect(t, protocol.PowerBooting)
		machines[2].expect(t, protocol.PowerOff)
		machines[1].ForceOff()
	}
	target.System = "arm"
	err := rig{target: target}.open(t).On(t.Context())
	if err == nil || !strings.Contains(err.Error(), "GPU_Baseboard, arm-1, arm-2, arm-3") {
		t.Errorf("a name that matches nothing: %v", err)
	}
}

func TestAStateAlreadyReachedIsSuccess(t *testing.T) {
	onEveryBMC(t, func(t *testing.T, r rig) {
		r.fault(t, bmcsim.Conflict, true)
		host := r.open(t)
		must(t, host.ForceOff(t.Context()))
		r.set(protocol.PowerOn)
		must(t, host.On(t.Context()))
		r.expect(t, protocol.PowerOn)
	})
}

func TestBothCiphersAreFound(t *testing.T) {
	for cipher, other := range map[int]int{3: 17, 17: 3} {
		r := ipmiRig(t, cipher)
		if report, err := bmc.Probe(t.Context(), r.target); err != nil || report.Cipher != cipher {
			t.Errorf("found cipher %d, want %d: %v", report.Cipher, cipher, err)
		}
		r.target.Cipher = other
		if err := r.open(t).On(t.Context()); !errors.Is(err, bmc.ErrUnsupported) {
			t.Errorf("cipher %d against %d: %v", other, cipher, err)
		}
	}
}

func TestNullWattsAreUnknown(t *testing.T) {
	onEveryBMC(t, func(t *testing.T, r rig) {
		host := r.open(t)
		for _, active := range []bool{true, false} {
			r.fault(t, bmcsim.NullWatts, active)
			if got := read(t, host); (got.Watts == nil) != active || got.Power != protocol.PowerOff {
				t.Errorf("with the fault %v: %+v", active, got)
			}
		}
	})
}

func TestFaultsOfOneSystem(t *testing.T) {
	onEveryBMC(t, func(t *testing.T, r rig) {
		host := r.open(t)
		r.fault(t, bmcsim.IgnoreOn, true)
		must(t, host.On(t.Context()))
		r.expect(t, protocol.PowerOff)

		r.set(protocol.PowerOn)
		r.fault(t, bmcsim.IgnoreShutdown, true)
		must(t, host.Shutdown(t.Context()))
		r.fault(t, bmcsim.IgnoreShutdown, false)
		r.fault(t, bmcsim.NoGraceful, true)
		if err := host.Shutdown(t.Context()); !errors.Is(err, bmc.ErrNoGraceful) {
			t.Errorf("Shutdown: %v", err)
		}
		r.expect(t, protocol.PowerOn)

		r.fault(t, bmcsim.Lie, true)
		if got := read(t, host).Power; got != protocol.PowerOff {
			t.Errorf("the lying BMC says %s", got)
		}
		if r.bmc.SetFault("", "smoke", true) == nil || r.bmc.SetFault("nobody", bmcsim.Lie, true) == nil {
			t.Error("an unknown fault or system was taken")
		}
	})
}

func TestAFaultSparesTheOtherSystems(t *testing.T) {
	r := chassisRig(t)
	must(t, r.bmc.SetFault("arm-1", bmcsim.IgnoreOn, true))
	must(t, r.open(t).On(t.Context()))
	r.expect(t, protocol.PowerBooting)
}
