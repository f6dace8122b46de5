package state

import (
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func faultKinds(host *Host) (kinds []protocol.FaultKind) {
	for _, fault := range host.ActiveFaults() {
		kinds = append(kinds, fault.Kind)
	}
	return kinds
}

func TestEachKindOfFaultEndsOnlyWithWhatMendsIt(t *testing.T) {
	other := protocol.HostConfig{Control: protocol.PowerControl{Driver: protocol.Redfish, URL: "https://other"}}
	renamed := protocol.HostConfig{Control: redfish}
	renamed.Control.Username = "operator"
	bmc, wake := protocol.FaultBMC, protocol.FaultWake
	for name, test := range map[string]struct {
		command Command
		left    []protocol.FaultKind
	}{
		"a boot":       {&Boot{Host: "a", Boot: "second", Serial: wire.Serial{Life: 3}}, []protocol.FaultKind{bmc}},
		"a hold":       {&SetHold{Host: "a", Goal: protocol.PowerOn}, []protocol.FaultKind{bmc}},
		"wake-all":     {&WakeAll{}, []protocol.FaultKind{bmc}},
		"another BMC":  {&Configure{Host: "a", Config: other}, []protocol.FaultKind{wake}},
		"another user": {&Configure{Host: "a", Config: renamed}, []protocol.FaultKind{bmc, wake}},
		"resume":       {&Resume{Host: "a"}, nil},
	} {
		s := oneHost(t)
		accept(t, s, &MarkFaulty{Host: "a", Kind: bmc, Cause: "reads off"}, &Observe{Host: "a", Power: protocol.PowerUnknown},
			&Wake{Host: "a", Intent: 1}, &FailIntent{Host: "a", Intent: 1, Power: protocol.PowerUnknown, Cause: "no boot"})
		host := s.Host("a")
		if host.Fault != "reads off; and no boot" {
			t.Fatalf("two faults read %q", host.Fault)
		}
		accept(t, s, test.command)
		if got := faultKinds(host); !slices.Equal(got, test.left) || (host.Fault == "") != (got == nil) {
			t.Errorf("%s leaves %v and %q, want %v", name, got, host.Fault, test.left)
		}
		if host.BMCVerified() {
			t.Errorf("%s has verified the BMC", name)
		}
	}
}

func TestAnotherBMCVoidsItsProofAndWhatWasLearnt(t *testing.T) {
	s := oneHost(t)
	accept(t, s, &Learn{Host: "a", Model: protocol.PowerModel{Watts: protocol.Curve{333, 444}}}, placement(1, 1, 1))
	host := s.Host("a")
	if !host.BMCVerified() || host.Model().Watts.Idle() != 333 {
		t.Fatalf("the host begins as %+v", host)
	}
	config := host.Config
	config.Control.System = "2"
	accept(t, s, &Configure{Host: "a", Config: config})
	off := Batch{At: s.Clock.Add(time.Second), Entries: []Entry{{Command: &Observe{Host: "a", Power: protocol.PowerOff}}}}
	if s.Apply(off).Outcomes[0].Err == nil || len(host.Attempts()) != 1 {
		t.Error("the new BMC's off has ended the task")
	}
	if host.Learnt.Watts != nil || host.Model().Watts.Idle() == 333 {
		t.Errorf("the old BMC's curve is still in use: %v", host.Model().Watts)
	}
}

func TestTheFaultsOfFormat1GetTheirKinds(t *testing.T) {
	for cause, want := range map[string]protocol.FaultKind{
		`its BMC reads off while its agent runs; check its address and system with "hepor bmc probe"`: protocol.FaultBMC,

		"its agent did not come up within 3 min of the wake":                protocol.FaultWake,
		"3 requests to switch it on had no effect: no answer":               protocol.FaultWake,
		"it could not be forced off: it does not read as off":               protocol.FaultShutdown,
		"it was not shut down: its agent withdrew its word":                 protocol.FaultShutdown,
		"it did not shut down within 5m: requests to switch it on had none": protocol.FaultShutdown,
		"something else": protocol.FaultOther,
	} {
		s := oneHost(t)
		s.format = Format1
		accept(t, s, &MarkFaulty{Host: "a", Cause: cause})
		if host := s.Host("a"); host.Faults != nil || host.BMCUnverified || !host.HasFault(want) {
			t.Errorf("in Format1, %q gives %+v", cause, host)
		}
		accept(t, s, &Upgrade{To: Format2})
		host := s.Host("a")
		if !slices.Equal(host.Faults, []protocol.Fault{{Kind: want, Cause: cause}}) || host.Fault != cause ||
			host.BMCUnverified != (want == protocol.FaultBMC) {
			t.Errorf("%q is migrated to %+v", cause, host)
		}
	}
}
