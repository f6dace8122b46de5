package estimate

import (
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// MinRuntime is the floor of every estimate. With a runtime of zero, every choice would look free.
	MinRuntime = 10 * time.Millisecond
	// ServiceSpan is the time over which a replica's cost is calculated, and for which it is always expected to go on. A
	// day makes the watts outweigh any boot.
	ServiceSpan = 24 * time.Hour
	// spanQuantile is the chance that a job ends within the time for which room is reserved. A higher one leaves fewer
	// gaps to backfill, and a lower one delays the jobs that count on the room.
	spanQuantile = 0.8
	// longSpanQuantile is the same where a delay would break a promise.
	longSpanQuantile = 0.99
	// leavingTime is how long a task that is being stopped or moved is expected to hold its host.
	leavingTime = 10 * time.Second
	// maxSharedRuns bounds the search for a placement's Run. An array's older placements get one on each host instead.
	maxSharedRuns = 4

	// One job in exploreEvery takes a model on which its kind has never run to need only explorePace of the time that
	// the clock suggests. Otherwise a model that is faster than its clock would never be tried.
	exploreEvery = 128
	explorePace  = 0.8
	// minPaceDifference is the factor by which a learnt pace must differ from the clock's to be used. Smaller differences
	// are mostly noise, and following them spreads work over more hosts.
	minPaceDifference = 1.3
)

// Overhead is how many times as long as a process a task is assumed to run on a platform, until runs show otherwise.
// These are round figures, which make the lighter platform win a tie.
func Overhead(platform protocol.Platform) float64 {
	switch platform {
	case protocol.Container:
		return 1.01
	case protocol.VM:
		return 1.05
	case protocol.VMContainer:
		return 1.06
	default:
		return 1
	}
}
