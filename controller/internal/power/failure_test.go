package power

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/protocol"
)

// Every user reads what the engine makes of a failure: events, faults, wake tests and reasons.
func TestTheEngineIsToldNothingOfABMCsAddressOrUser(t *testing.T) {
	for want, status := range map[string]int{
		bmc.ErrRefused.Error(): http.StatusUnauthorized, bmc.ErrUnreachable.Error(): http.StatusServiceUnavailable,
		"the request to the BMC failed": http.StatusNotFound,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/redfish/v1/" {
				w.WriteHeader(status)
			}
			_, _ = io.WriteString(w, `{"RedfishVersion": "1.6.0", "Systems": {"@odata.id": "/redfish/v1/Systems"}}`)
		}))
		t.Cleanup(server.Close)
		b := newFixture(t)
		b.add("plug", protocol.PowerControl{Driver: protocol.Redfish, URL: server.URL, Username: "operator"})
		event := next[engine.BMCReading](b)
		if reading, _ := b.fleet.Reading("plug"); !strings.Contains(reading.Failure, server.Listener.Addr().String()) {
			t.Errorf("administrators are told %q", reading.Failure)
		}
		if switched, _ := b.send(orchestrator.On, time.Hour); event.Failure != want || switched.Failure != want {
			t.Errorf("after the status %d the engine is told %q and %q", status, event.Failure, switched.Failure)
		}
	}
}
