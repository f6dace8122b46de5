// Package services keeps the replicas of services running, replaces them in updates and when their hosts are drained,
// and scales them to their load. It owns the list of live services, the load of each replica, each service's forecast,
// and what has been learnt of its capacity on each model of host.
//
// The choice of how many replicas, and on which hosts, is up to package autoscale. Replicas are placed by the
// scheduler, which also asks for the wakes that they need. It is pure, and only proposes commands.
package services

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// View says how far the leader may believe what it has heard. A power.Manager is one.
type View interface {
	ViewFresh() bool
	ViewSince() state.Time
}

// HostPower is what services need of a power.Host.
type HostPower interface {
	Agent() protocol.AgentState
	Conditions() *protocol.Conditions
	Heat() protocol.Heat
	Release(until state.Time)
}

// Sizer replaces the forecast of what a service needs. It is given the latest readings of its load, newest last.
type Sizer func(job *state.Job, readings []autoscale.Load) autoscale.CapacityNeed

type host struct {
	*workqueue.Item
	node  *scheduler.Node
	power HostPower
}

// cluster is what the parts of a Manager read.
type cluster struct {
	state     *state.State
	queue     *workqueue.Queue
	scheduler *scheduler.Scheduler
	view      View
	// hosts are in the order in which they were added.
	hosts  []*host
	byName map[protocol.HostName]*host
}

// Manager is one leader's management of services.
type Manager struct {
	*cluster
	// jobs are the services that have not been cancelled, by rising ID.
	jobs []*state.Job
	// due is when each must be reconciled again, and reconcileAt the earliest of those times.
	due         map[protocol.JobID]state.Time
	reconcileAt state.Time
	autoscaler  autoscaler
}

// New returns a manager without hosts or services. A nil sizer stands for Hepor's forecasts.
func New(s *state.State, queue *workqueue.Queue, placer *scheduler.Scheduler, view View, sizer Sizer) *Manager {
	c := &cluster{state: s, queue: queue, scheduler: placer, view: view, byName: map[protocol.HostName]*host{}}
	return &Manager{
		cluster: c, due: map[protocol.JobID]state.Time{},
		autoscaler: autoscaler{
			cluster: c, sizer: sizer, byJob: map[protocol.JobID]*scaler{}, loads: map[protocol.AttemptID]ReplicaLoad{},
		},
	}
}

// Add takes on a host.
func (m *Manager) Add(item *workqueue.Item, node *scheduler.Node, power HostPower) {
	h := &host{Item: item, node: node, power: power}
	m.hosts, m.byName[h.Name] = append(m.hosts, h), h
}

// Remove forgets a host.
func (m *Manager) Remove(name protocol.HostName) {
	m.hosts = slices.DeleteFunc(m.hosts, func(h *host) bool { return h.Name == name })
	delete(m.byName, name)
}

// JobChanged says that a command has touched a job.
func (m *Manager) JobChanged(job *state.Job) {
	if job.Service == nil {
		return
	}
	m.autoscaler.forgetEnded(job)
	at, listed := slices.BinarySearchFunc(m.jobs, job, func(a, b *state.Job) int { return cmp.Compare(a.ID, b.ID) })
	if job.Cancelled {
		delete(m.due, job.ID)
		if listed {
			m.jobs = slices.Delete(m.jobs, at, at+1)
		}
		return
	}
	if !listed {
		m.jobs = slices.Insert(m.jobs, at, job)
	}
	m.reconcileBy(job, m.queue.Now())
}

// HostChanged says that a command has touched a host. Its services are reconciled if they may have to leave it.
func (m *Manager) HostChanged(h *state.Host) {
	if len(m.jobs) == 0 || h.Drain == "" && h.Hold == nil && len(m.state.Windows) == 0 {
		return
	}
	for _, attempt := range h.Attempts() {
		if job := attempt.Job(); job.Service != nil && !job.Cancelled {
			m.reconcileBy(job, m.queue.Now())
		}
	}
}

func (m *Manager) reconcileBy(job *state.Job, at state.Time) {
	m.due[job.ID], m.reconcileAt = min(m.due[job.ID], at), min(m.reconcileAt, at)
}

// Reconcile brings the replicas of the services that are due in line with their specifications, whatever their load.
func (m *Manager) Reconcile() {
	now := m.queue.Now()
	if len(m.jobs) == 0 || now < m.reconcileAt {
		return
	}
	m.reconcileAt = state.Never
	for _, job := range m.jobs {
		if m.due[job.ID] <= now {
			m.due[job.ID] = reconcileReplicas(m.cluster, job)
		}
		m.reconcileAt = min(m.reconcileAt, m.due[job.ID])
	}
}

// Loaded takes in the load of a host's replicas.
func (m *Manager) Loaded(h *state.Host, loads []ReplicaLoad) { m.autoscaler.record(h, loads) }

// Scale follows each service's load, and at each tick adds or retires replicas for it. Call it after Reconcile, whose
// changes go first.
func (m *Manager) Scale() { m.autoscaler.scale(m.jobs) }

// TakeFits returns the fits that have become due.
func (m *Manager) TakeFits() []ForecastFit {
	fits := m.autoscaler.fits
	m.autoscaler.fits = nil
	return fits
}

// ForecastFitted takes in the result of a ForecastFit.
func (m *Manager) ForecastFitted(job protocol.JobID, result *autoscale.FitResult) {
	if s := m.autoscaler.byJob[job]; s != nil {
		s.gauge.Adopt(result)
	}
}

// Describe returns a service's load over a recent period, its forecast and its capacity. now ties engine time to the
// calendar.
func (m *Manager) Describe(job *state.Job, now state.Moment, since time.Duration) protocol.ServiceLoad {
	return m.autoscaler.describe(job, now, since)
}

// Next returns when there will be something to do, if nothing happens before.
func (m *Manager) Next() state.Time {
	if len(m.jobs) == 0 {
		return state.Never
	}
	return min(m.reconcileAt, m.autoscaler.tickAt)
}
