package power

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

func (b *fixture) apply(command state.Command) {
	host := b.state.Host("plug")
	if err := b.state.Apply(state.Batch{Entries: []state.Entry{{Command: command}}}).Outcomes[0].Err; err != nil {
		b.t.Fatal(err)
	}
	b.fleet.Follow(b.state, host)
}

func TestMeasurementsGoWithTheSwitchThatGaveThem(t *testing.T) {
	b := newFixture(t)
	b.add("plug", plug)
	next[engine.BMCReading](b)
	learner, now := &b.fleet.workers["plug"].learner, time.Now()
	for range fitEvery - 1 {
		now = now.Add(time.Second)
		learner.sample(&protocol.Stats{Watts: 500, WattsSource: protocol.FromHwmon}, time.Second, now)
	}
	if _, err := learner.fit(protocol.Curve{10, 20}); err != nil {
		t.Fatal(err)
	}
	other := plug
	other.System = "2"
	b.add("plug", other)
	next[engine.BMCReading](b)
	if fit, err := learner.fit(protocol.Curve{10, 20}); err == nil {
		t.Errorf("the new outlet starts with %+v", fit)
	}
}

func TestTheWattsOfAMismatchedBMCAreNotTheHosts(t *testing.T) {
	b := newFixture(t)
	b.add("plug", plug)
	next[engine.BMCReading](b)
	b.apply(&state.MarkFaulty{Host: "plug", Kind: protocol.FaultBMC, Cause: "it reads off"})
	b.send(orchestrator.ForceOff, time.Hour)
	b.locked(func() { b.metered = 0 })
	if _, power := b.send(orchestrator.On, time.Hour); power != protocol.PowerOn || b.metered != 0 {
		t.Errorf("the outlet is %s, and the agent was told of %v", power, b.metered)
	}
}

// cappedBMC serves the least Redfish that has a cap, and counts the requests that lift it.
func cappedBMC(t *testing.T) (control protocol.PowerControl, lifts *atomic.Int32) {
	const root = "/redfish/v1"
	link := func(path string) string { return `{"@odata.id":"` + root + path + `"}` }
	resources := map[string]string{
		"":           `"Systems":` + link("/Systems") + `,"Chassis":` + link("/Chassis"),
		"/Systems":   `"Members":[` + link("/Systems/1") + `]`,
		"/Systems/1": `"Id":"1","PowerState":"On","Links":{"Chassis":[` + link("/Chassis/1") + `]}`,
		"/Chassis":   `"Members":[` + link("/Chassis/1") + `]`,
		"/Chassis/1": `"Id":"1","Power":` + link("/Chassis/1/Power"),

		"/Chassis/1/Power": `"PowerControl":[{"PowerConsumedWatts":90,"PowerLimit":{"LimitInWatts":150}}]`,
	}
	lifts = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, root), "/")
		body, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPatch && strings.Contains(string(body), `"LimitInWatts":null`) {
			lifts.Add(1)
		}
		if resources[path] == "" {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		fmt.Fprintf(w, `{"@odata.id":%q,%s}`, root+path, resources[path])
	}))
	t.Cleanup(server.Close)
	return protocol.PowerControl{Driver: protocol.Redfish, URL: server.URL, System: "1"}, lifts
}

func TestACapIsLiftedFromABMCThatNoHostNamesAnyMore(t *testing.T) {
	for _, command := range []state.Command{
		&state.Configure{Host: "plug", Config: protocol.HostConfig{Control: plug}}, &state.Remove{Host: "plug"},
	} {
		control, lifts := cappedBMC(t)
		b := newFixture(t)
		b.add("plug", control)
		next[engine.BMCReading](b)
		b.apply(&state.SetCapped{Host: "plug", Capped: true})
		b.send(orchestrator.On, time.Hour)
		b.apply(command)
		testenv.Eventually(t, "the cap is lifted after "+state.Name(command), func() bool { return lifts.Load() == 1 })
	}
}
