package meter

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/heporcloud/hepor/agent/internal/sysfs"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// maxWatts is more than any one domain draws. A counter that claims more has been reset.
	maxWatts protocol.Watts = 2000
	// minCalibrationSpan is long enough for a span's load and counters to be compared.
	minCalibrationSpan = time.Second
)

// rapl meters the processors and memory, and estimates the rest of the machine as a constant.
type rapl struct {
	domains []domain
	// rest is the curve's watts minus the counters' in the least loaded span so far, whose load was restLoad.
	rest       protocol.Watts
	restLoad   float64
	calibrated bool
}

// domain is a counter of microjoules.
type domain struct {
	file    string
	wrapsAt int64
	last    int64
	known   bool
}

// findRAPL picks each package and its memory once. The cores and the uncore lie within a package, psys holds it, and
// intel-rapl-mmio shows it a second time.
func findRAPL(sys string) rapl {
	var r rapl
	seen := map[string]bool{}
	for _, pattern := range []string{"intel-rapl:*", "intel-rapl-mmio:*"} {
		for _, zone := range sysfs.Find(sys, "class/powercap/"+pattern) {
			name := sysfs.Text(zone, "name")
			if name == "dram" {
				name = sysfs.Text(zone[:strings.LastIndexByte(zone, ':')], "name") + "/dram"
			}
			if strings.HasPrefix(name, "package") && !seen[name] {
				seen[name] = true
				wrapsAt, _ := sysfs.Number(zone, "max_energy_range_uj")
				r.domains = append(r.domains, domain{file: filepath.Join(zone, "energy_uj"), wrapsAt: wrapsAt})
			}
		}
	}
	return r
}

// advance returns what the counters gained in a span, if all of them can tell.
func (r *rapl) advance(span Span) (gained protocol.Joules, ok bool) {
	ok = len(r.domains) > 0
	for i := range r.domains {
		joules, known := r.domains[i].advance(span.Length)
		gained, ok = gained+joules, ok && known
	}
	if ok && span.Curve != nil && span.Length >= minCalibrationSpan && (!r.calibrated || span.Load <= r.restLoad+0.01) {
		r.rest = max(span.Curve.At(span.Load)-protocol.Watts(float64(gained)/span.Length.Seconds()), 0)
		if !r.calibrated || span.Load < r.restLoad {
			r.restLoad, r.calibrated = span.Load, true
		}
	}
	return gained, ok
}

func (d *domain) advance(length time.Duration) (protocol.Joules, bool) {
	count, ok := sysfs.Number(d.file)
	gain, known := count-d.last, ok && d.known
	d.last, d.known = count, ok
	if gain < 0 {
		gain += d.wrapsAt
	}
	joules := protocol.Joules(gain) / 1e6
	return joules, known && gain >= 0 && joules <= maxWatts.Over(length+10*time.Millisecond)
}
