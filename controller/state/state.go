// Package state is the replicated state of a cluster and the commands that change it.
//
// Every controller applies the same batches and must reach the same bytes. So this package is pure, computes in
// integers, never lets the order of a map show, and checks each command's preconditions itself: a rejected command
// changes nothing. It records facts and carries out decisions. Making decisions is the engine's job, and training
// predictors the learner's. Fields are exported for reading and for snapshots, and only Apply may write them.
//
// Start with State and Apply. commands.go lists every command, format.go has the rules for changing what is stored or
// how it is applied, and limits.go the bounds. A command's apply method checks first and writes after, marks what it
// changed with touchHost and touchJob, and records events with the methods of event.go.
package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/predictors/class"
	"github.com/heporcloud/hepor/predictors/runtime"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// State is all that the controllers agree on, apart from history. Its size follows the fleet and the unfinished jobs.
type State struct {
	// Clock is the time of the last batch.
	Clock    Moment            `json:"clock"`
	Epoch    wire.Epoch        `json:"epoch"`
	Settings protocol.Settings `json:"settings"`
	Freeze   *Freeze           `json:"freeze,omitempty"`
	Tariff   tariff.Tariff     `json:"tariff,omitzero"`

	// Hosts are in the order in which they were added.
	Hosts []*Host `json:"hosts,omitzero"`
	// Removed is the energy that removed hosts had drawn. It keeps the cluster's counters from falling.
	Removed RemovedEnergy `json:"removed_energy,omitzero" since:"2"`
	// Jobs are those that have not ended.
	Jobs map[protocol.JobID]*Job `json:"jobs,omitzero"`
	// Keys are the idempotency keys of the latest submits, oldest first.
	Keys []Key `json:"keys,omitempty"`

	LastJob     protocol.JobID     `json:"last_job"`
	LastAttempt protocol.AttemptID `json:"last_attempt"`
	LastIntent  protocol.IntentID  `json:"last_intent"`

	// The fields named Format1... hold the predictors' models as release 1 stored them. See Format1Models.
	Format1Runtimes runtime.History `json:"runtimes"`
	Format1Speeds   runtime.Speeds  `json:"speeds"`
	// Shares hold what each user has used, for fair share. Windows are the maintenance that has not ended.
	Shares     map[protocol.UserName]*Account `json:"shares"`
	Windows    []protocol.MaintenanceWindow   `json:"windows,omitempty"`
	LastWindow int                            `json:"last_window,omitempty"`

	Sizes     Sizes     `json:"sizes,omitzero"`
	Contracts Contracts `json:"contracts"`

	Arrivals ArrivalProfile `json:"rhythm"`
	Moves    Moves          `json:"moves"`

	Format1Classes class.History `json:"classes,omitzero"`
	Training       Training      `json:"training,omitzero" since:"2"`

	Access  Access  `json:"access"`
	Cluster Cluster `json:"cluster"`
	// AlertsPosted is the serial in history of the last alert that has been posted to the webhook, or given up.
	AlertsPosted uint64 `json:"alerts_posted,omitempty" since:"2"`
	// Restoration is nil until a restore.
	Restoration *Restoration `json:"restoration,omitempty" since:"2"`

	format     Format
	hostByName map[protocol.HostName]*Host
	jobByKey   map[string]protocol.JobID
	// dependents lists, by rising ID, the jobs that have waited for each job.
	dependents map[protocol.JobID][]*Job
	result     Result
}

// New returns the state of a cluster in which nothing has happened.
func New() *State { return NewIn(LatestFormat) }

// NewIn is New in any format. A Raft log is applied to a state of Format1, until an Upgrade in the log changes that.
func NewIn(format Format) *State {
	s := &State{format: format, Settings: protocol.DefaultSettings(), Jobs: map[protocol.JobID]*Job{}}
	s.Shares = map[protocol.UserName]*Account{}
	s.index()
	return s
}

// index rebuilds the unexported fields of the state, its hosts and its jobs, which a snapshot leaves out.
func (s *State) index() {
	s.Tariff.Index()
	s.hostByName = make(map[protocol.HostName]*Host, len(s.Hosts))
	for _, host := range s.Hosts {
		s.hostByName[host.Name] = host
		host.grants, host.booked = grants{}, nil
		host.deriveModel()
	}
	s.jobByKey = make(map[string]protocol.JobID, len(s.Keys))
	/* rule:keys-indexed */
	for _, key := range s.Keys {
		s.jobByKey[key.Key] = key.Job
	}
	s.dependents = map[protocol.JobID][]*Job{}
	for _, job := range s.JobsInOrder() {
		job.account = s.Shares[job.Owner]
		for _, await := range job.Awaits {
			s.addDependent(job, await.Job)
		}
		for _, attempt := range job.Attempts() {
			if attempt.Result == nil {
				attempt.job = job
				s.hostByName[attempt.Host].hold(attempt)
			}
		}
	}
	s.indexBookings()
	for _, host := range s.Hosts {
		host.sortAttempts()
	}
}

// Host returns the host of that name, or nil.
func (s *State) Host(name protocol.HostName) *Host { return s.hostByName[name] }

// JobsInOrder returns the unfinished jobs, oldest first.
func (s *State) JobsInOrder() []*Job {
	return slices.SortedFunc(maps.Values(s.Jobs), func(a, b *Job) int { return cmp.Compare(a.ID, b.ID) })
}

// changeHost returns a host for a command to work on, and lists it in Result.Hosts.
func (s *State) changeHost(name protocol.HostName) (*Host, *protocol.Error) {
	host := s.hostByName[name]
	if host == nil {
		return nil, noSuchHost(name)
	}
	s.touchHost(host)
	return host, nil
}

func noSuchHost(name protocol.HostName) *protocol.Error {
	return protocol.NotFound.Errorf(`there is no host %q; "hepor hosts" lists them`, name)
}
