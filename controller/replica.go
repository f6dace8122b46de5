package controller

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/loop"
	"github.com/heporcloud/hepor/controller/internal/raftstore"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// replica is this controller's place in the Raft cluster: its copy of the state, its view of who leads, and its own
// term while it does. It implements core.Replica.
type replica struct {
	self state.Member
	// generation is that of the data folder. It differs from the state's until the first leader has committed it.
	generation      string
	electionTimeout time.Duration

	// loop and raft are set before any other goroutine starts.
	loop *loop.Loop
	raft *raftstore.Node

	access  *accessCache
	changes changeNotifier
	// term is nil unless this controller leads and its engine runs.
	term atomic.Pointer[term]
}

// confirmed returns the present term, once a majority has confirmed that this controller leads.
func (r *replica) confirmed(ctx context.Context) (*term, error) {
	t := r.term.Load()
	if t == nil {
		return nil, loop.NotLeader()
	}
	return t, t.Confirm(ctx)
}

// Do implements core.Replica.
func (r *replica) Do(ctx context.Context, by protocol.UserName, command state.Command) (state.Outcome, error) {
	t := r.term.Load()
	if t == nil {
		return state.Outcome{}, loop.NotLeader()
	}
	return t.Do(ctx, by, command)
}

// Read implements core.Replica.
func (r *replica) Read(ctx context.Context, read func(core.View)) error {
	t, err := r.confirmed(ctx)
	if err != nil {
		return err
	}
	return t.Read(ctx, read)
}

// Peek implements core.Replica.
func (r *replica) Peek(ctx context.Context, read func(*state.State)) error {
	return r.loop.Peek(ctx, read)
}

// Changed implements core.Replica.
func (r *replica) Changed() <-chan struct{} { return r.changes.next() }

// Fit implements core.Core.
func (r *replica) Fit(ctx context.Context, host protocol.HostName) (core.Fit, error) {
	t, err := r.confirmed(ctx)
	if err != nil {
		return core.Fit{}, err
	}
	var fit func(context.Context) (core.Fit, error)
	if err := t.Read(ctx, func(core.View) { fit = t.Fitter(host) }); err != nil {
		return core.Fit{}, err
	}
	return fit(ctx)
}

// Self implements core.Membership.
func (r *replica) Self() protocol.Endpoints { return r.self.Endpoints }

// Leader implements core.Membership. This controller counts as the leader only once its engine runs.
func (r *replica) Leader() (protocol.Endpoints, bool) {
	_, id := r.raft.LeaderWithID()
	if string(id) == r.self.Name {
		return r.self.Endpoints, r.term.Load() != nil
	}
	if member := r.access.current().Member(string(id)); member != nil {
		return member.Endpoints, true
	}
	return protocol.Endpoints{}, false
}

func (r *replica) servers() []raft.Server { return r.raft.GetConfiguration().Configuration().Servers }

func (r *replica) isVoter(name string) bool {
	return slices.ContainsFunc(r.servers(), func(s raft.Server) bool {
		return s.ID == raft.ServerID(name) && s.Suffrage == raft.Voter
	})
}

func (r *replica) otherVoters() []state.Member {
	return slices.DeleteFunc(slices.Clone(r.access.current().Members), func(m state.Member) bool {
		return m.Name == r.self.Name || !r.isVoter(m.Name)
	})
}

// isMember reports whether this controller is a voter under its present addresses, and knows the leader.
func (r *replica) isMember(cluster *state.Cluster) bool {
	_, led := r.Leader()
	return led && cluster.Generation == r.generation && slices.Contains(cluster.Members, r.self) &&
		slices.Contains(r.servers(), asVoter(r.self))
}

func asVoter(member state.Member) raft.Server {
	return raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(member.Name), Address: raft.ServerAddress(member.Raft)}
}

// mayBeLive reports whether a job has not ended, or is newer than this controller's state.
func (r *replica) mayBeLive(job protocol.JobID) bool {
	live := true
	_ = r.Peek(context.Background(), func(s *state.State) { live = job > s.LastJob || s.Jobs[job] != nil })
	return live
}

// stepDown hands leadership to another voter if this controller leads, so that the others need not wait for an election
// timeout.
func (r *replica) stepDown(ctx context.Context) {
	if r.raft.State() == raft.Leader && len(r.otherVoters()) > 0 {
		ctx, cancel := context.WithTimeout(ctx, 2*r.electionTimeout)
		defer cancel()
		_ = await(ctx, r.raft.LeadershipTransfer()) // if it fails, they hold an election
	}
}

// await waits for one of Raft's futures, which take no context.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case <-ctx.Done():
		return protocol.Unavailable.Errorf("the controllers did not agree in time: %v", ctx.Err())
	case err := <-done:
		if err != nil {
			return protocol.Unavailable.Errorf("the controllers could not agree: %v; try again", err)
		}
		return nil
	}
}
