package feasibility

import (
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/fleet"
)

// Cause is why a search found no room for a job.
type Cause int

const (
	NoRoom Cause = iota
	// OverBudget found room, which a watt budget does not let it use.
	OverBudget
	// TooManyBoots would wait for hosts that are booting, as too many jobs ahead of it do.
	TooManyBoots
	// WrongPace has room going by the hosts' clocks, but not on one platform or at the pace that was learnt for it.
	WrongPace
)

// Cache groups the jobs that need the same of the same hosts, and keeps what is known to be infeasible for each group.
type Cache struct {
	fleet  *fleet.Fleet
	clock  *fleet.Clock
	groups map[key]*group
	rules  Rules
	// validFrom is the round in which the rules last changed. Older groups are void.
	validFrom uint64
	buffer    [256]byte
}

// Rules is what affects feasibility apart from jobs and hosts.
type Rules struct {
	Oversubscribe int
	// Maintenance is set while any is planned.
	Maintenance bool
}

// group is what is known of all requirements with one key.
type group struct {
	createdIn uint64
	// now is what the hosts lack as they are, and ever what they would lack once their batch tasks had ended.
	now, ever shortage
	// refused is the last of the group that found no room, for a cause in the round refusedIn.
	refusedIn uint64
	cause     Cause
	refused   Requirements
}

// shortage is a lower bound on the tasks for which the hosts had no room in a round. It disregards claims and budgets,
// and so holds until a host changes.
type shortage struct {
	round uint64
	tasks int
}

// NewCache returns an empty cache.
func NewCache(f *fleet.Fleet, clock *fleet.Clock) *Cache { return &Cache{fleet: f, clock: clock} }

// BeginRound voids all groups if the rules have changed. It also drops the index once that is mostly of jobs that have
// left the queue; the jobs that remain keep their groups.
func (c *Cache) BeginRound(rules Rules, queued int) {
	if rules != c.rules {
		c.rules, c.validFrom, c.groups = rules, c.clock.Round, nil
	}
	if c.groups == nil || len(c.groups) > 2*queued+spareGroups {
		c.groups = map[key]*group{}
	}
}

// Join puts requirements into their group, unless they have a valid one. The other methods that take requirements do
// nothing useful before it.
func (c *Cache) Join(r *Requirements) {
	if r.group != nil && r.group.createdIn >= c.validFrom {
		return
	}
	k := r.key(c.buffer[:0], c.rules.Maintenance)
	r.group = c.groups[k]
	if r.group == nil {
		r.group = &group{createdIn: c.clock.Round}
		c.groups[k] = r.group
	}
}

// Refuse records for the round under way that requirements found no room that lasts for a span.
func (c *Cache) Refuse(r *Requirements, span time.Duration, cause Cause) {
	r.group.refusedIn, r.group.cause, r.group.refused = c.clock.Round, cause, r.Lasting(span)
}

// Refused reports whether the round under way has refused requirements that are no harder than these, and why.
func (c *Cache) Refused(r *Requirements, span time.Duration) (Cause, bool) {
	g := r.group
	if g == nil || g.refusedIn != c.clock.Round {
		return NoRoom, false
	}
	lasting := r.Lasting(span)
	return g.cause, lasting.AtLeastAsHardAs(&g.refused)
}

// KnownInfeasible reports whether the hosts had too little room for the group when they were last counted. With later,
// the room of running batch tasks counts as free.
func (c *Cache) KnownInfeasible(r *Requirements, later bool) bool {
	return r.group.shortage(later).tasks > 0
}

// Count finds the group's shortage from all hosts.
func (c *Cache) Count(r *Requirements, later bool) {
	missing := r.Tasks
	for i := 0; i < len(c.fleet.Nodes) && missing > 0; i++ {
		missing -= c.maxSlots(r, c.fleet.Nodes[i], later)
	}
	*r.group.shortage(later) = shortage{round: c.clock.Round, tasks: missing}
}

// Recount updates a known shortage from only the hosts that have changed since, and returns how many it looked at. It
// takes all their room to be new, so it never overstates the shortage.
func (c *Cache) Recount(r *Requirements, later bool) (hosts int) {
	known := r.group.shortage(later)
	for n := range c.fleet.ChangedSince(known.round) {
		if known.tasks <= 0 {
			break
		}
		known.tasks -= c.maxSlots(r, n, later)
		hosts++
	}
	known.round = c.clock.Round
	return hosts
}

func (g *group) shortage(later bool) *shortage {
	if later {
		return &g.ever
	}
	return &g.now
}

// maxSlots returns an upper bound on the tasks that a host could take.
func (c *Cache) maxSlots(r *Requirements, n *fleet.Node, later bool) int {
	if !later && n.OpenCPU() < r.Each.CPU || !r.Fits(n, c.clock.Now) {
		return 0
	}
	c.fleet.Refresh(n)
	room := n.Free()
	for i := 0; later && i < len(n.Occupancy); i++ {
		room = room.Plus(n.Occupancy[i].Held)
	}
	return r.SlotsWithKeptCores(room, n)
}
