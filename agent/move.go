package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// steer brings the runners' migrations in line with the core's memory, which must be on disk: an agent that started
// from an older one would let a task go on that has been sent.
func (a *agent) steer(ctx context.Context) {
	attempts := a.core.Memory().Attempts
	for i := range attempts {
		known, r := &attempts[i], a.runners[attempts[i].ID]
		if r == nil {
			continue
		}
		move := known.Launch().Move
		if _, old := r.current(); old.Move.Receive == move.Receive && old.Move.To == move.To && r.steered {
			continue
		}
		r.steered = true
		r.command(platform.Order{Move: &platform.Move{Move: move}})
		if move.To != 0 && known.Sent != move.To && known.Unsent != move.To {
			a.background.Go(func() { a.beginSending(ctx, r, move) })
		}
	}
}

// beginSending gives an attempt the key without which it does not send its task.
func (a *agent) beginSending(ctx context.Context, r *runner, move wire.Move) {
	key, err := a.moveKey(r.preparing, r.ID)
	if r.preparing.Err() != nil {
		return
	}
	a.post(ctx, func() {
		if _, order := r.current(); order.Move.To != move.To {
			return
		}
		if err != nil {
			a.core.Unsent(r.ID, move.To, err.Error())
			return
		}
		r.command(platform.Order{Move: &platform.Move{Move: move, Key: key}})
	})
}

// moveKey is not kept with the job, since each migration has its own.
func (a *agent) moveKey(ctx context.Context, id protocol.AttemptID) ([]byte, error) {
	// A controller that lags behind the leader may not know the migration yet.
	doubts := 10
	reply, err := request(ctx, a.bus, wire.TopicSpec, wire.SpecRequest{Attempt: id},
		func(reply *wire.SpecReply) bool {
			doubts--
			return len(reply.MoveKey) > 0 || doubts < 0 && !passing(reply.Error)
		})
	if err == nil && len(reply.MoveKey) == 0 {
		err = errors.New("the controller gave none")
	}
	if err != nil {
		return nil, fmt.Errorf("fetch the key of the move: %w", err)
	}
	return reply.MoveKey, nil
}

// reception returns nil for an attempt that starts afresh.
func (a *agent) reception(r *runner) (*platform.Reception, error) {
	if !r.Move.Receive {
		return nil, nil
	}
	key, err := a.moveKey(r.preparing, r.ID)
	if err != nil {
		return nil, err
	}
	return &platform.Reception{Live: r.Move.Live, Address: *a.bus.local.Load(), Key: key}, nil
}

// noteProgress runs on the loop.
func (a *agent) noteProgress(id protocol.AttemptID, progress platform.Progress) {
	a.account()
	if progress.Listening != "" {
		a.core.Listening(id, progress.Listening)
	}
	a.core.Sent(id, progress.Sent)
	a.core.Unsent(id, progress.Unsent, progress.Failure)
}
