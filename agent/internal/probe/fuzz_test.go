package probe

import (
	"strings"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

// FuzzMetrics requires a load that can be reported, whatever a replica serves.
func FuzzMetrics(f *testing.F) {
	f.Add("# TYPE m counter\nm{code=\"200\",path=\"/a\\\"}\"} 3 1700000000\nm{code=\"500\"} 1e3\nm_other 7\n# EOF\n")
	f.Add("m NaN\nm +Inf\n")
	f.Add("m +Inf\nm -Inf\n")
	f.Fuzz(func(t *testing.T, page string) {
		for _, labels := range []map[string]string{nil, {"code": "200"}} {
			sample, err := parse(strings.NewReader(page), protocol.LoadSource{Metric: "m", Labels: labels})
			if sound := sample.Value >= 0 && sample.Value <= 1e18; err == nil && !sound {
				t.Errorf("with the labels %v it gives %+v", labels, sample)
			}
		}
	})
}
