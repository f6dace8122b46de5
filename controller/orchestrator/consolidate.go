package orchestrator

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	roundPeriod = 5 * time.Minute
	// roundGap is the least time between rounds, however many thresholds are crossed.
	roundGap = 5 * time.Second
	// A fleet of more than wholeFleet hosts has its round in sectors, with placements between them. Tasks move within
	// their sector, and those for which it has no search left wait for the next round.
	wholeFleet     = 1000
	sectorSize     = 400
	sectorSearches = 200
	sectorGap      = 100 * time.Millisecond
	// emptyTargets is how many hosts without tasks a round may open, the most frugal first.
	emptyTargets = 16
	// failurePause is the least rest of a task whose move failed. It doubles with each failure.
	failurePause = 30 * time.Second
)

// moves times the rounds of consolidation.
type moves struct {
	// mobile counts the attempts that could move. While there are none, there are no rounds.
	mobile int
	// draining counts the drained hosts with tasks that wait to move.
	draining int
	at, last state.Time
	// sector is the next of the round under way, and rounds counts those before it. asked is set by a call for another.
	sector, rounds int
	asked          bool

	round consolidation.Round
	// hosts and attempts tie the round's values back to what they stand for.
	hosts    map[*consolidation.Host]*Host
	attempts map[protocol.AttemptID]*state.Attempt
	views    []consolidation.Host
	tasks    []consolidation.Task
}

func (m *moves) next() state.Time {
	if m.mobile == 0 {
		return state.Never
	}
	return m.at
}

func (m *moves) soon(o *Orchestrator) {
	m.at, m.asked = min(m.at, max(o.now, m.last.Add(roundGap))), m.sector > 0
}

// deal returns a number that looks random, but is the same in every replay.
func deal(place, round int) int {
	const odd = 0x9e3779b97f4a7c15
	mixed := (uint64(place)<<32 + uint64(round) + 1) * odd
	return int((mixed ^ mixed>>29) * odd >> 40)
}

// nextSector returns the hosts of the next part of a round, and sets when the one after is due. Sectors are dealt
// differently in each round, so that any two hosts meet.
func (o *Orchestrator) nextSector() []*Host {
	m, hosts, sectors := &o.moves, o.hosts, 1
	if len(o.hosts) > wholeFleet {
		sectors = (len(o.hosts) + sectorSize - 1) / sectorSize
		hosts = make([]*Host, 0, sectorSize)
		for i, h := range o.hosts {
			if deal(i, m.rounds)%sectors == m.sector {
				hosts = append(hosts, h)
			}
		}
	}
	m.last, m.at = o.now, o.now.Add(sectorGap)
	if m.sector++; m.sector >= sectors {
		if m.sector, m.rounds, m.at = 0, m.rounds+1, o.now.Add(o.roundPeriod()); m.asked {
			m.soon(o)
		}
	}
	return hosts
}

// countMobile keeps the number of attempts that could move, and asks for a round when a host has news for one.
func (o *Orchestrator) countMobile(h *Host) {
	mobile, waiting := 0, false
	for _, attempt := range h.Attempts() {
		if attempt.Mobile() {
			mobile++
			waiting = waiting || attempt.Migration() == nil && attempt.Stop == "" && !attempt.Started.IsZero()
		}
	}
	drained := waiting && h.Drain != ""
	if drained && !h.draining || h.wantedUntil > o.now && h.node.Standing() == scheduler.Ready && len(h.Attempts()) == 0 {
		o.moves.soon(o)
	}
	if o.moves.mobile == 0 && mobile > 0 {
		o.moves.at = o.now.Add(o.roundPeriod())
	}
	o.moves.mobile, h.mobile = o.moves.mobile+mobile-h.mobile, mobile
	recount(&o.moves.draining, &h.draining, drained)
	o.noticeRoom(h)
}

// noticeRoom asks for a round when a host has gained room that a drain may be waiting for.
func (o *Orchestrator) noticeRoom(h *Host) {
	var room protocol.Resources
	if (h.node.Standing() == scheduler.Ready || h.node.Wakeable()) && h.node.Barred() == "" {
		room = o.state.Room(h.Host).Minus(h.conditions.Foreign)
	}
	if o.moves.draining > 0 && (room.CPU > h.room.CPU || room.Memory > h.room.Memory) {
		o.moves.soon(o)
	}
	h.room = room
}

// roundPeriod is shortened along with the other waits where hosts are to sleep sooner than a round would come.
func (o *Orchestrator) roundPeriod() time.Duration {
	if after := o.state.Settings.SleepAfter.Std(); after > 0 {
		return min(max(after, roundGap), roundPeriod)
	}
	return roundPeriod
}

func (o *Orchestrator) consolidate() {
	m, settings := &o.moves, &o.state.Settings
	if o.now < m.next() {
		return
	}
	if len(o.orders.Commands) > 0 || !o.trust.fresh { // the round must see what is being decided now
		m.at = o.now.Add(time.Second)
		return
	}
	round := o.survey(o.nextSector())
	round.DrainOnly = settings.Migration == protocol.MigrateNever || settings.Mode != protocol.Act || o.state.Freeze != nil
	plan := consolidation.Plan
	if o.policy.Migrate != nil && !round.DrainOnly {
		plan = o.policy.Migrate
	}
	o.carryOut(plan(round))
}

// survey describes the hosts that have tasks, and the best of those that could be given some.
func (o *Orchestrator) survey(hosts []*Host) *consolidation.Round {
	m := &o.moves
	var busy, empty []*Host
	awake, moving, tasks := 0, 0, 0
	for _, h := range hosts {
		if h.Power == protocol.PowerOn {
			awake++
		}
		if len(h.Attempts()) > 0 {
			busy, tasks = append(busy, h), tasks+len(h.Attempts())
		} else if o.open(h) {
			empty = append(empty, h)
		}
	}
	slices.SortFunc(empty, func(a, b *Host) int {
		if a.node.Wakeable() == b.node.Wakeable() {
			return scheduler.Frugal(a.node, b.node)
		} else if a.node.Wakeable() {
			return 1
		}
		return -1
	})
	if awakeEmpty := slices.IndexFunc(empty, func(h *Host) bool { return h.node.Wakeable() }); awakeEmpty >= 0 {
		empty = empty[:min(awakeEmpty+emptyTargets, len(empty))]
	}
	m.views, m.tasks = slices.Grow(m.views[:0], len(busy)+len(empty)), slices.Grow(m.tasks[:0], tasks)
	m.hosts = make(map[*consolidation.Host]*Host, len(busy)+len(empty))
	m.attempts = make(map[protocol.AttemptID]*state.Attempt, tasks)
	m.round = consolidation.Round{Hosts: m.round.Hosts[:0], Route: o.route, Oversubscribed: o.oversubscribed()}
	if len(hosts) < len(o.hosts) {
		m.round.MaxSearches = sectorSearches
	}
	for _, h := range append(busy, empty...) {
		moving += o.describe(h)
	}
	m.round.Budget = o.state.Settings.MovesPerHost*awake - moving
	return &m.round
}

// open reports whether a host may be given a moving task, if need be once it has been woken.
func (o *Orchestrator) open(h *Host) bool {
	usable := h.node.Standing() == scheduler.Ready || h.node.Wakeable() || h.booting && h.wantedUntil > o.now
	return usable && h.node.Barred() == "" && !h.awaited && h.node.NeededFrom() == state.Never && !o.shunned(h)
}

// describe adds a host to the round, and returns how many migrations are on their way to it.
func (o *Orchestrator) describe(h *Host) (arriving int) {
	m := &o.moves
	first, foreign := len(m.tasks), h.conditions.Foreign
	view := consolidation.Host{
		Name: h.Name, Facts: &h.Facts, Model: h.Model(), Room: o.state.Room(h.Host).Minus(foreign),
		Foreign: consolidation.WorkOf(foreign.CPU, h.Facts.MHz), Open: o.open(h), Asleep: h.Power != protocol.PowerOn,
		Drained: h.Drain != "" || h.Hold != nil && h.Hold.Goal == protocol.PowerOff,
		Needed:  h.node.StaysOn() || h.node.NeededFrom() != state.Never,
	}
	view.Open = view.Open && !o.closing(h)
	view.Room.CPU -= o.state.KeptPerGPU(h.Host) * protocol.CPU(view.Room.GPUs)
	for _, attempt := range h.Attempts() {
		move := attempt.Migration()
		if move != nil && move.Target == attempt {
			arriving++
		} else if move != nil || attempt.Stop == state.StopSpent {
			view.Open = false
			continue
		}
		m.tasks, m.attempts[attempt.ID] = append(m.tasks, o.task(h, attempt)), attempt
	}
	view.Tasks = m.tasks[first:len(m.tasks):len(m.tasks)]
	m.views = append(m.views, view)
	added := &m.views[len(m.views)-1]
	m.hosts[added], m.round.Hosts = h, append(m.round.Hosts, added)
	return arriving
}

func (o *Orchestrator) task(h *Host, attempt *state.Attempt) consolidation.Task {
	record := &attempt.Job().Tasks[attempt.Task]
	task := consolidation.Task{
		ID: attempt.ID, Size: attempt.Reserved, Platform: attempt.Platform, Remaining: o.scheduler.Remaining(attempt, o.now),
	}
	task.Demand, task.Latest = o.demand(attempt, h.Facts.MHz)
	task.Busy = task.Demand.Mean >= 0.9*consolidation.WorkOf(attempt.Reserved.CPU, h.Facts.MHz)
	task.Cost, task.Takes = o.state.Moves.Estimate(attempt.Job().Spec.Memory)
	rested := o.now.Sub(record.Moved)
	task.Resting = record.Moved != 0 && rested < o.state.Settings.MoveCooldown.Std()
	task.Fixed = !attempt.Mobile() || record.Move != nil || attempt.Stop != "" || attempt.Started.IsZero() ||
		!h.live() || h.awaited || record.FailedMoves > 0 && rested < failurePause<<min(record.FailedMoves-1, 12)
	return task
}

// route picks the platform on which a task would run fastest on a host.
func (o *Orchestrator) route(task *consolidation.Task, to *consolidation.Host) (best consolidation.Route, found bool) {
	attempt, target := o.moves.attempts[task.ID], o.moves.hosts[to]
	source := o.byName[attempt.Host]
	for _, platform := range attempt.Job().Spec.Platforms {
		if platform != attempt.Platform && o.state.Settings.Migration == protocol.MigrateWithin ||
			o.state.Obstacle(attempt, target.Host, platform) != "" {
			continue
		}
		slowdown := 1.0
		if task.Busy || len(attempt.Job().Spec.Platforms) > 1 {
			slowdown = o.scheduler.Slowdown(attempt, source.node, target.node, platform)
		}
		if !found || slowdown < best.Slowdown {
			best, found = consolidation.Route{Platform: platform, Slowdown: slowdown}, true
		}
	}
	return best, found
}

// carryOut proposes a plan's moves. A host is emptied wholly or not at all, so if one of its moves must wait for a boot
// or for the watt budget, all do: the next round plans again.
func (o *Orchestrator) carryOut(plan []consolidation.Move) {
	held, first := map[*consolidation.Host]bool{}, true
	for i := range plan {
		move := &plan[i]
		if move.To.Asleep || !o.scheduler.AdmitLoad(o.moves.hosts[move.To].node, move.Task.Size.CPU, first) {
			held[move.From] = true
		}
		first = first && move.To.Asleep
	}
	ports := map[*consolidation.Host]bool{}
	for i := range plan {
		move := &plan[i]
		attempt, target := o.moves.attempts[move.Task.ID], o.moves.hosts[move.To]
		switch needsPorts := len(attempt.Job().Spec.Ports) > 0; {
		case move.To.Asleep:
			o.wakeForMove(target, attempt)
		case held[move.From] && (move.Purpose == consolidation.ToSave || len(o.state.Settings.Budgets) > 0):
		case needsPorts && ports[move.To]:
		default:
			ports[move.To] = ports[move.To] || needsPorts
			o.Await(o.moves.hosts[move.From])
			o.propose(target, o.migrate(move))
		}
	}
}

func (o *Orchestrator) wakeForMove(h *Host, attempt *state.Attempt) {
	if !h.awaited && h.node.Wakeable() && o.wake(h, "a task of job "+attempt.Job().ID.String()+" is to move there") {
		h.wantedUntil = o.now.Add(2*h.Model().Boot.Time.Std() + 4*roundGap)
	}
}

func (o *Orchestrator) migrate(move *consolidation.Move) *state.Migrate {
	attempt := o.moves.attempts[move.Task.ID]
	o.scheduler.Expect(o.moves.hosts[move.To].node, attempt.Reserved.CPU)
	return &state.Migrate{
		Job: attempt.Job().ID, Task: attempt.Task, Host: move.To.Name, Platform: move.Platform,
		Attempt: o.scheduler.NextAttempts(1),
		Arrival: state.Arrival{
			Cause: string(move.Purpose), ForEnergy: move.Purpose == consolidation.ToSave, Cost: move.Task.Cost.Milli(),
			Gain: move.Gain.Milli(), Expected: move.Saving.Milli(),
		},
	}
}
