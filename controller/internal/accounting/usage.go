package accounting

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// ErrUnknownHost means that a host is neither in the state nor in the history of the period.
var ErrUnknownHost = errors.New("the host is unknown")

// maxUsagePoints is about the width of a chart. Usage takes the finest of usageSteps that stays within it.
const maxUsagePoints = 700

var usageSteps = []time.Duration{
	core.SumPeriod, 15 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, 24 * time.Hour,
	7 * 24 * time.Hour,
}

// usageSum is a core.Usage in joules, core seconds and seconds, since it may be the sum of very many.
type usageSum struct {
	energy, tasks, saved, reserved, cores, on float64
	// duration is the time that the means are taken over.
	duration time.Duration
}

func (s *usageSum) add(other usageSum, times float64) {
	s.energy, s.tasks, s.saved = s.energy+other.energy*times, s.tasks+other.tasks*times, s.saved+other.saved*times
	s.reserved, s.cores, s.on = s.reserved+other.reserved*times, s.cores+other.cores*times, s.on+other.on*times
}

// timeline holds what was spent in each core.SumPeriod, by its Unix second.
type timeline map[int64]*usageSum

// Usage returns the power and load over time of a host, or with no name of the cluster. A zero until means now, and a
// zero from a day before until. The hosts' present draw fills in the minutes that history does not have yet.
func (r Reporter) Usage(ctx context.Context, host protocol.HostName, from, until time.Time) (protocol.Usage, error) {
	period, err := periodOf(from, until, defaultUsagePeriod)
	if err != nil {
		return protocol.Usage{}, err
	}
	usage, line := protocol.Usage{Until: period.Until, Points: []protocol.UsagePoint{}}, timeline{}
	if usage.Until.IsZero() {
		usage.Until = time.Now().UTC()
	}
	var step time.Duration
	for _, step = range usageSteps {
		if usage.Until.Sub(period.From) <= maxUsagePoints*step {
			break
		}
	}
	period.From = period.From.Truncate(step)
	usage.From, usage.Step = period.From, protocol.Duration(step)
	err = r.History.Usage(host, period, func(u core.Usage) {
		slot := &usageSum{
			energy: float64(u.Energy.Joules()), tasks: float64(u.Tasks.Joules()), saved: float64(u.Saved.Joules()),
			reserved: float64(u.Reserved) / 1e6, cores: float64(u.Cores) / 1e6, on: u.On.Seconds(), duration: u.Counted,
		}
		line[u.Start.Unix()] = slot
		if host == "" {
			slot.duration = min(core.SumPeriod, time.Since(u.Start)) - u.Lead
		}
	})
	if err != nil {
		return usage, err
	}
	known := host == "" || len(line) > 0
	err = r.Cluster.Read(ctx, func(view core.View) {
		for _, candidate := range view.State().Hosts {
			if host == "" || candidate.Name == host {
				known = true
				line.extend(candidate, view, usage.From, usage.Until, host != "")
			}
		}
	})
	if err == nil && !known {
		err = ErrUnknownHost
	}
	usage.Points = line.points(step)
	return usage, err
}

// extend adds the time since a host's last settlement, at its present draw.
func (t timeline) extend(host *state.Host, view core.View, from, until time.Time, singleHost bool) {
	// A host that has been unsettled for longer is silent, and its present draw says nothing of that time.
	const maxUnsettled = 3 * core.SumPeriod
	drawn, _, _ := Draw(host, host.Power, view)
	if drawn == nil || host.Facts.Capacity.CPU == 0 {
		return
	}
	each := usageSum{
		energy: float64(*drawn), reserved: float64(host.Reserved().CPU) / 1000,
		cores: float64(host.Facts.Capacity.CPU) / 1000,
	}
	if host.Power == protocol.PowerOn {
		each.on = 1
	} else {
		each.saved = float64(host.Model().Watts.Idle() - *drawn)
	}
	if len(host.Attempts()) > 0 {
		each.tasks = each.energy
	}
	now := view.Now()
	start := now.Wall().Add(-min(now.Time.Sub(host.Energy.Settled), maxUnsettled, now.Wall().Sub(from)))
	for start.Before(until) {
		slot := start.Truncate(core.SumPeriod)
		length := min(slot.Add(core.SumPeriod).Sub(start), until.Sub(start))
		if t[slot.Unix()] == nil {
			t[slot.Unix()] = &usageSum{}
		}
		sum := t[slot.Unix()]
		sum.add(each, length.Seconds())
		if singleHost {
			sum.duration += length
		} else {
			sum.duration = max(sum.duration, length)
		}
		start = start.Add(length)
	}
}

// points merges the sums into steps, and returns the means of those that cover any time.
func (t timeline) points(step time.Duration) []protocol.UsagePoint {
	steps := timeline{}
	for _, second := range slices.Sorted(maps.Keys(t)) {
		start := time.Unix(second, 0).Truncate(step).Unix()
		if steps[start] == nil {
			steps[start] = &usageSum{}
		}
		steps[start].add(*t[second], 1)
		steps[start].duration += t[second].duration
	}
	points := []protocol.UsagePoint{}
	for _, start := range slices.Sorted(maps.Keys(steps)) {
		sum := steps[start]
		if seconds := sum.duration.Seconds(); seconds > 0 && sum.cores > 0 {
			points = append(points, protocol.UsagePoint{
				Time: time.Unix(start, 0).UTC(), Load: sum.reserved / sum.cores, HostsOn: sum.on / seconds,
				Watts: protocol.Watts(sum.energy / seconds), TaskWatts: protocol.Watts(sum.tasks / seconds),
				AlwaysOn: protocol.Watts((sum.energy + sum.saved) / seconds),
			})
		}
	}
	return points
}
