package controller

import (
	"context"
	"errors"

	"github.com/hashicorp/raft"

	"github.com/heporcloud/hepor/controller/internal/loop"
	"github.com/heporcloud/hepor/controller/internal/power"
	"github.com/heporcloud/hepor/controller/internal/raftstore"
	"github.com/heporcloud/hepor/protocol/wire"
)

// term is this controller's leadership during one Raft term: its engine and its connections to the BMCs.
type term struct {
	*loop.Leadership
	*power.Fleet

	raft *raftstore.Node
}

// isCurrent reports whether this controller still leads in this term, as far as it knows without asking.
func (t *term) isCurrent() bool {
	return t.raft.State() == raft.Leader && wire.Term(t.raft.CurrentTerm()) == t.Term()
}

// Confirm asks a majority whether the term is still current.
func (t *term) Confirm(ctx context.Context) error {
	if err := await(ctx, t.raft.VerifyLeader()); err != nil {
		return err
	}
	if !t.isCurrent() {
		return loop.NotLeader()
	}
	return nil
}

// replicate commits the engine's batches, one at a time, and returns why it can no longer.
func (t *term) replicate(ctx context.Context) error {
	for t.isCurrent() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-t.Ended():
			return loop.NotLeader()
		case <-t.raft.LeaderCh():
		case batch := <-t.Batches():
			if !t.isCurrent() {
				break
			}
			if err := await(ctx, t.raft.Apply(batch, 0)); err != nil {
				return err
			}
		}
	}
	return errors.New("the term is over")
}
