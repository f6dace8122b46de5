package agent_test

import (
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestAContainersTrafficReachesItsResult(t *testing.T) {
	t.Parallel()
	m, spec := containerUnderTest.host(t)
	spec.Script = "echo hello >index.html; exec httpd -f -p 8000"
	spec.Ports = []protocol.Port{{Host: freePort(), Task: 8000}}
	id := m.place(spec)
	wantServed(t, spec.Ports[0].Host)
	// The loop has taken in one sample by the time that it publishes the next but one.
	m.until("three samples have shown traffic", func() bool {
		shown := 0
		for _, stats := range m.stats {
			if len(stats.Attempts) == 1 && stats.Attempts[0].Activity.Network > 0 {
				shown++
			}
		}
		return shown >= 3
	})
	m.stop(id)
	if got := m.finished(id).Activity; got == nil || got.Network == 0 {
		t.Errorf("the result has the activity %+v", got)
	}
}
