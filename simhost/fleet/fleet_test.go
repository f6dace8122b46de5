package fleet_test

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
)

const sample = `reference_mhz: 2000
defaults:
  start: off
  off_watts: 5
  boot: {time: 100s, watts: 120}
  groups: [room]
hosts:
  - {name: a, count: 2, cores: 4, mhz: 2000, memory: 8GiB, watts: [50, 100], boot: {time: 0s}}
  - {name: b, cores: 2, mhz: 1000, memory: 1GiB, watts: [2, 9], off_watts: 0, start: on, arch: aarch64, bmc: WoL}
`

func parse(t *testing.T, text string) *fleet.Fleet {
	t.Helper()
	f, err := fleet.Parse("f.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestDefaultsAreMergedFieldByField(t *testing.T) {
	f := parse(t, sample)
	a, b := f.Models[0], f.Models[1]
	if a.Power.Boot != (protocol.Transition{Watts: 120}) || a.Power.OffWatts != 5 || !a.StartOff ||
		a.Arch != protocol.AMD64 || a.BMC != fleet.Redfish || a.Groups[0] != "room" {
		t.Errorf("a = %+v", a)
	}
	if b.Power.Boot.Time.Std() != 100*time.Second || b.Power.OffWatts != 0 || b.StartOff || b.Count != 1 ||
		b.Arch != protocol.ARM64 || b.BMC != fleet.WakeOnLAN {
		t.Errorf("b = %+v", b)
	}
}

func TestHostsKeepTheFleetsOrder(t *testing.T) {
	f := parse(t, sample)
	hosts, err := f.Hosts(2)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, host := range hosts {
		names = append(names, string(host.Name))
	}
	if got := strings.Join(names, " "); got != "a-1 a-2 a-3 a-4 b-1 b-2" {
		t.Errorf("got %s", got)
	}
	for _, scale := range []int{0, -1, fleet.MaxHosts / 2, 1 << 62} {
		if _, err := f.Hosts(scale); err == nil {
			t.Errorf("the scale %d was accepted", scale)
		}
	}
}

func TestAFleetThatWasBuiltInGoIsCheckedToo(t *testing.T) {
	f := fleet.Lab()
	f.Models[1].MHz = 0
	if _, err := f.Hosts(1); err == nil || !strings.Contains(err.Error(), "mhz: rack needs a clock") {
		t.Errorf("got the error %v", err)
	}
}

func TestSavedVariantsReadTheSame(t *testing.T) {
	want := parse(t, sample)
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(sample, "\n", "\r\n"),
		"byte order mark": "\ufeff" + sample,
		"upper-case name": strings.Replace(sample, "name: a", "name: A", 1),
	} {
		if got := parse(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for _, c := range []struct{ old, new, line, cause string }{
		{"cores: 4", "corse: 4", "8", "corse"},
		{"cores: 2, ", "", "9", "cores"},
		{"memory: 1GiB", "memory: 1024", "9", "no unit"},
		{"[2, 9]", "[9, 2]", "9", "idle first"},
		{"[2, 9]", "[2, .nan]", "9", "watts"},
		{"name: b", "name: a", "9", "twice"},
		{"name: b", "name: ../b", "9", "cannot start a host's name"},
		{"count: 2", "count: -2", "8", "count"},
		{"count: 2", "count: 2.5", "8", "count"},
		{"time: 100s", "time: 100", "5", "unit"},
		{"WoL", "ilo", "9", "redfish, chassis"},
	} {
		_, err := fleet.Parse("f.yaml", []byte(strings.Replace(sample, c.old, c.new, 1)))
		if err == nil || !strings.Contains(err.Error(), "f.yaml: line "+c.line) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%q: got %v, want line %s and %q", c.new, err, c.line, c.cause)
		}
	}
	if _, err := fleet.Parse("f.yaml", []byte("hosts: []")); err == nil {
		t.Error("a fleet without hosts was accepted")
	}
}

func TestWriteRoundTrips(t *testing.T) {
	for _, want := range []*fleet.Fleet{parse(t, sample), fleet.Dev(), fleet.Lab()} {
		var text bytes.Buffer
		if err := want.Write(&text); err != nil {
			t.Fatal(err)
		}
		if got := parse(t, text.String()); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v from\n%s", got, &text)
		}
	}
}

func TestReferenceFleets(t *testing.T) {
	for name, want := range map[string]protocol.CPU{"mixed-x86": 128 * protocol.Core, "planetlab": 1600 * protocol.Core} {
		f, err := fleet.Load(testenv.Shared(t, "fleets/"+name+".yaml"))
		if err != nil {
			t.Fatal(err)
		}
		var cores protocol.CPU
		for _, model := range f.Models {
			cores += model.Capacity.CPU * protocol.CPU(model.Count)
		}
		if cores != want {
			t.Errorf("%s has %v cores, want %v", name, cores, want)
		}
	}
}
