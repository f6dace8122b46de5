package state

import (
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

// Apply goes by the format alone: no build has the driver "plug".
func TestALaterDriverIsStoredOnlyAfterTheUpgrade(t *testing.T) {
	control := protocol.PowerControl{Driver: "plug", URL: "plug://p"}
	command := &Configure{Host: "a", Config: protocol.HostConfig{Control: control}}
	const want = `a: "plug" is not a driver; use redfish, ipmi, wol or command`
	if err := command.apply(NewIn(Format1)); err == nil || err.Error() != want {
		t.Errorf("in the first format: %v", err)
	}
	s := New()
	if err := command.apply(s); err != nil || s.Host("a").Config.Control != control {
		t.Errorf("after the upgrade: %v", err)
	}
}
