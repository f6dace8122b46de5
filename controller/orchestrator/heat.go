package orchestrator

import (
	"cmp"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// usualCritical stands in for a sensor that names no limit of its own.
	usualCritical protocol.Celsius = 100
	// warmRange is how far below its limit a sensor begins to count.
	warmRange protocol.Celsius = 40
)

// Heat scores how close a host is to its thermal limits. Each fan is given as its share of full speed. The hottest
// sensor counts most; fast fans add to it, since they show that there is little cooling left.
func Heat(temperatures []protocol.Temperature, fans []float64) protocol.Heat {
	var hottest, speed float64
	for _, sensor := range temperatures {
		critical := cmp.Or(sensor.Critical, usualCritical)
		// An inlet sensor's limit is only some twenty degrees above a cool room.
		span := min(warmRange, critical/2)
		hottest = max(hottest, float64(1-(critical-sensor.Reading)/span))
	}
	for _, fan := range fans {
		speed += min(max(fan, 0), 1) / float64(len(fans))
	}
	return protocol.Heat(min(max(hottest, (2*hottest+speed)/3), 1))
}
