package scheduler

import (
	"strconv"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// demand is what is known of all jobs that need the same of the same hosts. One search that fails answers for them
// all, and holds until one of those hosts changes.
type demand struct {
	// made is the round that made it.
	made uint64
	// now is what the hosts lack as they are, and ever what they would lack once their batch tasks had ended.
	now, ever shortage
	// refusedIn is the last round in which such jobs could not be served, if they need room for span or longer.
	refusedIn uint64
	span      time.Duration
	cause     cause
}

// shortage is how many tasks the hosts were too few for, at least, in a round. It disregards claims and budgets.
type shortage struct {
	round uint64
	tasks int
}

// demandKey holds all that decides whether a host could take a job.
type demandKey struct {
	// selector encodes the lists and names by which the job chooses hosts.
	selector string
	each     protocol.Resources
	need     int
	// reach is zero while no maintenance is planned.
	reach                              reach
	exclusive, onePerHost, maintenance bool
}

// demands finds a job's demand, and the hosts that have changed since it was last counted.
type demands struct {
	byKey map[demandKey]*demand
	// validFrom is the round before which demands were made under other rules.
	validFrom uint64
	rules     demandRules
	// newest is the host that changed last. The others follow it through Node.older.
	newest *Node
	buffer []byte
}

// demandRules is what changes the demands without a change of a job or a host.
type demandRules struct {
	oversubscribe int
	windows       bool
}

// change is a host's place in the order of changes. changedIn is the round in or after which it last changed.
type change struct {
	changedIn    uint64
	older, newer *Node
}

// noteChange makes a host the newest to have changed.
func (s *Scheduler) noteChange(n *Node) {
	d := &s.demands
	d.unlink(n)
	n.changedIn, n.older = s.round, d.newest
	if d.newest != nil {
		d.newest.newer = n
	}
	d.newest = n
}

func (d *demands) unlink(n *Node) {
	if n.older != nil {
		n.older.newer = n.newer
	}
	if n.newer != nil {
		n.newer.older = n.older
	} else if d.newest == n {
		d.newest = n.older
	}
	n.older, n.newer = nil, nil
}

// expireDemands drops all demands if the rules have changed, and the index once it is mostly of jobs that have left.
func (s *Scheduler) expireDemands() {
	const slack = 1024
	d := &s.demands
	rules := demandRules{oversubscribe: s.state.Settings.Oversubscribe, windows: len(s.state.Windows) > 0}
	if rules != d.rules {
		d.rules, d.validFrom, d.byKey = rules, s.round, nil
	}
	if d.byKey == nil || len(d.byKey) > 2*len(s.queue)+slack {
		d.byKey = map[demandKey]*demand{}
	}
}

func (s *Scheduler) demandOf(e *entry) *demand {
	d := &s.demands
	if e.demand != nil && e.demand.made >= d.validFrom {
		return e.demand
	}
	spec := &e.job.Spec
	d.buffer = appendSelector(d.buffer[:0], spec)
	key := demandKey{
		selector: string(d.buffer), each: e.each, need: e.need(e.job.Waiting),
		exclusive: spec.Exclusive, onePerHost: spec.OnePerHost(), maintenance: spec.Maintenance,
	}
	if d.rules.windows {
		key.reach = e.reach()
	}
	e.demand = d.byKey[key]
	if e.demand == nil {
		e.demand = &demand{made: s.round}
		d.byKey[key] = e.demand
	}
	return e.demand
}

func appendSelector(text []byte, spec *protocol.JobSpec) []byte {
	text = appendList(text, spec.Arch...)
	text = appendList(text, spec.Platforms...)
	text = appendList(text, spec.Hosts...)
	text = appendList(text, spec.Excluded()...)
	text = appendList(text, spec.Partition...)
	text = appendList(text, string(spec.Constraint), spec.GPUType)
	for _, port := range spec.Ports {
		text = append(strconv.AppendUint(text, uint64(port.Host), 10), ',')
	}
	return text
}

// appendList gives each name its length, so that no two lists have the same encoding.
func appendList[T ~string](text []byte, names ...T) []byte {
	for _, name := range names {
		text = append(append(strconv.AppendInt(text, int64(len(name)), 10), ':'), name...)
	}
	return append(text, ';')
}

// shortage returns the one that rules a job out. The head of the queue may claim room that is still in use.
func (d *demand) shortage(head bool) *shortage {
	if head {
		return &d.ever
	}
	return &d.now
}

// maxSlots returns how many of a job's tasks a host could take at best: now, or for the head of the queue at any time.
func (s *Scheduler) maxSlots(e *entry, n *Node, head bool) int {
	if !head && n.shelved.open < e.each.CPU || !s.offered(e, n) {
		return 0
	}
	s.visit(n)
	room := n.free
	for i := 0; head && i < len(n.stays); i++ {
		room = room.Plus(n.stays[i].held)
	}
	return e.fit(room, n)
}

// countShortage looks at all hosts.
func (s *Scheduler) countShortage(e *entry, head bool) shortage {
	lack := e.need(e.job.Waiting)
	for i := 0; i < len(s.nodes) && lack > 0; i++ {
		lack -= s.maxSlots(e, s.nodes[i], head)
	}
	return shortage{round: s.round, tasks: lack}
}

// updateShortage looks only at the hosts that have changed, and returns how many those were. It takes all their room
// to be new, so it never overstates the shortage.
func (s *Scheduler) updateShortage(e *entry, known *shortage, head bool) (hosts int) {
	for n := s.demands.newest; n != nil && n.changedIn >= known.round && known.tasks > 0; n = n.older {
		known.tasks -= s.maxSlots(e, n, head)
		hosts++
	}
	known.round = s.round
	return hosts
}

// reach is how long a job must be able to run before a host's maintenance.
type reach struct {
	length time.Duration
	// predicted marks a length at the reference clock.
	predicted bool
}

// maxReach is how long before maintenance a job without a time limit is let start, however long it may run.
const maxReach = 24 * time.Hour

func (e *entry) reach() reach {
	switch {
	case e.job.Service != nil:
		return reach{length: LeaveAhead(e.job)}
	case e.job.Spec.TimeLimit > 0:
		return reach{length: e.job.Spec.TimeLimit.Std()}
	default:
		return reach{length: max(e.longSpan, e.span), predicted: true}
	}
}

// clearAt reports whether a job that starts at a time will be gone before the host's maintenance.
func (e *entry) clearAt(n *Node, start state.Time) bool {
	if n.offer.Closes == 0 || e.job.Spec.Maintenance {
		return true
	}
	r := e.reach()
	if r.predicted {
		r.length = min(scale(r.length, slowdown(n.Host.Facts.MHz)), maxReach)
	}
	return r.length <= n.offer.Closes.Sub(start)
}

// clear is clearAt for a start as soon as the host can be had.
func (s *Scheduler) clear(e *entry, n *Node) bool {
	if n.offer.Closes != 0 && n.offer.Availability != Ready {
		return e.clearAt(n, s.now.Add(n.Host.Model().Boot.Time.Std()))
	}
	return e.clearAt(n, s.now)
}
