package controller

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/heporcloud/hepor/controller/internal/output"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/version"
	"github.com/heporcloud/hepor/protocol"
)

// What members ask of each other.
const (
	statusPath = "/peer/v1/status"
	notePath   = "/peer/v1/note"
	appendPath = "/peer/v1/output/append"
	readPath   = "/peer/v1/output/read"
	listPath   = "/peer/v1/output/list"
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
	// Version is the program's, and LatestFormat the last that it reads. Release 1 sends neither, and reads Format1.
	Version      string       `json:"version"`
	LatestFormat state.Format `json:"latest_format"`
	// Format is that of its state, if Digest was asked for.
	Format state.Format `json:"format"`
}

type readReply struct {
	Piece output.Piece   `json:"piece"`
	Size  protocol.Bytes `json:"size"`
}

func (n *node) peerRoutes() http.Handler {
	mux := http.NewServeMux()
	route(mux, statusPath, n.status)
	route(mux, notePath, func(ctx context.Context, note state.Note) (struct{}, error) {
		_, err := n.Do(ctx, "", &note)
		return struct{}{}, err
	})
	route(mux, appendPath, func(_ context.Context, piece output.Piece) (protocol.Bytes, error) {
		defer n.changes.fire()
		return n.files.Mirror(piece)
	})
	route(mux, readPath, func(_ context.Context, from output.Copy) (readReply, error) {
		piece, size, err := n.files.Serve(from)
		return readReply{Piece: piece, Size: size}, err
	})
	route(mux, listPath, func(context.Context, struct{}) ([]output.Copy, error) { return n.files.List() })
	return mux
}

func (n *node) status(ctx context.Context, request statusRequest) (status peerStatus, err error) {
	status = peerStatus{
		Key: n.self.Key, Logged: n.raft.LastIndex(), Version: version.String(), LatestFormat: state.LatestFormat,
	}
	if request.Digest {
		status.Format = n.loop.Format(ctx)
		status.Applied, status.Hash, err = n.loop.Digest(ctx)
	}
	return status, err
}

func (n *node) statusOf(ctx context.Context, member state.Member, request statusRequest) (peerStatus, error) {
	if member.Key == n.self.Key {
		return n.status(ctx, request)
	}
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	status, err := call[statusRequest, peerStatus](ctx, n.peers.members, member.API, statusPath, request)
	if err == nil && status.Key != member.Key {
		return peerStatus{}, fmt.Errorf("another controller than %s answers at %s", member.Name, member.API)
	}
	if err == nil && status.Version == "" {
		status.Version, status.Format, status.LatestFormat = "release 1", state.Format1, state.Format1
	}
	return status, err
}

// maxPieces is twice what the leader's bus hands over at once.
const maxPieces = 128

type slots struct {
	mu    sync.Mutex
	taken map[string]int
}

func (s *slots) add(address string, count int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken == nil {
		s.taken = map[string]int{}
	}
	s.taken[address] += count
	return s.taken[address]
}

// outputPeer implements output.Peer.
type outputPeer struct {
	peers   *peers
	address string
}

func (n *node) outputPeers() (all []output.Peer) {
	for _, member := range n.otherVoters() {
		all = append(all, outputPeer{n.peers, member.API})
	}
	return all
}

func (p outputPeer) Append(ctx context.Context, piece output.Piece) (protocol.Bytes, error) {
	defer p.peers.slots.add(p.address, -1)
	if p.peers.slots.add(p.address, 1) > maxPieces {
		return 0, fmt.Errorf("the controller at %s has fallen behind", p.address)
	}
	return call[output.Piece, protocol.Bytes](ctx, p.peers.members, p.address, appendPath, piece)
}

func (p outputPeer) Read(ctx context.Context, from output.Copy) (output.Piece, protocol.Bytes, error) {
	reply, err := call[output.Copy, readReply](ctx, p.peers.members, p.address, readPath, from)
	return reply.Piece, reply.Size, err
}

func (p outputPeer) List(ctx context.Context) ([]output.Copy, error) {
	return call[struct{}, []output.Copy](ctx, p.peers.members, p.address, listPath, struct{}{})
}
