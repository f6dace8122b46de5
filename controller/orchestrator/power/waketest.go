package power

import "github.com/heporcloud/hepor/protocol"

// wakeTests lets wake tests shut hosts down only one at a time: two hosts that have each other's BMC would both pass
// tests that ran side by side. Their boots may overlap.
type wakeTests struct {
	// last is the last host whose test began to shut it down through its BMC, or nil.
	last *Host
}

// shutsDownForTest reports whether a wake test is to shut a host down through a BMC or outlet, or is doing so.
func shutsDownForTest(h *Host) bool { return h.Test.Stage == protocol.TestSleep && h.hasBMC() }

// record notes that a host's sleep is under way.
func (t *wakeTests) record(h *Host) {
	if shutsDownForTest(h) {
		t.last = h
	}
}

// mustWait reports whether a host's sleep must wait for the test of another.
func (t *wakeTests) mustWait(h *Host) bool {
	other := t.last
	return shutsDownForTest(h) && other != nil && other != h && shutsDownForTest(other) &&
		(other.Intent != nil || other.Awaited())
}

func (t *wakeTests) remove(h *Host) {
	if t.last == h {
		t.last = nil
	}
}
