package bmc_test

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/protocol"
)

func systemAt(slot, id, state, resetTypes string) string {
	return `{"Id": "` + id + `", "PowerState": "` + state + `", "Links": {"Chassis": [</Chassis/c>]},
		"Actions": {"#ComputerSystem.Reset": {"ResetType@Redfish.AllowableValues": [` + resetTypes + `],
			"target": "/redfish/v1/Systems/` + slot + `/Actions/ComputerSystem.Reset"}}}`
}

func oneSystem(changes map[string]string) *mockup {
	resources := map[string]string{
		"/Systems":   `{"Members": [</Systems/a>]}`,
		"/Systems/a": systemAt("a", "a", "On", ""),
		"/Chassis":   `{"Members": [</Chassis/c>]}`,
		"/Chassis/c": `{"Power": </P>, "EnvironmentMetrics": </E>, "Sensors": </S>}`,
	}
	maps.Copy(resources, changes)
	return newMockup(resources)
}

func TestWattsAreFoundOrUnknown(t *testing.T) {
	const power = `{"PowerControl": [{"PowerConsumedWatts": 120}]}`
	for name, c := range map[string]struct {
		resources map[string]string
		want      string
	}{
		"dead links":   {nil, "null"},
		"absent":       {map[string]string{"/P": `{"PowerControl": [{}]}`, "/E": `{}`}, "null"},
		"null":         {map[string]string{"/P": `{"PowerControl": [{"PowerConsumedWatts": null}]}`}, "null"},
		"zero":         {map[string]string{"/P": `{"PowerControl": [{"PowerConsumedWatts": 0}]}`}, "null"},
		"not a number": {map[string]string{"/P": `{"PowerControl": [{"PowerConsumedWatts": "N/A"}]}`}, "null"},
		"not JSON":     {map[string]string{"/E": `oops`, "/P": power}, "120"},
		"quoted":       {map[string]string{"/P": `{"PowerControl": [{"PowerConsumedWatts": "95.5"}]}`}, "95.5"},
		"newer first":  {map[string]string{"/E": `{"PowerWatts": {"Reading": 130}}`, "/P": power}, "130"},
		"newer null":   {map[string]string{"/E": `{"PowerWatts": {"Reading": null}}`, "/P": power}, "120"},
		"total sensor, on a second page": {map[string]string{
			"/S":       `{"Members": [</S/cpu>], "Members@odata.nextLink": "/redfish/v1/S2"}`,
			"/S2":      `{"Members": [</S/total>]}`,
			"/S/cpu":   `{"Id": "TotalCPUPower", "ReadingType": "Power", "Reading": 40}`,
			"/S/total": `{"Id": "total_power", "ReadingType": "Power", "Reading": 140}`,
		}, "140"},
		"a meter shared with another host": {map[string]string{
			"/Systems": `{"Members": [</Systems/a>, </Systems/b>]}`, "/Systems/b": systemAt("b", "b", "On", ""), "/P": power,
		}, "null"},
	} {
		t.Run(name, func(t *testing.T) {
			got := read(t, open(t, serve(t, oneSystem(c.resources), "a")))
			if got.Power != protocol.PowerOn || show(got.Watts) != c.want {
				t.Errorf("got %s, want %s W", show(got), c.want)
			}
		})
	}
}

func TestRenumberedSystemsAreFoundAgain(t *testing.T) {
	m := oneSystem(map[string]string{
		"/Systems":   `{"Members": [</Systems/0>, </Systems/1>]}`,
		"/Systems/0": systemAt("0", "left", "On", ""), "/Systems/1": systemAt("1", "right", "On", ""),
	})
	host := open(t, serve(t, m, "left"))
	must(t, host.ForceOff(t.Context()))
	m.expectWrites(t, resetOf("0", "ForceOff"))
	m.put("/Systems/0", systemAt("0", "right", "On", ""))
	m.put("/Systems/1", systemAt("1", "left", "On", ""))
	must(t, host.ForceOff(t.Context()))
	m.expectWrites(t, resetOf("1", "ForceOff"))
}

func TestAnUnreadableSystemLeavesNoNameToChance(t *testing.T) {
	m := oneSystem(map[string]string{"/Systems": `{"Members": [</Systems/a>, </Systems/gone>]}`})
	if err := open(t, serve(t, m, "")).ForceOff(t.Context()); err == nil {
		t.Error("a system was chosen")
	}
	m.expectWrites(t, "")
	must(t, open(t, serve(t, m, "a")).ForceOff(t.Context()))
	m.expectWrites(t, resetOf("a", "ForceOff"))
}

func TestNoToggleIsSent(t *testing.T) {
	m := oneSystem(map[string]string{"/Systems/a": systemAt("a", "a", "On", `"PushPowerButton", "ForceOn"`)})
	host := open(t, serve(t, m, ""))
	if err := host.ForceOff(t.Context()); !errors.Is(err, bmc.ErrUnsupported) {
		t.Errorf("ForceOff: %v", err)
	}
	if err := host.Shutdown(t.Context()); !errors.Is(err, bmc.ErrNoGraceful) {
		t.Errorf("Shutdown: %v", err)
	}
	must(t, host.On(t.Context()))
	m.expectWrites(t, resetOf("a", "ForceOn"))
}

// onPost serves m, but for resets.
func onPost(m *mockup, reset http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			reset(w, r)
			return
		}
		m.ServeHTTP(w, r)
	}
}

func TestARejectionCountsOnlyInTheTargetState(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusConflict} {
		for state, succeeds := range map[string]bool{"Off": true, "On": false, "PoweringOff": false, "Paused": false} {
			m := oneSystem(map[string]string{"/Systems/a": systemAt("a", "a", state, "")})
			reject := onPost(m, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
			if err := open(t, serve(t, reject, "")).ForceOff(t.Context()); (err == nil) != succeeds {
				t.Errorf("%d while %s: %v", status, state, err)
			}
		}
	}
}

func TestARedirectedResetIsNoSuccess(t *testing.T) {
	redirect := onPost(oneSystem(nil), func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/redfish/v1/", http.StatusFound)
	})
	if err := open(t, serve(t, redirect, "")).On(t.Context()); err == nil {
		t.Error("the reset succeeded")
	}
}

func TestCredentialsStayWithTheBMC(t *testing.T) {
	other := oneSystem(nil)
	elsewhere := serve(t, other, "").URL
	m := oneSystem(map[string]string{"/Systems": `{"Members": [{"@odata.id": "` + elsewhere + `/redfish/v1/Systems/a"}]}`})
	redirect := onPost(m, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere+r.URL.Path, http.StatusTemporaryRedirect)
	})
	err := open(t, serve(t, redirect, "")).On(t.Context())
	if _, requests, _ := other.take(); err == nil || requests != 0 {
		t.Errorf("the other server got %d requests: %v", requests, err)
	}
}

func TestErrorsHoldNoPasswordOrControlCharacter(t *testing.T) {
	echo := onPost(oneSystem(nil), func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, `{"error": {"code": "x", "message": "\u001b[2Jbad value `+password+`"}}`)
	})
	target := serve(t, echo, "")
	err := open(t, target).On(t.Context())
	if err == nil || !strings.Contains(err.Error(), "bad value") ||
		strings.Contains(err.Error()+target.String(), password) || strings.Contains(err.Error(), "\x1b") {
		t.Errorf("%q", err)
	}
}

func TestEndlessAnswersAreRefused(t *testing.T) {
	for want, systems := range map[string]string{
		"pages":       `{"Members": [], "Members@odata.nextLink": "/redfish/v1/Systems"}`,
		"larger than": strings.Repeat(" ", 5<<20),
	} {
		_, err := open(t, serve(t, oneSystem(map[string]string{"/Systems": systems}), "")).Power(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
