package api

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

const hour = protocol.Duration(time.Hour)

func TestWattsComeWithTheirSourceOrAreNull(t *testing.T) {
	l := newTestCluster(t)
	stats := &protocol.Stats{Watts: 70, WattsSource: protocol.FromModel}
	reading := &core.Reading{Power: protocol.PowerOn, Watts: new(protocol.Watts(90))}
	for _, test := range []struct {
		live core.Live
		want string
	}{
		{core.Live{}, `[null,"unknown",null]`},
		{core.Live{Stats: stats, StatsAge: time.Second}, `[70,"estimated",1]`},
		{core.Live{Stats: stats, Reading: reading, ReadingAge: 2 * time.Second}, `[90,"bmc",2]`},
		{core.Live{Stats: stats, Reading: reading, ReadingAge: time.Hour}, `[70,"estimated",0]`},
		{core.Live{Stats: stats, StatsAge: time.Hour, Reading: &core.Reading{}}, `[null,"unknown",null]`},
	} {
		l.change(func() { l.live["h1"] = test.live })
		var hosts []map[string]json.RawMessage
		l.ok(json.Unmarshal([]byte(must(l.first.raw(l.adminToken, "GET", "/v1/hosts", ""))), &hosts))
		host := hosts[0]
		got := must(json.Marshal([]json.RawMessage{host["watts"], host["watts_source"], host["watts_age_s"]}))
		if string(got) != test.want {
			t.Errorf("%+v shows as %s, want %s", test.live, got, test.want)
		}
	}
	if status := must(l.admin.Status(t.Context())); status.UnknownWatts != 1 || status.Leader != "c1" {
		t.Errorf("the status: %+v", status)
	}
}

func TestAUserMayOnlyKeepAHostOnForAWhile(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	ann := l.user("ann")
	on := func(span protocol.Duration) protocol.HoldRequest {
		return protocol.HoldRequest{Goal: protocol.PowerOn, For: span}
	}
	l.refused(ann.Hold(ctx, "h1", on(0)), protocol.Invalid, "for how long")
	l.refused(ann.Hold(ctx, "h1", on(25*hour)), protocol.Forbidden, "more than 24h")
	l.refused(ann.Hold(ctx, "h1", protocol.HoldRequest{Goal: protocol.PowerOff, For: hour}), protocol.Forbidden, "admin")
	l.ok(ann.Hold(ctx, "h1", on(2*hour)))
	l.ok(ann.Hold(ctx, "h1", on(hour)))
	if hold := must(ann.Host(ctx, "h1")).Hold; hold.By != "ann" || time.Until(hold.Until) < 90*time.Minute {
		t.Errorf("after two hours and then one: %+v", hold)
	}
	l.ok(l.admin.Drain(ctx, "h1", "a fan"))
	l.ok(l.admin.Release(ctx, "h1"))
	if host := must(ann.Host(ctx, "h1")); host.Hold != nil || host.Drain != "a fan" {
		t.Errorf("after a release: the hold %+v and the drain %q", host.Hold, host.Drain)
	}
}

func TestWatchingAHostSeesItsLastTaskEnd(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	id := must(l.admin.Submit(ctx, command("x")))
	var seen []int
	must(l.admin.WatchHost(ctx, "h1", func(host protocol.Host) bool {
		seen = append(seen, host.Tasks)
		if len(seen) == 1 {
			go l.finish(id, protocol.Result{Outcome: protocol.Exited})
		}
		return host.Tasks == 0
	}))
	if seen[0] != 1 {
		t.Errorf("saw the counts %v", seen)
	}
}

func TestHostsAreConfiguredAllOrNone(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	good := protocol.HostSetup{Name: "a"}
	bad := protocol.HostSetup{Name: "b", Config: protocol.HostConfig{Control: protocol.PowerControl{Driver: "magic"}}}
	l.refused(l.admin.ConfigureHosts(ctx, good, bad), protocol.Invalid, `b: "magic" is not a driver`)
	l.refused(l.admin.ConfigureHosts(ctx, good, good), protocol.Invalid, "twice")
	l.refused(failure(l.admin.Host(ctx, "a")), protocol.NotFound, "no host")
}

func TestSettingsAreChecked(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	settings := must(l.admin.Settings(ctx))
	settings.TimeZone = "Mars/Olympus"
	l.refused(l.admin.SetSettings(ctx, settings), protocol.Invalid, "time_zone")
	settings.TimeZone, settings.Spares, settings.KeepAwake = "UTC", 2, make(protocol.Hours, 1)
	l.ok(settings.KeepAwake[0].UnmarshalText([]byte("sat 08:00-12:00")))
	l.ok(l.admin.SetSettings(ctx, settings))
	if got := must(l.admin.Settings(ctx)); got.Spares != 2 || got.KeepAwake[0] != settings.KeepAwake[0] {
		t.Errorf("stored %+v", got)
	}
}

func TestTheDocumentGivesUnitsTheirJSONTypes(t *testing.T) {
	l := newTestCluster(t)
	var document struct {
		Components struct {
			Schemas map[string]struct {
				Required   []string
				Properties map[string]struct{ Type, Items json.RawMessage }
			}
		}
	}
	l.ok(json.Unmarshal([]byte(must(l.first.raw(l.adminToken, "GET", documentPath+".json", ""))), &document))
	schemas := document.Components.Schemas
	for _, want := range [][3]string{
		{"JobSpec", "cores", `"number"`}, {"JobSpec", "memory_bytes", `"integer"`}, {"JobSpec", "time_limit_s", `"number"`},
		{"Job", "id", `"string"`}, {"Host", "watts", `["number","null"]`}, {"Host", "watts_age_s", `["number","null"]`},
		{"Refusal", "code", `"string"`},
	} {
		if got := schemas[want[0]].Properties[want[1]].Type; string(got) != want[2] {
			t.Errorf("%s.%s has the type %s, want %s", want[0], want[1], got, want[2])
		}
	}
	if items := schemas["Settings"].Properties["keep_awake"].Items; string(items) != `{"type":"string"}` {
		t.Errorf("a window is %s", items)
	}
	if required := schemas["JobSpec"].Required; len(required) > 0 {
		t.Errorf("a job requires %v", required)
	}
}

func TestOnlyAdministratorsReadTheWholeFailureOfABMC(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	const kind, whole = "the BMC refused the password", `read https://bmc.invalid: refused for "operator"`
	control := protocol.PowerControl{Driver: protocol.Redfish, URL: "https://bmc.invalid", Username: "operator"}
	l.ok(l.admin.ConfigureHosts(ctx, protocol.HostSetup{Name: "h1", Config: protocol.HostConfig{Control: control}}))
	l.change(func() {
		l.live["h1"] = core.Live{Reading: &core.Reading{Power: protocol.PowerUnknown, Failure: whole}}
		l.step(engine.BMCReading{Host: "h1", Power: protocol.PowerUnknown, Failure: kind})
	})
	admins, users := must(l.admin.Host(ctx, "h1")).BMCFailure, must(l.user("ann").Host(ctx, "h1")).BMCFailure
	if admins != whole || users != kind {
		t.Errorf("an administrator reads %q, and a user %q", admins, users)
	}
}
