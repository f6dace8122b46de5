package state

import (
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestAHostGrantsItsLowestFreeDevicesAndTakesAllBack(t *testing.T) {
	host := &Host{Name: "a", Facts: protocol.HostFacts{MHz: 3000}}
	grant := func(id protocol.AttemptID, gpus protocol.Devices, want protocol.DeviceSet) *Attempt {
		t.Helper()
		attempt := &Attempt{ID: id, Reserved: protocol.Resources{CPU: protocol.Core, GPUs: gpus}, job: &Job{}}
		host.grant(attempt)
		if attempt.Devices.GPUs != want || attempt.Host != "a" || attempt.MHz != 3000 || host.Attempt(id) != attempt {
			t.Errorf("attempt %d is %+v, want the GPUs %b", id, attempt, want)
		}
		return attempt
	}
	first, second := grant(1, 1, 0b1), grant(2, 2, 0b110)
	host.release(first)
	third, fourth := grant(3, 2, 0b1001), grant(4, 0, 0)
	host.grow(fourth, protocol.Resources{CPU: protocol.Core})
	if want := (protocol.Resources{CPU: 4 * protocol.Core, GPUs: 4}); host.Reserved() != want {
		t.Errorf("%v is reserved, want %v", host.Reserved(), want)
	}
	for _, attempt := range []*Attempt{second, third, fourth} {
		host.release(attempt)
	}
	if host.Reserved() != (protocol.Resources{}) || len(host.Attempts()) > 0 {
		t.Errorf("%v is left, for %d attempts", host.Reserved(), len(host.Attempts()))
	}
}
