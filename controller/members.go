package controller

import (
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/heporcloud/hepor/controller/internal/loop"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func (n *node) servers() []raft.Server { return n.raft.GetConfiguration().Configuration().Servers }

func (n *node) votes(name string) bool {
	return slices.ContainsFunc(n.servers(), func(s raft.Server) bool {
		return s.ID == raft.ServerID(name) && s.Suffrage == raft.Voter
	})
}

func (n *node) otherVoters() []state.Member {
	return slices.DeleteFunc(slices.Clone(n.roster.current().Members), func(m state.Member) bool {
		return m.Name == n.self.Name || !n.votes(m.Name)
	})
}

// Self implements core.Membership.
func (n *node) Self() protocol.Endpoints { return n.self.Endpoints }

// Leader implements core.Membership. This controller counts only once its engine runs.
func (n *node) Leader() (protocol.Endpoints, bool) {
	_, id := n.raft.LeaderWithID()
	if string(id) == n.self.Name {
		return n.self.Endpoints, n.term.Load() != nil
	}
	if member := n.roster.current().Member(string(id)); member != nil {
		return member.Endpoints, true
	}
	return protocol.Endpoints{}, false
}

// Members implements core.Membership.
func (n *node) Members(ctx context.Context) []protocol.Member {
	return n.survey(ctx, n.roster.current().Members, statusRequest{Digest: true})
}

func (n *node) survey(ctx context.Context, members []state.Member, request statusRequest) []protocol.Member {
	leader, _ := n.Leader()
	found := make([]protocol.Member, len(members))
	var all sync.WaitGroup
	for i, member := range members {
		all.Go(func() {
			status, err := n.statusOf(ctx, member, request)
			found[i] = protocol.Member{
				Endpoints: member.Endpoints, Leader: member.Name == leader.Name, Voter: n.votes(member.Name),
				Applied: status.Applied, Hash: status.Hash,
				Version: status.Version, Format: int(status.Format), LatestFormat: int(status.LatestFormat),
			}
			if err != nil {
				found[i].Failure = err.Error()
			}
		})
	}
	all.Wait()
	return found
}

func noMember(name string) error {
	return protocol.NotFound.Errorf(`there is no controller %q; "hepor controller list" shows them`, name)
}

// RemoveMember implements core.Membership.
func (n *node) RemoveMember(ctx context.Context, by protocol.UserName, name string) error {
	n.reconfiguring.Lock()
	defer n.reconfiguring.Unlock()
	if _, err := n.confirmed(ctx); err != nil {
		return err
	}
	members := n.roster.current().Members
	staying := slices.DeleteFunc(slices.Clone(members), func(m state.Member) bool {
		return m.Name == name || !n.votes(m.Name)
	})
	answering := slices.DeleteFunc(n.survey(ctx, staying, statusRequest{}), func(m protocol.Member) bool {
		return m.Failure != ""
	})
	switch {
	case n.roster.current().Member(name) == nil:
		return noMember(name)
	case len(staying) == 0:
		return protocol.Conflict.Errorf("%s is the last controller; join another first", name)
	case 2*len(answering) <= len(staying):
		return protocol.Conflict.Errorf("without %s only %d of %d controllers would answer, which is no majority; "+
			"first remove or restart those that are down", name, len(answering), len(staying))
	case name == n.self.Name:
		if err := n.Transfer(ctx, by, answering[0].Name); err != nil {
			return err
		}
		return loop.NotLeader()
	}
	if err := await(ctx, n.raft.RemoveServer(raft.ServerID(name), 0, peerPatience)); err != nil {
		return err
	}
	_, err := n.Do(ctx, by, &state.RemoveMember{Name: name})
	return err
}

// Transfer implements core.Membership.
func (n *node) Transfer(ctx context.Context, by protocol.UserName, name string) error {
	if _, err := n.confirmed(ctx); err != nil || name == n.self.Name {
		return err
	}
	if name != "" && n.roster.current().Member(name) == nil {
		return noMember(name)
	}
	others := n.otherVoters()
	at := slices.IndexFunc(n.survey(ctx, others, statusRequest{}), func(m protocol.Member) bool {
		return m.Failure == "" && (name == "" || m.Name == name)
	})
	if at < 0 {
		return protocol.Conflict.Errorf(`the controller to take over does not answer, or there is none; ` +
			`"hepor controller list" shows them`)
	}
	note := &state.Note{
		Kind: protocol.EventAudit, Code: protocol.EventLeaderTransferRequested,
		Message: "asked " + others[at].Name + " to lead",
	}
	if _, err := n.Do(ctx, by, note); err != nil {
		return err
	}
	successor := asVoter(others[at])
	return await(ctx, n.raft.LeadershipTransferToServer(successor.ID, successor.Address))
}
