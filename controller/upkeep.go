package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heporcloud/hepor/controller/internal/history"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	flushEvery = 2 * time.Second
	// trimEvery is short, so that no burst of jobs takes history far past its limits.
	trimEvery   = 10 * time.Second
	expireEvery = 10 * time.Minute
	mendEvery   = time.Hour
)

// signalReady writes the first administrator's client file if that is still to do, and then ReadyFile.
func (n *node) signalReady(ctx context.Context) error {
	for id := n.folder.identity; pause(ctx, glance/2); {
		if !n.settled(n.roster.current()) || !n.attached.Load() {
			continue
		}
		if id.Founding && n.raft.State() == raft.Leader && n.term.Load() == nil {
			continue
		}
		if id.Founding {
			token, err := n.firstToken(ctx)
			if err != nil {
				n.config.Log.Warn("could not make the administrator's token yet", "error", err)
				pause(ctx, time.Second)
				continue
			}
			if err := n.saveClientFile(token); err != nil {
				return err
			}
			if err := n.folder.amend(func(id *identity) { id.Founding = false }); err != nil {
				return err
			}
			n.config.Log.Info("wrote the administrator's client file", "path", n.config.ClientFile)
		}
		n.config.Log.Info("ready", "name", n.self.Name, "api", n.self.API)
		return writeJSON(n.folder.path(ReadyFile), n.self.Endpoints)
	}
	return nil
}

func (n *node) keepHistory(ctx context.Context) error {
	for trimmed, expired := (time.Time{}), (time.Time{}); pause(ctx, flushEvery); {
		if err := n.past.Flush(); err != nil {
			return err
		}
		if time.Since(trimmed) >= trimEvery {
			if err := n.trimHistory(); err != nil {
				return err
			}
			trimmed = time.Now()
		}
		if time.Since(expired) >= expireEvery {
			if err := errors.Join(n.files.Expire(n.gone), n.pruneServices()); err != nil {
				return err
			}
			expired = time.Now()
		}
	}
	return nil
}

func (n *node) trimHistory() error {
	r := n.config.Retention
	limit := func(age protocol.Duration, count int) history.Limit {
		return history.Limit{Age: age.Std(), Count: count}
	}
	return n.past.Expire(history.Retention{
		Jobs: limit(r.Jobs, r.MaxJobs), Events: limit(r.Events, r.MaxEvents), Audit: limit(r.Audit, r.MaxEvents),
		Rollups: limit(r.Rollups, r.MaxSums), Totals: limit(r.Totals, r.MaxSums),
	}, time.Now())
}

// pruneServices removes the output of the attempts that services no longer list, which nobody can ask for.
func (n *node) pruneServices() error {
	var last protocol.AttemptID
	listed := map[protocol.JobID]map[protocol.AttemptID]bool{}
	_ = n.Peek(context.Background(), func(s *state.State) { // if it fails, the controller is ending
		last = s.LastAttempt
		for _, job := range s.Jobs {
			if job.Service != nil && len(job.Service.Pruned) > 0 {
				listed[job.ID] = map[protocol.AttemptID]bool{}
				for _, attempt := range job.Attempts() {
					listed[job.ID][attempt.ID] = true
				}
			}
		}
	})
	for job, kept := range listed {
		if err := n.files.Prune(job, func(id protocol.AttemptID) bool { return id <= last && !kept[id] }); err != nil {
			return fmt.Errorf("remove old output of service %d: %w", job, err)
		}
	}
	return nil
}

// mayBeLive reports whether a job has not ended, or is newer than this controller's state.
func (n *node) mayBeLive(job protocol.JobID) bool {
	live := true
	_ = n.Peek(context.Background(), func(s *state.State) { live = job > s.LastJob || s.Jobs[job] != nil })
	return live
}

// gone reports whether a job has expired from history. It asks twice, since the job may end in between.
func (n *node) gone(job protocol.JobID) bool {
	if !n.past.Lacks(job) || n.mayBeLive(job) {
		return false
	}
	return n.past.Lacks(job)
}

// keepOutput fetches the output that this controller has missed: at its start, when a member has been removed, and now
// and then.
func (n *node) keepOutput(ctx context.Context) error {
	var due time.Time
	for expelled := 0; pause(ctx, 4*glance); {
		cluster := n.roster.current()
		if !n.settled(cluster) || time.Now().Before(due) && len(cluster.Removed) == expelled {
			continue
		}
		due, expelled = time.Now().Add(mendEvery), len(cluster.Removed)
		if err := n.replicas.Mend(ctx, n.gone); err != nil {
			n.config.Log.Debug("could not compare output with every controller", "error", err)
			due = time.Now().Add(time.Minute)
		}
	}
	return nil
}
