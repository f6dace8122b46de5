package state

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/protocol"
)

// Time is engine time: nanoseconds since the cluster began. It never runs backwards, whatever the wall clock does.
type Time int64

// Never is later than every Time.
const Never Time = math.MaxInt64

// Add returns the time d after t. It saturates, so nothing comes after Never.
func (t Time) Add(d time.Duration) Time { return saturate.Add(t, Time(d)) }

// Sub returns the duration from earlier to t. It saturates.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(saturate.Sub(t, earlier)) }

// Moment is an engine time with the wall time that went with it. Only the engine time is used for arithmetic.
type Moment struct {
	Time      Time  `json:"time"`
	UnixMilli int64 `json:"unix_ms"`
}

// At returns the moment with this engine time and wall time.
func At(now Time, wall time.Time) Moment { return Moment{Time: now, UnixMilli: wall.UnixMilli()} }

// IsZero reports whether m was never set.
func (m Moment) IsZero() bool { return m == Moment{} }

// Wall returns the wall time, in UTC. JSON can write it.
func (m Moment) Wall() time.Time { return protocol.ClampTime(time.UnixMilli(m.UnixMilli)) }

// Add returns the moment d after m.
func (m Moment) Add(d time.Duration) Moment {
	return Moment{Time: m.Time.Add(d), UnixMilli: saturate.Add(m.UnixMilli, d.Milliseconds())}
}

// WallAt returns the wall time that goes with another engine time, if the clock is not set in between.
func (m Moment) WallAt(at Time) time.Time { return m.Add(at.Sub(m.Time)).Wall() }

// TimeOf returns the engine time of a wall time in Unix milliseconds, going by the last batch.
func (s *State) TimeOf(unixMilli int64) Time {
	const farthest = 100 * 365 * 24 * 3600 * 1000
	ahead := min(max(saturate.Sub(unixMilli, s.Clock.UnixMilli), -farthest), farthest)
	return s.Clock.Time.Add(time.Duration(ahead) * time.Millisecond)
}

// Resume returns the engine time at which a new leader starts, and from which it goes on by its monotonic clock.
func (s *State) Resume(wall time.Time) Time {
	if s.Clock.IsZero() {
		return 0
	}
	// A leader whose clock is far ahead must not bill years to the hosts, nor end every hold.
	const maxGap = 24 * time.Hour
	return s.Clock.Time.Add(min(max(wall.Sub(s.Clock.Wall()), 0), maxGap))
}
