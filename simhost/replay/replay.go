// Package replay runs a log of jobs through Hepor's own engine, on a virtual clock and a simulated fleet.
//
// The engine, its state and the agents' logic are those of a live cluster. This package supplies only the world around
// them: hosts that boot, draw watts and run tasks. It keeps from the engine what a live one could not know, such as a
// job's runtime before it has ended. The same input gives the same bytes.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/trace"
)

// Options describe one replay. Only Fleet and Trace are needed.
type Options struct {
	Fleet *fleet.Fleet
	// Scale multiplies the fleet's counts. Zero means 1.
	Scale int
	Trace *trace.Trace
	// Service is replayed in place of a Trace.
	Service *Service
	// From and Until keep only the jobs submitted in this part of the trace. An Until of zero is its end.
	From, Until time.Duration

	// Policy is Hepor's own if it is zero.
	Policy Policy
	// Settings default to DefaultSettings. The mode is always protocol.Act.
	Settings  *protocol.Settings
	HostOrder HostOrder
	// Seed drives the RandomOrder of hosts.
	Seed uint64
	// Contention is how strongly tasks with a trace.Usage slow each other, from 0 to 100. Nil means 1.
	Contention *float64

	Flexibility Flexibility
	// Carbon and Prices are series that cover the time in which jobs arrive. The engine learns each value once it holds.
	Carbon, Prices []protocol.RatePoint
	// Start, if set, is the wall time of 0.
	Start time.Time

	// Runs and Power, if set, receive a CSV row for each stay of a job on a host and for each change of power.
	Runs, Power io.Writer
	// Progress, if set, is called now and then with the numbers of jobs that have ended and that there are.
	Progress func(ended, total int)
}

// Run replays a trace until its last job has ended.
func Run(ctx context.Context, options Options) (*Summary, error) {
	if options.Service != nil {
		return runService(ctx, &options)
	}
	if options.Fleet == nil || options.Trace == nil {
		return nil, errors.New("a replay needs a fleet and a trace")
	}
	w, err := newWorld(&options)
	if err != nil {
		return nil, err
	}
	for w.ended < len(w.arrivals) {
		if err := w.stepUntilIdle(); err != nil {
			return nil, err
		}
		w.iterations++
		if w.iterations%16 == 0 {
			if options.Progress != nil {
				options.Progress(w.ended, len(w.arrivals))
			}
			if err := ctx.Err(); err != nil {
				return nil, fmt.Errorf("the replay was stopped after %d of %d jobs: %w", w.ended, len(w.arrivals), err)
			}
		}
		if w.ended < len(w.arrivals) {
			if err := w.advance(); err != nil {
				return nil, err
			}
		}
	}
	return w.summarise(&options), w.log.close()
}

// DefaultSettings returns a new cluster's settings, with two changes where the inputs call for them. VMs with a
// measured use may oversubscribe CPU. And on a fleet whose boots take no time, hosts may be switched at any rate.
func DefaultSettings(hosts *fleet.Fleet, jobs *trace.Trace) protocol.Settings {
	settings := protocol.DefaultSettings()
	if measured(jobs) {
		settings.Oversubscribe = 100
	}
	if !slices.ContainsFunc(hosts.Models, func(m fleet.Model) bool { return m.Power.Boot.Time > 0 }) {
		settings.MinOn, settings.MinOff, settings.BootsPerDay, settings.BootsAtOnce = 0, 0, fleet.MaxHosts, fleet.MaxHosts
	}
	return settings
}

// measured reports whether a trace has VMs with a measured use.
func measured(jobs *trace.Trace) bool {
	return slices.ContainsFunc(jobs.Jobs, func(j trace.Job) bool { return j.Profile != nil && len(j.Profile.Use) > 0 })
}
