package orchestrator

import (
	"cmp"

	"github.com/heporcloud/hepor/protocol"
)

// Heat scores how close a host is to its thermal limits. Each fan is given as its share of full speed. The hottest
// sensor counts most; fast fans add to it, since they show that there is little cooling left.
func Heat(temperatures []protocol.Temperature, fans []float64) protocol.Heat {
	var hottest, speed float64
	for _, sensor := range temperatures {
		critical := cmp.Or(sensor.Critical, defaultCritical)
		// An inlet sensor's limit is only some twenty degrees above a cool room.
		span := min(warmRange, critical/2)
		hottest = max(hottest, float64(1-(critical-sensor.Reading)/span))
	}
	for _, fan := range fans {
		speed += min(max(fan, 0), 1) / float64(len(fans))
	}
	return protocol.Heat(min(max(hottest, (2*hottest+speed)/3), 1))
}
