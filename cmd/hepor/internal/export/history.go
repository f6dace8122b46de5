package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

const (
	neverRan trace.Reason = "never ran"
	expired  trace.Reason = "expired during the export"
)

// batchSize is how many jobs are asked for together.
const batchSize = 8

// history returns the jobs that have ended, oldest first.
func (o *Outcome) history(ctx context.Context, cluster Cluster, hosts []protocol.Host, progress func(done, total int),
) (*trace.Trace, error) {
	jobs, err := cluster.Jobs(ctx, client.JobQuery{All: true})
	if err != nil {
		return nil, fmt.Errorf("list the jobs: %w", err)
	}
	slices.Reverse(jobs)
	clocks := map[protocol.HostName]protocol.MHz{}
	for i := range hosts {
		clocks[hosts[i].Name] = hosts[i].MHz
	}
	log, done := &trace.Trace{}, 0
	if len(jobs) > 0 {
		log.Start = jobs[0].Submitted.UTC()
	}
	for batch := range slices.Chunk(jobs, batchSize) {
		details, err := explainAll(ctx, cluster, batch)
		if err != nil {
			return nil, err
		}
		for _, detail := range details {
			job, skip := convert(detail, clocks, log.Start)
			if skip != "" {
				o.Skipped[skip]++
				continue
			}
			log.Jobs = append(log.Jobs, job)
			if detail.Spec == nil {
				o.Private++
			}
		}
		done += len(batch)
		progress(done, len(jobs))
	}
	o.Jobs = len(log.Jobs)
	return log, nil
}

// explainAll gives nil for a job that the cluster has forgotten since it was listed.
func explainAll(ctx context.Context, cluster Cluster, jobs []protocol.Job) ([]*protocol.Explanation, error) {
	details := make([]*protocol.Explanation, len(jobs))
	group, ctx := errgroup.WithContext(ctx)
	for i := range jobs {
		if !jobs[i].State.Ended() {
			details[i] = &protocol.Explanation{Job: jobs[i]}
			continue
		}
		group.Go(func() error {
			detail, err := cluster.Explain(ctx, jobs[i].ID)
			if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.Code == protocol.NotFound {
				return nil
			}
			if err != nil {
				return fmt.Errorf("read job %v: %w", jobs[i].ID, err)
			}
			details[i] = &detail
			return nil
		})
	}
	return details, group.Wait()
}

// convert returns a job as a log has it, or why it has no place there.
func convert(e *protocol.Explanation, clocks map[protocol.HostName]protocol.MHz, start time.Time,
) (trace.Job, trace.Reason) {
	switch {
	case e == nil:
		return trace.Job{}, expired
	case !e.State.Ended():
		return trace.Job{}, trace.Unfinished
	}
	job := trace.Job{
		ID: e.ID.String(), Submit: e.Submitted.Sub(start), Requested: e.TimeLimit.Std(),
		Each: protocol.Resources{CPU: e.Cores, Memory: e.Memory}, User: string(e.Owner), Name: e.Name, Priority: e.Priority,
	}
	if e.Spec != nil {
		job.Gang, job.Requested = e.Spec.Gang, cmp.Or(e.Spec.Estimate.Std(), job.Requested)
	}
	if !e.Started.IsZero() {
		job.Wait = max(e.Started.Sub(e.Submitted), 0)
	}
	job.Tasks, job.Runtime = referenceWork(e.Attempts, job.Gang, clocks)
	if job.Tasks == 0 {
		return trace.Job{}, neverRan
	}
	return job, ""
}

// referenceWork returns how many tasks ran, and for how long each would at the reference clock. It inverts the replay's
// model: a gang keeps the pace of its slowest host. Other tasks get their mean, which keeps the sum of their work. Only
// a task's last run counts, with its time on each host to which it moved. A host that has since been removed is taken
// to have had the reference clock.
func referenceWork(
	attempts []protocol.Attempt, gang bool, clocks map[protocol.HostName]protocol.MHz,
) (int, time.Duration) {
	var scaled, longest, slowest float64
	ran, complete := map[int]float64{}, map[int]bool{}
	for _, attempt := range slices.Backward(attempts) {
		neverArrived := attempt.Move != nil && attempt.Move.State == protocol.MoveFailed
		if attempt.Result == nil || attempt.Result.Runtime <= 0 || neverArrived || complete[attempt.Task] {
			continue
		}
		complete[attempt.Task] = attempt.Move == nil
		speed := float64(cmp.Or(clocks[attempt.Host], state.ReferenceMHz)) / float64(state.ReferenceMHz)
		runtime := float64(attempt.Result.Runtime)
		ran[attempt.Task] += runtime
		scaled, longest, slowest = scaled+runtime*speed, max(longest, ran[attempt.Task]), min(cmp.Or(slowest, speed), speed)
	}
	if len(ran) == 0 {
		return 0, 0
	}
	runtime := scaled / float64(len(ran))
	if gang {
		runtime = longest * slowest
	}
	return len(ran), max(time.Duration(runtime), time.Millisecond)
}
