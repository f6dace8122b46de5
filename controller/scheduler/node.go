package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Availability is whether a host can be had.
type Availability int

// The standings.
const (
	Unavailable Availability = iota
	Ready
	// Starting is expected to be Ready at Offer.From.
	Starting
	// Stopping is expected to be Asleep at Offer.From.
	Stopping
	// Asleep can be woken now.
	Asleep
)

// Offer is the orchestrator's word on a host.
type Offer struct {
	Availability Availability
	From         state.Time
	// Ineligible says why the host is Unavailable, or else why it takes only maintenance jobs.
	Ineligible string
	Foreign    protocol.Resources
	// Occupant is a workload of somebody else on the host, if there is any. It bars exclusive jobs.
	Occupant protocol.Workload
	// Slack is the CPU that the host's tasks have reserved and are not expected to use, where that may be promised again.
	Slack protocol.CPU
	Heat  protocol.Heat
	// Deprioritised hosts may be broken, and get only work that no other host could take.
	Deprioritised bool
	// StaysOn hosts draw their idle watts whether they get work or not.
	StaysOn bool
	// Closes is when the host's next maintenance begins, or zero.
	Closes state.Time
}

// Node is a host on the scheduler's board.
type Node struct {
	Host  *state.Host
	offer Offer
	// order is its place among the hosts, and model numbers its hardware.
	order, model int
	keptPerGPU   protocol.CPU
	shape        shape
	stale        bool
	// admitted is set from the admission of a boot until the host's next offer.
	admitted bool

	// The board: what is free now, from when it can be used, and what is expected to end or claimed.
	free       protocol.Resources
	from       state.Time
	stays      []stay
	claims     []claim
	neededFrom state.Time
	listed     bool
	// woken and portsGiven are the last rounds that asked for its boot, and that gave a job ports on it.
	woken, portsGiven uint64
	visited           uint64
	shelved           shelved
	change
	diary
	draw draw
	mix  *mix
}

type model struct {
	name string
	mhz  protocol.MHz
	// asProcess is its place for the usual platform, which would otherwise be built again for every job.
	asProcess string
}

func (m *model) place(platform protocol.Platform) string {
	if platform == protocol.Process {
		return m.asProcess
	}
	return state.PlaceOf(m.name, platform)
}

// claim is capacity that a waiting job counts on.
type claim struct {
	start, end state.Time
	held       protocol.Resources
}

// Add puts a host on the board, as Unavailable.
func (s *Scheduler) Add(host *state.Host) *Node {
	n := &Node{Host: host, neededFrom: state.Never}
	if len(s.nodes) > 0 {
		n.order = s.nodes[len(s.nodes)-1].order + 1
	}
	s.nodes, s.byName[host.Name] = append(s.nodes, n), n
	return n
}

// Remove takes a host off the board.
func (s *Scheduler) Remove(n *Node) {
	n.offer = Offer{} // plans may still name it
	s.recount(n)
	s.demands.unlink(n)
	delete(s.byName, n.Host.Name)
	is := func(other *Node) bool { return other == n }
	s.nodes, s.claimed, s.stale = slices.DeleteFunc(s.nodes, is), slices.DeleteFunc(s.claimed, is), true
}

// HostChanged says that a command has touched a host.
func (s *Scheduler) HostChanged(n *Node) {
	facts := &n.Host.Facts
	same := func(m model) bool { return m.name == facts.Model && m.mhz == facts.MHz }
	if facts.MHz > 0 && (n.model >= len(s.models) || !same(s.models[n.model])) {
		if n.model = slices.IndexFunc(s.models, same); n.model < 0 {
			added := model{name: facts.Model, mhz: facts.MHz, asProcess: state.PlaceOf(facts.Model, protocol.Process)}
			n.model, s.models = len(s.models), append(s.models, added)
		}
	}
	n.stale, n.keptPerGPU = true, s.state.KeptPerGPU(n.Host)
	s.anyGPUs = s.anyGPUs || n.keptPerGPU > 0
	s.noteBookings(n)
	s.stale = s.stale || n.visited != s.round || s.freeOn(n) != n.free
	s.recount(n)
}

// Offer replaces what the orchestrator says of a host.
func (s *Scheduler) Offer(n *Node, offer Offer) {
	if n.admitted = false; offer != n.offer {
		if n.listed && offer.Availability == Ready && n.offer.Availability != Ready { // or it might sleep again before it is used
			s.restUntil = 0
		}
		n.offer, s.stale = offer, true
		s.recount(n)
	}
}

// NeededFrom returns the earliest time at which a waiting job counts on the host, or state.Never.
func (n *Node) NeededFrom() state.Time { return n.neededFrom }

// Barred says why the host takes no ordinary work, or returns "".
func (n *Node) Barred() string { return n.offer.Ineligible }

// StaysOn reports whether the host would stay on even without work.
func (n *Node) StaysOn() bool { return n.offer.StaysOn }

// Standing returns whether the host can be had.
func (n *Node) Standing() Availability { return n.offer.Availability }

// Free returns what the host has free in the round under way.
func (n *Node) Free() protocol.Resources { return n.free }

// Wakeable reports whether the host is asleep and would take work if woken.
func (n *Node) Wakeable() bool { return n.offer.Availability == Asleep && n.offer.Ineligible == "" }

// ReadyIn returns how long it would take until the host could start a task.
func (n *Node) ReadyIn(now state.Time) time.Duration {
	wait, boot := max(n.offer.From.Sub(now), overdue), n.Host.Model().Boot.Time.Std()
	switch n.offer.Availability {
	case Starting:
		return wait
	case Stopping:
		return wait + boot
	case Asleep:
		return boot
	default:
		return 0
	}
}

// Frugal orders hosts by the energy of a unit of work at full load, least first, then as they were added.
func Frugal(a, b *Node) int {
	cost := func(n *Node) float64 {
		model, facts := n.Host.Model(), &n.Host.Facts
		return float64(model.Watts.Peak()-model.OffWatts) / (facts.Capacity.CPU.Cores() * float64(facts.MHz))
	}
	return cmp.Or(cmp.Compare(cost(a), cost(b)), cmp.Compare(a.order, b.order))
}

// overdue is how much longer a host that should be ready by now is expected to take, at least.
const overdue = 10 * time.Millisecond

// freeOn returns what a host can be given now, by the state and its offer.
func (s *Scheduler) freeOn(n *Node) protocol.Resources {
	if n.Host.Exclusive() {
		return protocol.Resources{}.Minus(n.offer.Foreign)
	}
	free := n.Host.Free().Minus(n.offer.Foreign)
	free.CPU = min(free.CPU+n.offer.Slack, s.state.Room(n.Host).CPU)
	return free
}

// visit brings a host's part of the board up to date, once a round.
func (s *Scheduler) visit(n *Node) {
	if n.visited != s.round {
		n.visited = s.round
		s.setNode(n)
	}
}

func (s *Scheduler) setNode(n *Node) {
	if n.stale {
		s.listStays(n)
	}
	n.free = s.freeOn(n)
	for i := range n.stays {
		if stay := &n.stays[i]; s.now >= stay.renewAt {
			stay.end, stay.renewAt = s.predictEnd(stay.run), stay.run.renewAt
		}
	}
	switch boot := n.Host.Model().Boot.Time.Std(); n.offer.Availability {
	case Starting:
		n.from = max(n.offer.From, s.now.Add(overdue))
	case Stopping:
		n.from = max(n.offer.From, s.now.Add(overdue)).Add(boot)
	case Asleep:
		n.from = s.now.Add(max(boot, overdue))
	case Ready, Unavailable:
		n.from = s.now
	}
}

// room returns what the host is expected to have free all the way from start to end.
func (n *Node) room(start, end state.Time) protocol.Resources {
	if n.from > start {
		return protocol.Resources{}
	}
	return n.roomOnceOn(start, end)
}

// roomOnceOn is room without regard to a boot.
func (n *Node) roomOnceOn(start, end state.Time) protocol.Resources {
	room := n.free
	for i := range n.stays {
		if n.stays[i].end <= start {
			room = room.Plus(n.stays[i].held)
		}
	}
	unclaimed := room.CPU
	for i := range n.claims {
		if claim := &n.claims[i]; claim.start < end && claim.end > start {
			room = room.Minus(claim.held)
		}
	}
	if len(n.calendar()) > 0 {
		return n.besideBookings(room, start, end)
	}
	if room.GPUs > 0 { // no claim counts on the cores that are kept for them
		room.CPU = max(room.CPU, min(unclaimed, n.keptPerGPU*protocol.CPU(room.GPUs)))
	}
	return room
}

// busyUntil returns when the last of the work that is on the host by a time is expected to end.
func (n *Node) busyUntil(at state.Time) state.Time {
	until := at
	for i := range n.stays {
		until = max(until, n.stays[i].end)
	}
	for i := range n.claims {
		if n.claims[i].start <= at {
			until = max(until, n.claims[i].end)
		}
	}
	return until
}
