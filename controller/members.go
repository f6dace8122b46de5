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

// membership adds and removes controllers, keeps this one a member, and asks the others for their status. Together
// with replica's Self and Leader it implements core.Membership.
type membership struct {
	replica *replica
	peers   *peers
	folder  *folder
	config  *Config
	// reconfiguring serialises changes of membership, which each take a command and a change of Raft's configuration.
	reconfiguring sync.Mutex
}

// Members implements core.Membership.
func (m *membership) Members(ctx context.Context) []protocol.Member {
	return m.pollMembers(ctx, m.replica.access.current().Members, statusRequest{Digest: true})
}

// pollMembers asks members for their status, all at once. One that does not answer has a Failure.
func (m *membership) pollMembers(ctx context.Context, members []state.Member, request statusRequest) []protocol.Member {
	leader, _ := m.replica.Leader()
	found := make([]protocol.Member, len(members))
	var all sync.WaitGroup
	for i, member := range members {
		all.Go(func() {
			status, err := m.statusOf(ctx, member, request)
			found[i] = protocol.Member{
				Endpoints: member.Endpoints, Leader: member.Name == leader.Name, Voter: m.replica.isVoter(member.Name),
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
func (m *membership) RemoveMember(ctx context.Context, by protocol.UserName, name string) error {
	m.reconfiguring.Lock()
	defer m.reconfiguring.Unlock()
	if _, err := m.replica.confirmed(ctx); err != nil {
		return err
	}
	members := m.replica.access.current().Members
	staying := slices.DeleteFunc(slices.Clone(members), func(member state.Member) bool {
		return member.Name == name || !m.replica.isVoter(member.Name)
	})
	answering := slices.DeleteFunc(m.pollMembers(ctx, staying, statusRequest{}), func(member protocol.Member) bool {
		return member.Failure != ""
	})
	switch {
	case m.replica.access.current().Member(name) == nil:
		return noMember(name)
	case len(staying) == 0:
		return protocol.Conflict.Errorf("%s is the last controller; join another first", name)
	case 2*len(answering) <= len(staying):
		return protocol.Conflict.Errorf("without %s only %d of %d controllers would answer, which is no majority; "+
			"first remove or restart those that are down", name, len(answering), len(staying))
	case name == m.replica.self.Name:
		if err := m.Transfer(ctx, by, answering[0].Name); err != nil {
			return err
		}
		return loop.NotLeader()
	}
	if err := await(ctx, m.replica.raft.RemoveServer(raft.ServerID(name), 0, peerTimeout)); err != nil {
		return err
	}
	_, err := m.replica.Do(ctx, by, &state.RemoveMember{Name: name})
	return err
}

// Transfer implements core.Membership.
func (m *membership) Transfer(ctx context.Context, by protocol.UserName, name string) error {
	if _, err := m.replica.confirmed(ctx); err != nil || name == m.replica.self.Name {
		return err
	}
	if name != "" && m.replica.access.current().Member(name) == nil {
		return noMember(name)
	}
	others := m.replica.otherVoters()
	at := slices.IndexFunc(m.pollMembers(ctx, others, statusRequest{}), func(member protocol.Member) bool {
		return member.Failure == "" && (name == "" || member.Name == name)
	})
	if at < 0 {
		return protocol.Conflict.Errorf(`the controller to take over does not answer, or there is none; ` +
			`"hepor controller list" shows them`)
	}
	note := &state.Note{
		Kind: protocol.EventAudit, Code: protocol.EventLeaderTransferRequested,
		Message: "asked " + others[at].Name + " to lead",
	}
	if _, err := m.replica.Do(ctx, by, note); err != nil {
		return err
	}
	successor := asVoter(others[at])
	return await(ctx, m.replica.raft.LeadershipTransferToServer(successor.ID, successor.Address))
}

// sendNote has the leader record an event, from any controller.
func (m *membership) sendNote(ctx context.Context, note state.Note) error {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	leader, _ := m.replica.Leader()
	_, err := call[state.Note, struct{}](ctx, m.peers.members, leader.API, notePath, note)
	return err
}
