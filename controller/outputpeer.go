package controller

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/heporcloud/hepor/controller/internal/output"
	"github.com/heporcloud/hepor/protocol"
)

// The routes by which controllers copy output from and to each other.
const (
	appendPath = "/peer/v1/output/append"
	readPath   = "/peer/v1/output/read"
	listPath   = "/peer/v1/output/list"
)

// routes serves the other end of outputPeer.
func (o *outputService) routes(mux *http.ServeMux) {
	route(mux, appendPath, func(_ context.Context, piece output.Piece) (protocol.Bytes, error) {
		defer o.changed()
		return o.files.Mirror(piece)
	})
	route(mux, readPath, func(_ context.Context, from output.Copy) (readReply, error) {
		piece, size, err := o.files.Serve(from)
		return readReply{Piece: piece, Size: size}, err
	})
	route(mux, listPath, func(context.Context, struct{}) ([]output.Copy, error) { return o.files.List() })
}

type readReply struct {
	Piece output.Piece   `json:"piece"`
	Size  protocol.Bytes `json:"size"`
}

// maxPieces is twice what the leader's bus hands over at once.
const maxPieces = 128

// slots counts the requests in flight to each address.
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

func (m *membership) outputPeers() (all []output.Peer) {
	for _, member := range m.replica.otherVoters() {
		all = append(all, outputPeer{m.peers, member.API})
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
