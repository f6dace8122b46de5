package controller

import (
	"context"
	"fmt"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/version"
)

// The routes for other members.
const (
	statusPath = "/peer/v1/status"
	notePath   = "/peer/v1/note"
)

type statusRequest struct {
	// Digest asks for Applied and Hash, which take time in a large state.
	Digest bool `json:"digest"`
}

type peerStatus struct {
	Key string `json:"key"`
	// Logged is the last index in the Raft log.
	Logged  uint64 `json:"logged"`
	Applied uint64 `json:"applied"`
	Hash    string `json:"hash"`
	// Version is the program's, and LatestFormat the newest state format that it reads. Release 1 sends neither, and reads
	// Format1.
	Version      string       `json:"version"`
	LatestFormat state.Format `json:"latest_format"`
	// Format is that of its state, if Digest was asked for.
	Format state.Format `json:"format"`
}

func (m *membership) status(ctx context.Context, request statusRequest) (status peerStatus, err error) {
	status = peerStatus{
		Key: m.replica.self.Key, Logged: m.replica.raft.LastIndex(),
		Version: version.String(), LatestFormat: state.LatestFormat,
	}
	if request.Digest {
		status.Format = m.replica.loop.Format(ctx)
		status.Applied, status.Hash, err = m.replica.loop.Digest(ctx)
	}
	return status, err
}

// statusOf asks one member, and checks that it is that member which answers.
func (m *membership) statusOf(ctx context.Context, member state.Member, request statusRequest) (peerStatus, error) {
	if member.Key == m.replica.self.Key {
		return m.status(ctx, request)
	}
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	status, err := call[statusRequest, peerStatus](ctx, m.peers.members, member.API, statusPath, request)
	if err == nil && status.Key != member.Key {
		return peerStatus{}, fmt.Errorf("another controller than %s answers at %s", member.Name, member.API)
	}
	if err == nil && status.Version == "" {
		status.Version, status.Format, status.LatestFormat = "release 1", state.Format1, state.Format1
	}
	return status, err
}
