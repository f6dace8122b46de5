package trace

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// maxSeconds admits Unix times and the largest 32-bit integer, and fits a Duration.
const maxSeconds = 5e9

// parseNumber reads a number whose size is at most limit.
func parseNumber(text string, limit float64) (float64, error) {
	whole, err := strconv.Atoi(text) // several times faster than ParseFloat, and nearly always enough
	value := float64(whole)
	if err != nil {
		value, err = strconv.ParseFloat(text, 64)
	}
	switch {
	case math.Abs(value) > limit:
		return 0, fmt.Errorf("%.40q is too large", text)
	case err != nil || math.IsNaN(value):
		return 0, fmt.Errorf("%.40q is not a number", text)
	}
	return value, nil
}

// seconds is exact for whole seconds, which a product in floating point is not for Unix times.
func seconds(count float64) time.Duration {
	whole, part := math.Modf(min(max(count, -maxSeconds), maxSeconds))
	return time.Duration(whole)*time.Second + time.Duration(math.Round(part*1e6))*time.Microsecond
}

// millicores rounds an amount of CPU, but never down to nothing.
func millicores(amount float64) protocol.CPU {
	if amount <= 0 {
		return 0
	}
	return max(protocol.CPU(math.Round(amount)), protocol.Millicore)
}
