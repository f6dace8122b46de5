package meter

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// rig is a host whose curve says 100 W at idle.
type rig struct {
	*testing.T
	sys   string
	meter *Meter
	now   time.Duration
}

func (r *rig) write(name, text string) {
	path := filepath.Join(r.sys, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		r.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text+"\n"), 0o644); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) zone(dir, name string, rangeJoules int) {
	r.write("class/powercap/"+dir+"/name", name)
	r.write("class/powercap/"+dir+"/max_energy_range_uj", fmt.Sprint(rangeJoules*1e6))
	r.count(dir, 0)
}

func (r *rig) count(dir string, joules int) {
	r.write("class/powercap/"+dir+"/energy_uj", fmt.Sprint(joules*1e6))
}

// second lets one pass, and checks what was drawn in it.
func (r *rig) second(load float64, want protocol.Joules, source protocol.WattsSource) {
	r.Helper()
	if r.meter == nil {
		r.meter = New(r.sys)
	}
	r.now += time.Second
	got, from := r.meter.Energy(Span{End: r.now, Length: time.Second, Load: load, Curve: protocol.Curve{100, 300}})
	if math.Abs(float64(got-want)) > 1e-6 || from != source {
		r.Errorf("got %v from %s, want %v from %s", got, from, want, source)
	}
}

func TestCountersWrapInTheirOwnRangesAndARebootIsAGap(t *testing.T) {
	r := &rig{T: t, sys: t.TempDir()}
	r.zone("intel-rapl:0", "package-0", 262_000)
	r.zone("intel-rapl:0:0", "dram", 65_000)
	counts := func(pack, dram int) { r.count("intel-rapl:0", pack); r.count("intel-rapl:0:0", dram) }
	counts(261_960, 64_985)
	r.second(0, 100, protocol.FromModel)
	counts(261_990, 64_995)
	r.second(0, 100, protocol.FromRAPL) // The rest of the machine is 60 W.
	counts(140, 15)
	r.second(1, 150+20+60, protocol.FromRAPL)
	counts(1, 1)
	r.second(0.5, 200, protocol.FromModel)
	counts(31, 11)
	r.second(0.5, 100, protocol.FromRAPL)
}

func TestEachDomainCountsOnceAndIsNotTheWall(t *testing.T) {
	r := &rig{T: t, sys: t.TempDir()}
	zones := map[string]string{
		"intel-rapl:0": "package-0", "intel-rapl:0:0": "core", "intel-rapl:0:1": "uncore", "intel-rapl:0:2": "dram",
		"intel-rapl:1": "package-1", "intel-rapl:1:0": "dram", "intel-rapl:2": "psys",
		"intel-rapl-mmio:0": "package-0", "intel-rapl-mmio:0:0": "dram",
	}
	all := func(joules int) {
		for dir := range zones {
			r.count(dir, joules)
		}
	}
	for dir, name := range zones {
		r.zone(dir, name, 1000)
	}
	r.second(0, 100, protocol.FromModel)
	all(10)
	r.second(0, 100, protocol.FromRAPL)
	all(60)
	r.second(1, 4*50+60, protocol.FromRAPL)
}

func TestReadingsExpireAndTheCurveTakesOver(t *testing.T) {
	r := &rig{T: t, sys: t.TempDir()}
	r.second(0.25, 150, protocol.FromModel)
	r.meter.Note(protocol.FromHwmon, 180, 3*time.Second)
	r.meter.Note(protocol.FromBMC, 190, 2*time.Second)
	r.meter.Note(protocol.FromBMC, 0, time.Hour)
	r.second(0, 190, protocol.FromBMC)
	r.second(0, 180, protocol.FromHwmon)
	r.second(0, 100, protocol.FromModel)
	if _, source := r.meter.Energy(Span{End: time.Minute, Length: time.Second}); source != protocol.FromNowhere {
		t.Errorf("without a curve the source is %s", source)
	}
}

func TestHwmonTakesOnlyTheWholeMachinesMeter(t *testing.T) {
	r := &rig{T: t, sys: t.TempDir()}
	r.write("class/hwmon/hwmon0/name", "amdgpu")
	r.write("class/hwmon/hwmon0/power1_average", "30000000")
	r.write("class/hwmon/hwmon1/device/name", "power_meter")
	r.write("class/hwmon/hwmon1/device/power1_average", "212500000")
	if got := Hwmon(r.sys); got != 212.5 {
		t.Errorf("got %v", got)
	}
}
