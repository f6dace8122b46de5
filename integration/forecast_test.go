package integration

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// A restarted controller has a forecast only once it has rebuilt one from the replicated history.
func TestAServicesLoadAndForecastOutliveARestart(t *testing.T) {
	t.Parallel()
	fleet := fleetOf(t, "name: a")
	c := startDev(t, wakeful, "--fleet", fleet)
	c.change(func(s *protocol.Settings) {
		s.ScaleWindow, s.Heartbeat = protocol.Duration(3*time.Second), protocol.Duration(200*time.Millisecond)
	})
	c.hepor("submit", writeFile(t, "idle.yaml", "{name: idle, kind: service, health: none, command: [sleep, '600']}"))
	await := func() (load protocol.ServiceLoad) {
		testenv.Eventually(t, "there is a forecast", func() bool {
			var err error
			load, err = c.api.ServiceLoad(t.Context(), 1, time.Hour)
			return err == nil && len(load.Forecast) == 3 && len(load.History) > 0 && load.Load != nil
		})
		return load
	}
	before := await()

	c.dev.stop(syscall.SIGTERM)
	c.start(wakeful, "--fleet", fleet)
	await()
	var after protocol.ServiceLoad
	must(t, json.Unmarshal([]byte(c.hepor("service", "forecast", "idle", "--json")), &after))
	if after.History[0].Time.Sub(before.History[0].Time).Abs() > after.Step.Std()/2 {
		t.Errorf("the history began with %v, and now with %v", before.History[0], after.History[0])
	}
	if text := c.hepor("service", "forecast", "idle"); !strings.Contains(text, "0.833 on a (estimated)") {
		t.Errorf("a core at 2,000 MHz shows as\n%s", text)
	}
}
