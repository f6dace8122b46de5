package controller

import (
	"time"

	"github.com/heporcloud/hepor/internal/backoff"
)

// The intervals and timeouts that several parts of a controller share. None of them is a policy of the cluster: those
// are in the engine.
const (
	// pollInterval is how often a condition is checked that costs only a look at local memory. It bounds the delay that
	// polling adds to an election or a start.
	pollInterval = 50 * time.Millisecond
	// peerTimeout is how long another controller may take to answer a small request.
	peerTimeout = 3 * time.Second
	// joinInterval is short, because controllers that start together wait for each other.
	joinInterval = 200 * time.Millisecond
	// joinTimeout bounds one try at bringing a member up to date. Raft goes on replicating between tries.
	joinTimeout = 20 * time.Second
)

// These retries do not slow down, because each try is cheap and a start waits for it.
var (
	joinRetries  = backoff.Policy{First: joinInterval, Max: joinInterval}
	catchUpPolls = backoff.Policy{First: pollInterval, Max: pollInterval}
)
