package bmc_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

// captured is what the notes on the captures say of one system.
type captured struct {
	id    string
	power protocol.Power
	watts string
}

var captures = map[string][]captured{
	"dmtf-rackmount1": {{"437XR1138R2", "on", "374"}},
	"dmtf-bladed": {
		{"529QB9450R6", "on", "null"}, {"529QB9451R6", "on", "null"},
		{"529QB9452R6", "on", "null"}, {"529QB9453R6", "on", "null"},
	},
	"dell-idrac":   {{"System.Embedded.1", "on", "614"}},
	"hpe-ilo":      {{"1", "on", "531"}},
	"supermicro":   {{"1", "on", "2161"}},
	"intel":        {{"QSBP74100021", "on", "148"}},
	"openbmc":      {{"system", "off", "null"}},
	"nvidia-gb200": {{"HGX_Baseboard_0", "on", "null"}, {"System_0", "on", "1073.190183"}},
	"cray-ex425":   {{"Node0", "on", "null"}, {"Node1", "on", "null"}},
}

func TestCapturesGiveStateAndWatts(t *testing.T) {
	for name, systems := range captures {
		t.Run(name, func(t *testing.T) {
			capture := loadCapture(t, name)
			for _, want := range systems {
				host := open(t, serve(t, capture, want.id))
				reading := read(t, host)
				if got := (captured{want.id, reading.Power, show(reading.Watts)}); got != want {
					t.Errorf("got %v, want %v", got, want)
				}
				if want.power == protocol.PowerOn && len(reading.Temperatures) == 0 {
					t.Errorf("%s has no temperatures", want.id)
				}
				_, first, _ := capture.take()
				read(t, host)
				_, later, _ := capture.take()
				t.Logf("%s: %d requests at first, then %d; %d temperatures, %d fans, cap %v",
					want.id, first, later, len(reading.Temperatures), len(reading.Fans), reading.CanCap)
				_, err := host.Power(t.Context())
				if writes, requests, _ := capture.take(); err != nil || requests != 1 || writes != "" {
					t.Errorf("reading the power took %d requests and wrote %q: %v", requests, writes, err)
				}
			}
		})
	}
}

func TestCapturesGetTheRightResets(t *testing.T) {
	for name, systems := range captures {
		t.Run(name, func(t *testing.T) {
			capture := loadCapture(t, name)
			for _, system := range systems {
				host := open(t, serve(t, capture, system.id))
				expect := func(err, wantErr error, resetType string) {
					t.Helper()
					if !errors.Is(err, wantErr) {
						t.Errorf("%s: got %v, want %v", system.id, err, wantErr)
					}
					if resetType == "" {
						capture.expectWrites(t, "")
					} else {
						capture.expectWrites(t, resetOf(system.id, resetType))
					}
				}
				if system.id == "HGX_Baseboard_0" {
					expect(host.On(t.Context()), bmc.ErrUnsupported, "")
					expect(host.ForceOff(t.Context()), bmc.ErrUnsupported, "")
					continue
				}
				expect(host.On(t.Context()), nil, "On")
				expect(host.ForceOff(t.Context()), nil, "ForceOff")
				switch err := host.Shutdown(t.Context()); {
				case name == "cray-ex425":
					expect(err, bmc.ErrNoGraceful, "")
				case system.power == protocol.PowerOff:
					expect(err, nil, "")
				default:
					expect(err, nil, "GracefulShutdown")
				}
			}
		})
	}
}

func TestProbeReadsCapturesFromAFileServer(t *testing.T) {
	for name, want := range captures {
		t.Run(name, func(t *testing.T) {
			files := fstest.MapFS{}
			for uri, content := range loadCapture(t, name).resources {
				files[uri[1:]+"/index.json"] = &fstest.MapFile{Data: []byte(content)}
			}
			target := serve(t, http.FileServerFS(files), "")
			for _, target := range []bmc.Target{target, {URL: target.URL + "/redfish/v1/"}} {
				report, err := bmc.Probe(t.Context(), target)
				must(t, err)
				var got []captured
				for _, system := range report.Systems {
					got = append(got, captured{system.ID, system.Power, show(system.Watts)})
					if graceful := name != "cray-ex425" && system.ID != "HGX_Baseboard_0"; system.Graceful != graceful {
						t.Errorf("%s: graceful is %v", system.ID, system.Graceful)
					}
				}
				if !slices.Equal(got, want) {
					t.Errorf("got %v, want %v", got, want)
				}
			}
		})
	}
}

func TestProbeChangesNothingAndLogsInOnlyWithCredentials(t *testing.T) {
	capture := loadCapture(t, "hpe-ilo")
	report, err := bmc.Probe(t.Context(), bmc.Target{URL: serve(t, capture, "").URL})
	if writes, _, credentials := capture.take(); err != nil || writes != "" || credentials != 0 {
		t.Errorf("wrote %q and sent credentials %d times: %v", writes, credentials, err)
	}
	for _, want := range []string{
		`"systems":[{"id":"1"`, `"vendor":"HPE"`, `"power":"on","watts":531`, `"cap_watts":null,"can_cap":true`,
		`{"name":"01-Inlet Ambient","celsius":20,"critical_celsius":42}`,
		`{"name":"Fan 1","speed":51,"max":100,"unit":"percent"}`,
	} {
		if !strings.Contains(show(report), want) {
			t.Errorf("no %s in %s", want, show(report))
		}
	}
}

func TestCapturesGetTheRightCap(t *testing.T) {
	for name, want := range map[string]string{
		"dmtf-rackmount1": `PATCH /Chassis/1U/Controls/PowerLimit {"ControlMode":"Automatic","SetPoint":400}`,
		"hpe-ilo":         `PATCH /Chassis/1/Power {"PowerControl":[{"PowerLimit":{"LimitInWatts":400}}]}`,
		"dell-idrac": `PATCH /Chassis/System.Embedded.1/Power ` +
			`{"PowerControl":[{"PowerLimit":{"LimitInWatts":400,"LimitException":"LogEventOnly"}}]}`,
		"intel":        "",
		"nvidia-gb200": "",
	} {
		t.Run(name, func(t *testing.T) {
			capture := loadCapture(t, name)
			err := open(t, serve(t, capture, "")).SetCap(t.Context(), 400)
			if want == "" && !errors.Is(err, bmc.ErrUnsupported) || want != "" && err != nil {
				t.Error(err)
			}
			capture.expectWrites(t, want)
		})
	}
}

func TestTheGPUBoardOfACaptureIsPassedOver(t *testing.T) {
	capture := loadCapture(t, "nvidia-gb200")
	capture.put("/Systems", `{"Members": [</Systems/HGX_Baseboard_0>, </Systems/System_0>]}`)
	must(t, open(t, serve(t, capture, "")).ForceOff(t.Context()))
	capture.expectWrites(t, resetOf("System_0", "ForceOff"))
}

func TestAnAmbiguousNameSendsNoReset(t *testing.T) {
	capture := loadCapture(t, "dmtf-bladed")
	for name, matches := range map[string]int{"": 4, "Bladed System": 4, "529QB945": 0} {
		err := open(t, serve(t, capture, name)).ForceOff(t.Context())
		failure, ok := errors.AsType[*driver.SystemError](err)
		if !ok || failure.Matches != matches ||
			!strings.Contains(err.Error(), "529QB9450R6, 529QB9451R6, 529QB9452R6, 529QB9453R6") {
			t.Errorf("%q: %v", name, err)
		}
		capture.expectWrites(t, "")
	}
}
