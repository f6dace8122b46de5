package raftstore

import (
	"context"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// mostLogged bounds the log that a start must apply again. Raft counts only entries, and one may hold 1,000 tasks.
	mostLogged   = 32 * protocol.MiB
	compactEvery = 250 * time.Millisecond
	// restFactor keeps snapshots, which copy all of history, from taking over a tenth of the time.
	restFactor = 9
)

// Compact takes a snapshot whenever the entries that were applied since the last are too large together, which
// logged tells. It returns when ctx ends.
func (n *Node) Compact(ctx context.Context, logged func() (entries uint64, size protocol.Bytes)) {
	for rest := compactEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		began := time.Now()
		if entries, size := logged(); size > mostLogged {
			n.snapshot(entries / 2)
		}
		rest = max(restFactor*time.Since(began), compactEvery)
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
