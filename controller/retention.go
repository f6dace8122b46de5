package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heporcloud/hepor/controller/internal/history"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

const (
	flushEvery = 2 * time.Second
	// trimEvery is short, so that no burst of jobs takes history far past its limits.
	trimEvery   = 10 * time.Second
	expireEvery = 10 * time.Minute
	repairEvery = time.Hour
)

// retention keeps history and output on disk and within the limits of Config.Retention.
type retention struct {
	config  *Config
	replica *replica
	history *history.Store
	outputs *outputService
}

// maintainHistory flushes history, and removes expired records and output, until ctx ends.
func (r *retention) maintainHistory(ctx context.Context) error {
	for trimmed, expired := (time.Time{}), (time.Time{}); backoff.Sleep(ctx, flushEvery); {
		if err := r.history.Flush(); err != nil {
			return err
		}
		if time.Since(trimmed) >= trimEvery {
			if err := r.trimHistory(); err != nil {
				return err
			}
			trimmed = time.Now()
		}
		if time.Since(expired) >= expireEvery {
			if err := errors.Join(r.outputs.files.Expire(r.gone), r.pruneServices()); err != nil {
				return err
			}
			expired = time.Now()
		}
	}
	return nil
}

func (r *retention) trimHistory() error {
	keep := r.config.Retention
	limit := func(age protocol.Duration, count int) history.Limit {
		return history.Limit{Age: age.Std(), Count: count}
	}
	return r.history.Expire(history.Retention{
		Jobs:   limit(keep.Jobs, keep.MaxJobs),
		Events: limit(keep.Events, keep.MaxEvents), Audit: limit(keep.Audit, keep.MaxEvents),
		Rollups: limit(keep.Rollups, keep.MaxSums), Totals: limit(keep.Totals, keep.MaxSums),
	}, time.Now())
}

// pruneServices removes the output of the attempts that services no longer list, which nobody can ask for.
func (r *retention) pruneServices() error {
	var last protocol.AttemptID
	listed := map[protocol.JobID]map[protocol.AttemptID]bool{}
	_ = r.replica.Peek(context.Background(), func(s *state.State) { // if it fails, the controller is ending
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
		unlisted := func(id protocol.AttemptID) bool { return id <= last && !kept[id] }
		if err := r.outputs.files.Prune(job, unlisted); err != nil {
			return fmt.Errorf("remove old output of service %d: %w", job, err)
		}
	}
	return nil
}

// gone reports whether a job has expired from history. It asks twice, since the job may end in between.
func (r *retention) gone(job protocol.JobID) bool {
	if !r.history.Lacks(job) || r.replica.mayBeLive(job) {
		return false
	}
	return r.history.Lacks(job)
}

// repairOutput fetches the output that this controller has missed: at its start, when a member has been removed, and
// every repairEvery.
func (r *retention) repairOutput(ctx context.Context) error {
	var due time.Time
	for removed := 0; backoff.Sleep(ctx, 4*pollInterval); {
		cluster := r.replica.access.current()
		if !r.replica.isMember(cluster) || time.Now().Before(due) && len(cluster.Removed) == removed {
			continue
		}
		due, removed = time.Now().Add(repairEvery), len(cluster.Removed)
		if err := r.outputs.replicas.Repair(ctx, r.gone); err != nil {
			r.config.Log.Debug("could not compare output with every controller", "error", err)
			due = time.Now().Add(time.Minute)
		}
	}
	return nil
}
