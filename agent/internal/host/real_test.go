package host

import (
	"net/netip"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestFactsFindTheInterface(t *testing.T) {
	host, err := NewReal(t.TempDir(), t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	facts := host.Facts(netip.MustParseAddr("127.0.0.1"))
	if facts.Subnet.String() != "127.0.0.0/8" || facts.Capacity.CPU < protocol.Core || facts.Capacity.Memory == 0 {
		t.Errorf("got %+v", facts)
	}
}
