package migration

import (
	"slices"

	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// snapshot turns hosts and their attempts into the plain values of a consolidation.Round, and ties those values back
// to what they stand for. Each build reuses the memory of the one before, and so invalidates it.
type snapshot struct {
	state     *state.State
	queue     *workqueue.Queue
	scheduler *scheduler.Scheduler
	usages    usages
	byName    map[protocol.HostName]*Host

	round    consolidation.Round
	views    []consolidation.Host
	tasks    []consolidation.Task
	hosts    map[*consolidation.Host]*Host
	attempts map[protocol.AttemptID]*state.Attempt
}

// build returns a round of the hosts that have tasks, and the best of those that could be given some.
func (s *snapshot) build(hosts []*Host) *consolidation.Round {
	var busy, empty []*Host
	awake, moving, tasks := 0, 0, 0
	for _, h := range hosts {
		if h.Power == protocol.PowerOn {
			awake++
		}
		if len(h.Attempts()) > 0 {
			busy, tasks = append(busy, h), tasks+len(h.Attempts())
		} else if h.acceptsMoves(s.queue.Now()) {
			empty = append(empty, h)
		}
	}
	slices.SortFunc(empty, awakeThenEfficient)
	if awakeEmpty := slices.IndexFunc(empty, func(h *Host) bool { return h.node.Wakeable() }); awakeEmpty >= 0 {
		empty = empty[:min(awakeEmpty+maxAsleepTargets, len(empty))]
	}
	// The round points into views and tasks, so neither may be reallocated while it is built.
	s.views, s.tasks = slices.Grow(s.views[:0], len(busy)+len(empty)), slices.Grow(s.tasks[:0], tasks)
	s.hosts = make(map[*consolidation.Host]*Host, len(busy)+len(empty))
	s.attempts = make(map[protocol.AttemptID]*state.Attempt, tasks)
	s.round = consolidation.Round{Hosts: s.round.Hosts[:0], Route: s.route, Oversubscribed: oversubscribed(s.state)}
	for _, h := range append(busy, empty...) {
		moving += s.addHost(h)
	}
	s.round.Budget = s.state.Settings.MovesPerHost*awake - moving
	return &s.round
}

func awakeThenEfficient(a, b *Host) int {
	switch {
	case a.node.Wakeable() == b.node.Wakeable():
		return scheduler.ByEfficiency(a.node, b.node)
	case a.node.Wakeable():
		return 1
	}
	return -1
}

// acceptsMoves reports whether a host may be given a moving task, if need be once it has been woken.
func (h *Host) acceptsMoves(now state.Time) bool {
	usable := h.node.Availability() == scheduler.Ready || h.node.Wakeable() ||
		h.power.Booting() && h.power.ReservedUntil() > now
	return usable && h.node.Ineligible() == "" && !h.Awaited() && h.node.NeededFrom() == state.Never &&
		!h.health.Deprioritised(now)
}

// addHost adds a host to the round, and returns how many migrations are on their way to it.
func (s *snapshot) addHost(h *Host) (arriving int) {
	first, foreign := len(s.tasks), h.power.Conditions().Foreign
	view := consolidation.Host{
		Name: h.Name, Cores: h.Facts.Capacity.CPU, Clock: h.Clock(), Model: h.Model(),
		Room:    s.state.Room(h.Host).Minus(foreign),
		Foreign: consolidation.WorkOf(foreign.CPU, h.Clock()), Asleep: h.Power != protocol.PowerOn,
		Open:    h.acceptsMoves(s.queue.Now()) && !s.maintenanceNear(h),
		Drained: h.Drain != "" || h.Hold != nil && h.Hold.Goal == protocol.PowerOff,
		Needed:  h.node.StaysOn() || h.node.NeededFrom() != state.Never,
	}
	view.Room.CPU -= s.state.KeptPerGPU(h.Host) * protocol.CPU(view.Room.GPUs)
	for _, attempt := range h.Attempts() {
		move := attempt.Migration()
		if move != nil && move.Target == attempt {
			arriving++
		} else if move != nil || attempt.Stop == state.StopSpent {
			view.Open = false
			continue
		}
		s.tasks, s.attempts[attempt.ID] = append(s.tasks, s.task(h, attempt)), attempt
	}
	view.Tasks = s.tasks[first:len(s.tasks):len(s.tasks)]
	s.views = append(s.views, view)
	added := &s.views[len(s.views)-1]
	s.hosts[added], s.round.Hosts = h, append(s.round.Hosts, added)
	return arriving
}

func (s *snapshot) maintenanceNear(h *Host) bool {
	window := s.state.NextWindow(h.Host, s.queue.Wall())
	return window != nil && window.From.Sub(s.queue.Wall()) < maintenanceLead
}

func (s *snapshot) task(h *Host, attempt *state.Attempt) consolidation.Task {
	now, record := s.queue.Now(), &attempt.Job().Tasks[attempt.Task]
	task := consolidation.Task{
		ID: attempt.ID, Size: attempt.Reserved, Platform: attempt.Platform, Remaining: s.scheduler.Remaining(attempt, now),
	}
	task.Demand, task.Latest = s.usages.demand(attempt, h.Clock())
	task.Busy = task.Demand.Mean >= busyShare*consolidation.WorkOf(attempt.Reserved.CPU, h.Clock())
	task.Cost, task.Takes = s.state.Moves.Estimate(attempt.Job().Spec.Memory)
	sinceMove := now.Sub(record.Moved)
	backingOff := record.FailedMoves > 0 && sinceMove < failureBackoff<<min(record.FailedMoves-1, maxBackoffDoublings)
	task.CoolingDown = record.Moved != 0 && sinceMove < s.state.Settings.MoveCooldown.Std()
	task.Fixed = !attempt.Mobile() || record.Move != nil || attempt.Stop != "" || attempt.Started.IsZero() ||
		!h.power.Live() || h.Awaited() || backingOff
	return task
}

// route picks the platform on which a task would run fastest on a host.
func (s *snapshot) route(task *consolidation.Task, to *consolidation.Host) (best consolidation.Route, found bool) {
	attempt, target := s.attempts[task.ID], s.hosts[to]
	source := s.byName[attempt.Host]
	for _, platform := range attempt.Job().Spec.Platforms {
		if platform != attempt.Platform && s.state.Settings.Migration == protocol.MigrateWithin ||
			s.state.Obstacle(attempt, target.Host, platform) != "" {
			continue
		}
		slowdown := 1.0
		if task.Busy || len(attempt.Job().Spec.Platforms) > 1 {
			slowdown = s.scheduler.Slowdown(attempt, source.node, target.node, platform)
		}
		if !found || slowdown < best.Slowdown {
			best, found = consolidation.Route{Platform: platform, Slowdown: slowdown}, true
		}
	}
	return best, found
}
