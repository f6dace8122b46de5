package replay

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Policy replaces some of Hepor's choices. A hook that is nil leaves its choice to Hepor.
//
// Hooks only choose. The engine still keeps every safety rule and budget, so no hook can overfill a host or switch one
// off under a task. They must give the same answer to the same question, or replays will differ.
type Policy struct {
	Name string
	// Place orders the hosts that have room for some of a job's tasks; they are filled in that order, and woken if need
	// be. It may leave hosts out, and the job waits if the rest are too few. With it, jobs are served first come, first
	// served, with EASY backfill on their requested times. It may reorder and return the slice that it is given.
	Place func(job Job, hosts []*Host) []*Host
	// Sleep returns how long a host that has become idle may stay so, or Forever.
	Sleep func(host *Host, now time.Time) time.Duration
	// Wake reports whether to wake a sleeping host that no job needs yet. It is asked every five minutes.
	Wake func(host *Host, now time.Time) bool
	// Migrate plans the moves of a round of consolidation, which comes every five minutes and when a host's load crosses
	// a threshold, as long as any task could move.
	Migrate func(round *Round)

	// adjust and bind let a built-in policy change a setting, and fill in hooks that depend on the replay.
	adjust func(*protocol.Settings)
	bind   func(*world, *Policy)
	size   sizer
}

// Forever is the answer of Policy.Sleep that keeps a host on.
const Forever time.Duration = -1

// Job is what a hook may know of a waiting job.
type Job struct {
	User, Name string
	// Tasks are those that still wait.
	Tasks int
	Each  protocol.Resources
	Gang  bool
	// Platform is the first that the job accepts, which is the one that it gets.
	Platform protocol.Platform
	// Requested is the user's estimate at 2,400 MHz, or zero.
	Requested time.Duration
	Submitted time.Time
}

// Host is what a hook may know of a host. It is valid only during the call, and must not be changed.
type Host struct {
	Name  protocol.HostName
	Facts protocol.HostFacts
	Model protocol.PowerModel
	Power protocol.Power
	Free  protocol.Resources
	// Load, the share of its cores that is in use, and Tasks are set for Policy.Migrate only.
	Load  float64
	Tasks []*Task

	node    *scheduler.Node
	inRound *consolidation.Host
}

func (p Policy) hooks(w *world) (placement scheduler.Policy, power orchestrator.Policy) {
	if p.bind != nil {
		p.bind(w, &p)
	}
	views := make(map[*state.Host]*Host, len(w.hosts))
	for _, host := range w.state.Hosts {
		views[host] = &Host{Name: host.Name, Facts: host.Facts, Model: *host.Model()}
		views[host].Model.Watts = slices.Clone(host.Model().Watts) // the world meters by the same curve
	}
	view := func(host *state.Host) *Host {
		v := views[host]
		v.Power, v.Free = host.Power, host.Free()
		return v
	}
	if p.Sleep != nil {
		power.SleepAfter = func(host *state.Host, wall time.Time) time.Duration { return p.Sleep(view(host), wall) }
	}
	if p.Wake != nil {
		power.WakeAhead = func(host *state.Host, wall time.Time) bool { return p.Wake(view(host), wall) }
	}
	if p.Migrate != nil {
		power.Migrate = migrateHook(p.Migrate, func(name protocol.HostName) *Host { return view(w.state.Host(name)) })
	}
	power.Size = p.size.hook(w)
	if p.Place == nil {
		return placement, power
	}
	var hosts []*Host
	placement = scheduler.Policy{Name: p.Name, Order: func(job *state.Job, nodes []*scheduler.Node) []*scheduler.Node {
		hosts = hosts[:0]
		for _, n := range nodes {
			v := view(n.Host)
			v.Free, v.node, hosts = n.Free(), n, append(hosts, v)
		}
		waiting := Job{
			User: string(job.Owner), Name: job.Spec.Name, Tasks: job.Waiting, Each: job.Spec.Footprint(),
			Gang: job.Spec.Gang, Platform: job.Spec.Platforms[0],
			Requested: job.Spec.Estimate.Std(), Submitted: w.origin.Add(time.Duration(job.Submitted.Time)),
		}
		chosen := p.Place(waiting, hosts)
		nodes = nodes[:0]
		for _, v := range chosen {
			if v != nil && v.node != nil { // each offered host counts once, whatever the hook returns
				nodes, v.node = append(nodes, v.node), nil
			}
		}
		for _, v := range hosts {
			if v != nil {
				v.node = nil
			}
		}
		return nodes
	}}
	return placement, power
}
