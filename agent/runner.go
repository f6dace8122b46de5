package agent

import (
	"cmp"
	"context"
	"sync"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// runner is the state of one unfinished attempt. It has a goroutine, supervisor.run, which fetches the job, starts it,
// ships its output and posts its result.
type runner struct {
	wire.Assignment
	// preparing ends when the attempt is told to stop. shipping ends when the leader no longer wants its output.
	preparing, shipping         context.Context
	stopPreparing, stopShipping context.CancelFunc

	// mu serialises the start with orders, so that no order is missed.
	mu    sync.Mutex
	order platform.Order
	// attempt is nil until the start, and never changes after it.
	attempt platform.Attempt

	// The loop owns the fields below. reconciled is set once supervisor.reconcileMoves has seen the runner.
	use        cpuUsage
	reconciled bool
	replica    replica
}

// runnerSet holds the runners of the unfinished attempts. The supervisor changes it, and it is used only on the loop.
type runnerSet map[protocol.AttemptID]*runner

// command merges an order into the earlier ones, and passes the result to the attempt if that has started.
func (r *runner) command(order platform.Order) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.order = platform.Order{
		Stop: r.order.Stop || order.Stop, Kill: r.order.Kill || order.Kill, LeaseEnd: max(r.order.LeaseEnd, order.LeaseEnd),
		Move: cmp.Or(order.Move, r.order.Move), TimeLimit: cmp.Or(order.TimeLimit, r.order.TimeLimit),
	}
	if r.order.Stop || r.order.Kill {
		r.stopPreparing()
	}
	if r.attempt != nil {
		r.attempt.Command(r.order)
	}
}

// attach hands the runner its attempt, which gets the orders given so far.
func (r *runner) attach(attempt platform.Attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempt = attempt
	attempt.Command(r.order)
}

func (r *runner) current() (platform.Attempt, platform.Order) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.attempt, r.order
}
