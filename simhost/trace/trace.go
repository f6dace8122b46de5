// Package trace reads logs of batch jobs and of VMs into one form, for the replay and for scoring predictors.
//
// It owns the file formats and their oddities. It knows nothing of fleets or policies: a job too large for a fleet is
// for the replay to skip. A new format is one file and one line in the formats table.
package trace

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Job is one job of a log.
type Job struct {
	// ID is unique within its trace.
	ID string
	// Submit counts from the trace's first submission.
	Submit time.Duration
	// Wait is how long the job queued on the logged cluster, or 0 if the log does not say.
	Wait time.Duration
	// Runtime is above 0.
	Runtime time.Duration
	// Requested is the user's estimate of the runtime, or 0 if there was none.
	Requested time.Duration
	// Tasks is at least 1.
	Tasks int
	// Each is what one task needs. Its memory is 0 where the log gives none.
	Each protocol.Resources
	// AskedMemory and UsedMemory are for each task, in a log whose memory the replay ignores. They are 0 if unknown.
	AskedMemory, UsedMemory protocol.Bytes
	// Gang says that the tasks must start together.
	Gang bool
	// User and Name link similar jobs. Either may be empty.
	User, Name string
	// Priority is higher for more urgent jobs.
	Priority int
	// Profile is nil for plain processes, which use all their cores and cannot move. Jobs may share one.
	Profile *Profile
	// Usage, if set, is what its tasks really use: one for each, or one for all. A job with a Profile has none.
	Usage []Usage
}

// Profile describes a job that is more than a plain process. Such a job is no gang.
type Profile struct {
	// Platforms are those that it accepts, its owner's own choice first.
	Platforms []protocol.Platform
	// Restartable lets it move as a process or container.
	Restartable bool
	// Slowdown is how many times as long as its Runtime it takes on a platform, where that is not 1.
	Slowdown map[protocol.Platform]float64

	// Use, if set, makes it a VM that lives for Runtime by the clock. It holds the share of its cores that it uses in each
	// UseStep from its submission, with the last going on to the end.
	Use []float32
	// MHz is the clock of the cores that Use is a share of. Zero is the fleet's reference clock.
	MHz protocol.MHz
}

// UseStep is the spacing of Profile.Use. A job with Use is submitted at a multiple of it.
const UseStep = 5 * time.Minute

// Reason says why a row of a log became no job.
type Reason string

// The reasons that most formats share. A format may add its own.
const (
	NoRuntime    Reason = "no runtime"
	NoProcessors Reason = "no processors"
	Unfinished   Reason = "not finished"
	BeforeLog    Reason = "began before the log"
	neverStarted Reason = "never started"
)

// Trace is a whole log.
type Trace struct {
	// Format names the reader that was used.
	Format string
	// Jobs is never empty. It is sorted by Submit, with ties in the log's order, and the first is submitted at 0.
	Jobs []Job
	// Start is the wall time of 0, in the log's zone if it names one, else in UTC. It is zero for a log without dates.
	Start time.Time
	// Skipped counts what became no job.
	Skipped map[Reason]int
	// Notes say, for people, what had to be assumed. Whatever shows a result should show them.
	Notes []string
}

// Describe writes counts of skipped rows for people, such as "3 no processors, 12 no runtime".
func Describe(skipped map[Reason]int) string {
	var parts []string
	for _, why := range slices.Sorted(maps.Keys(skipped)) {
		parts = append(parts, fmt.Sprintf("%d %s", skipped[why], why))
	}
	return strings.Join(parts, ", ")
}
