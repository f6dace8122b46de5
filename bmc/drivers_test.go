package bmc

import (
	"context"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

func TestEveryDriverIsCompleteAndAcceptedByTheCluster(t *testing.T) {
	for _, kind := range kinds {
		if kind.Title == "" || kind.New == nil || len(kind.Schemes) == 0 {
			t.Fatalf("the driver %q lacks a title, a scheme or New", kind.Name)
		}
		for _, scheme := range kind.Schemes {
			url := scheme.Name + "://bmc.invalid"
			if found, _ := findScheme(scheme.Name); found != kind || scheme.Port == "" {
				t.Errorf("%s belongs to another driver too, or has no port", url)
			}
			control := protocol.PowerControl{Driver: kind.Name, URL: url, Outlet: kind.Outlet}
			if err := control.Validate(); err != nil || !control.Driver.IsBMC() {
				t.Errorf("the cluster does not take %s as a BMC: %v", url, err)
			}
		}
	}
}

// plug is an outlet that is always on.
type plug struct{ driver.Driver }

func (plug) Close(context.Context) error                           { return nil }
func (plug) Power(context.Context, string) (protocol.Power, error) { return protocol.PowerOn, nil }
func (plug) Measure(context.Context, string, protocol.Power) (Reading, error) {
	return Reading{Watts: driver.Plausible(42)}, nil
}

func TestADriverNeedsOnlyTheRequiredFields(t *testing.T) {
	builtIn := kinds
	t.Cleanup(func() { kinds = builtIn })
	kinds = append(kinds, &driver.Kind{
		Name: "plug", Title: "a plug", Schemes: []driver.Scheme{{Name: "plug", Port: "80"}}, Outlet: true,
		New: func(driver.Config) driver.Driver { return plug{} },
	})
	if found := DriverFor("PLUG://p.invalid"); found.Name != "plug" || !found.Outlet {
		t.Errorf("the URL selects %+v", found)
	}
	report, err := Probe(t.Context(), Target{URL: "plug://p.invalid"})
	if err != nil || report.Protocol != "plug" || len(report.Systems) != 1 {
		t.Fatalf("probe: %+v, %v", report, err)
	}
	if system := report.Systems[0]; system.Graceful || system.Power != protocol.PowerOn || *system.Watts != 42 {
		t.Errorf("the system is %+v", system)
	}
	for want, target := range map[string]Target{
		"takes no path":          {URL: "plug://p.invalid/1"},
		"has one system":         {URL: "plug://p.invalid", System: "1"},
		"cipher suite":           {URL: "plug://p.invalid", Cipher: 3},
		"plug://HOST for a plug": {URL: "ssh://p.invalid"},
	} {
		if err := target.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", target, err, want)
		}
	}
}
