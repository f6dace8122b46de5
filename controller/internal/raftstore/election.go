package raftstore

import (
	"context"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
)

// ElectEarly starts an election without waiting for the timeout when this is the only voter, and when the leader's
// machine refuses connections to its port. That lets the timeout be long enough for a busy machine. An election is safe
// at any time, as nothing here rests on leases. ElectEarly returns when ctx ends.
func (n *Node) ElectEarly(ctx context.Context) {
	// Two of a leader's heartbeats fit in this.
	quiet := n.ReloadableConfig().HeartbeatTimeout / 4
	ticker := time.NewTicker(quiet / 5)
	defer ticker.Stop()
	// followed outlasts Raft's own memory of the leader, which another member's lost election erases.
	var followed raft.Server
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if address, id := n.LeaderWithID(); id != "" {
			followed = raft.Server{ID: id, Address: address}
		}
		successors := slices.DeleteFunc(slices.Clone(n.GetConfiguration().Configuration().Servers),
			func(s raft.Server) bool { return s.Suffrage != raft.Voter || s.ID == followed.ID })
		rank := slices.IndexFunc(successors, func(s raft.Server) bool { return s.ID == n.id })
		switch {
		case rank < 0 || n.State() != raft.Follower:
		case followed.ID == "":
			if len(successors) == 1 {
				n.startElection()
			}
		// Successors take turns, so that they do not split the vote. Giving a vote counts as contact.
		case time.Since(n.LastContact()) > time.Duration(1+rank)*quiet:
			if refuses(ctx, string(followed.Address), quiet) {
				followed = raft.Server{}
				n.startElection()
			}
		}
	}
}

func refuses(ctx context.Context, address string, timeout time.Duration) bool {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close() // nothing was sent
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// startElection sends this member the request by which a leader hands over, since Raft has no other way to start an
// election.
func (n *Node) startElection() {
	request := &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
	// If this fails, the election comes at its usual time.
	_ = n.transport.TimeoutNow(n.id, raft.ServerAddress(n.streams.listener.Addr().String()), request,
		new(raft.TimeoutNowResponse))
}
