package raftstore

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// maxLogged bounds the log that a start must apply again. Raft counts only entries, and one may hold 1,000 tasks.
	maxLogged = 32 * protocol.MiB
	// maxEarly keeps the controllers, which apply the same log, from all being busy with a snapshot at once.
	maxEarly     = 0.3
	compactEvery = 250 * time.Millisecond
	// idleFactor keeps snapshots, which copy all of history, from taking over a fifth of the time.
	idleFactor = 4
)

// Backlog is the entries that have been applied since the last snapshot.
type Backlog struct {
	Entries uint64
	Size    protocol.Bytes
	// State is the size of the state in that snapshot, if it is known.
	State protocol.Bytes
}

// due reports whether the log has grown as large as the state, so that snapshots cost the same for each entry however
// large that is. The threshold is lowered by the share early.
func (b Backlog) due(early float64) bool {
	return float64(b.Size) > (1-early)*float64(max(maxLogged, b.State))
}

// Compact takes a snapshot whenever the backlog is too large. It returns when ctx ends.
func (n *Node) Compact(ctx context.Context, backlog func() Backlog) {
	early := rand.Float64() * maxEarly
	for idle := compactEvery; backoff.Sleep(ctx, idle); {
		began := time.Now()
		if now := backlog(); now.due(early) {
			n.snapshot(now.Entries / 2)
			early = rand.Float64() * maxEarly
		}
		idle = max(idleFactor*time.Since(began), compactEvery)
	}
}

// snapshot leaves no more than so many entries behind it, for members that lag.
func (n *Node) snapshot(trailing uint64) {
	usual := n.ReloadableConfig()
	shorter := usual
	shorter.TrailingLogs = min(usual.TrailingLogs, trailing)
	if n.ReloadConfig(shorter) == nil {
		_ = n.Snapshot().Error()  // Raft logs a failure, and the next try follows
		_ = n.ReloadConfig(usual) // it was valid before
	}
}
