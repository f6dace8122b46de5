package agent

import (
	"context"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// reconcileMoves passes the state of each migration from the core's memory to its runner. The memory must have been
// saved: an agent that restarted from an older one would resume a task that has been sent away.
func (s *supervisor) reconcileMoves(ctx context.Context) {
	attempts := s.core.Memory().Attempts
	for i := range attempts {
		known, r := &attempts[i], s.runners[attempts[i].ID]
		if r == nil {
			continue
		}
		move := known.Launch().Move
		if _, old := r.current(); old.Move.Receive == move.Receive && old.Move.To == move.To && r.reconciled {
			continue
		}
		r.reconciled = true
		r.command(platform.Order{Move: &platform.Move{Move: move}})
		if move.To != 0 && known.Sent != move.To && known.Unsent != move.To {
			s.loop.background.Go(func() { s.beginSending(ctx, r, move) })
		}
	}
}

// beginSending fetches the migration's key and passes it to the attempt, which only then sends its task.
func (s *supervisor) beginSending(ctx context.Context, r *runner, move wire.Move) {
	key, err := s.jobs.moveKey(r.preparing, r.ID)
	if r.preparing.Err() != nil {
		return
	}
	s.loop.post(ctx, func() {
		if _, order := r.current(); order.Move.To != move.To {
			return
		}
		if err != nil {
			s.core.Unsent(r.ID, move.To, err.Error())
			return
		}
		r.command(platform.Order{Move: &platform.Move{Move: move, Key: key}})
	})
}

// noteProgress passes a migration's progress to the core.
func (s *supervisor) noteProgress(id protocol.AttemptID, progress platform.Progress) {
	s.energy.account()
	if progress.Listening != "" {
		s.core.Listening(id, progress.Listening)
	}
	s.core.Sent(id, progress.Sent)
	s.core.Unsent(id, progress.Unsent, progress.Failure)
}
