package engine_test

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// jobBooks follow every job from its submit to history, apart from the state's own counts.
type jobBooks struct {
	stories map[protocol.JobID]*story
	byKey   map[string]protocol.JobID
	// unfinished counts the jobs that have been submitted and have not reached history.
	unfinished int
	// placeholders are the jobs that a restored cluster has made for the tasks that it found.
	placeholders map[protocol.JobID]bool
}

// story is what has been asked of one job, and what has happened to it.
type story struct {
	// end is empty until it has reached history.
	end             protocol.JobState
	held, cancelled bool
	placed          bool
	// done are the tasks that have really run to a good end, and failed is set once one has come to a bad one.
	done   map[int]bool
	failed bool
}

func (b *jobBooks) open(s *state.State) {
	if b.stories == nil {
		b.stories = map[protocol.JobID]*story{}
	}
	b.placeholders = map[protocol.JobID]bool{}
	b.byKey, b.unfinished = map[string]protocol.JobID{}, len(s.Jobs)
	for id, job := range s.Jobs {
		b.stories[id].end, b.stories[id].held = "", job.HeldBy != ""
		b.placeholders[id] = job.Placeholder
	}
}

// adopt opens the stories of new placeholders.
func (b *jobBooks) adopt(result *state.Result) {
	for _, job := range result.Jobs {
		if job.Placeholder && !b.placeholders[job.ID] {
			b.placeholders[job.ID], b.stories[job.ID] = true, &story{done: map[int]bool{}}
			b.unfinished++
		}
	}
}

func (b *books) noteStart(t *task) {
	for name, is := range map[string]bool{
		"task": true, "shrunk task": t.Shrunk > 0, "GPU task": t.spec.GPUs > 0, "Slurm rank": t.spec.Slurm != nil,
		"dependent task": !t.spec.After.IsZero(),
	} {
		if is {
			b.seen[name]++
		}
	}
}

func (b *books) noteEnd(t *task, result *protocol.Result) {
	story := b.jobs.stories[t.Job]
	if result.Succeeded() {
		story.done[t.Task] = true
	} else {
		story.failed = true
	}
}

// checkKept runs as a submit is acknowledged.
func (w *world) checkKept(id protocol.JobID) {
	if story := w.books.jobs.stories[id]; story == nil || story.end == "" && w.state.Jobs[id] == nil && !w.books.restored {
		w.fail("job %d is acknowledged, and neither in the state nor in history", id)
	}
}

func (w *world) checkJobs(batch state.Batch, result *state.Result) {
	b := &w.books.jobs
	b.adopt(result)
	for _, job := range result.Records.Jobs { // a dependent may be placed in the batch that ends its job
		if story := b.stories[job.ID]; story != nil && story.end != "" {
			w.fail("job %d ends twice", job.ID)
		} else if story != nil {
			story.end = job.State
		}
	}
	for i, entry := range batch.Entries {
		if outcome := result.Outcomes[i]; outcome.Err == nil {
			w.follow(entry.Command, outcome)
		}
	}
	for _, job := range result.Records.Jobs {
		b.stories[job.ID].end = job.State
		b.unfinished--
		w.checkEnd(job, b.stories[job.ID])
	}
	if b.unfinished != len(w.state.Jobs) {
		w.fail("%d jobs have been submitted and not ended, and the state has %d", b.unfinished, len(w.state.Jobs))
	}
}

func (w *world) follow(command state.Command, outcome state.Outcome) {
	b := &w.books.jobs
	switch command := command.(type) {
	case *state.Accept:
		w.follow(&command.Submit, outcome)
	case *state.Submit:
		if key := string(command.Owner) + " " + command.Key; command.Key != "" {
			if earlier := b.byKey[key]; earlier != 0 && earlier != outcome.Job {
				w.fail("the key %q makes job %d after job %d", command.Key, outcome.Job, earlier)
			}
			b.byKey[key] = outcome.Job
		}
		if outcome.Job == command.ID {
			if w.books.restored && b.stories[command.ID] != nil {
				w.fail("the job ID %d is given out twice", command.ID)
			}
			b.stories[command.ID] = &story{held: command.Spec.Hold, done: map[int]bool{}}
			b.unfinished++
		}
	case *state.Cancel:
		b.stories[command.Job].cancelled = true
	case *state.Update:
		if command.Hold != nil {
			b.stories[command.Job].held = *command.Hold
		}
	case *state.Place:
		w.checkGates(command)
		b.stories[command.Job].placed = true
		if job := w.state.Jobs[command.Job]; job != nil {
			w.checkLimits(job)
		}
	}
}

// checkGates runs after a placement. Rules by the wall clock are checked only while that has not been set.
func (w *world) checkGates(place *state.Place) {
	spec, stories, wall := w.specs[place.Job], w.books.jobs.stories, w.state.Clock.Wall()
	if stories[place.Job].held {
		w.fail("job %d is placed while it is held", place.Job)
	}
	unmet := func(on protocol.Dependency) bool {
		switch other := stories[on.Job]; {
		case on.Index != nil || on.Kind == protocol.Singleton || on.Kind == protocol.AfterCorresponding || other == nil:
			return false
		case on.Kind == protocol.AfterStart:
			return !other.placed && other.end == ""
		default:
			succeeded := other.end == protocol.Succeeded
			return other.end == "" || on.Kind == protocol.AfterOK && !succeeded || on.Kind == protocol.AfterNotOK && succeeded
		}
	}
	if !spec.After.Any && slices.ContainsFunc(spec.After.List, unmet) {
		w.fail("job %d is placed before its dependency %v is met", place.Job, spec.After)
	}
	if w.books.jumped || w.skew != 0 {
		return
	}
	if wall.UnixMilli() < spec.Begin.UnixMilli()-1 {
		w.fail("job %d is placed before its earliest start", place.Job)
	}
	for _, share := range place.Shares {
		for _, window := range w.state.Windows {
			// A batch has its time to the millisecond, and none of its placements knows of a window that it adds.
			if covers := len(window.Hosts) == 0 || slices.Contains(window.Hosts, share.Host); covers && !spec.Maintenance &&
				wall.After(window.From) && wall.Add(time.Millisecond).Before(window.Until) &&
				!slices.Contains(w.applied, "add-window") {
				w.fail("job %d is placed on %s during its maintenance", place.Job, share.Host)
			}
		}
	}
}

// checkLimits counts afresh what a job that has just been placed, and its owner, hold on the hosts.
func (w *world) checkLimits(job *state.Job) {
	var held protocol.Resources
	tasks, own := 0, 0
	for _, host := range w.state.Hosts {
		for _, attempt := range host.Attempts() {
			if other := attempt.Job(); other.Owner == job.Owner && attempt.Current() && attempt.Stop != state.StopSpent {
				tasks, held = tasks+1, held.Plus(attempt.Submission().Spec.Each())
				if other == job {
					own++
				}
			}
		}
	}
	if limit := job.Spec.Array.Limit(); limit > 0 && own > limit {
		w.fail("job %d runs %d tasks, over its limit of %d", job.ID, own, limit)
	}
	if quota := w.state.Quota(job.Owner); !job.Spec.Maintenance && (quota.Tasks > 0 && tasks > quota.Tasks ||
		quota.Cores > 0 && held.CPU > quota.Cores || quota.GPUs > 0 && held.GPUs > quota.GPUs) {
		w.fail("%s has %d tasks of %v, over the quota", job.Owner, tasks, held)
	}
}

// checkEnd holds a job's end against what the machines and the users have really done.
func (w *world) checkEnd(job *state.Job, story *story) {
	if w.books.restored {
		return
	}
	if job.State == protocol.Cancelled && !story.cancelled && job.Spec.After.IsZero() {
		w.fail("job %d is cancelled, and nobody asked for that", job.ID)
	}
	if job.Service != nil {
		return
	}
	losses := make([]int, len(job.Tasks))
	for _, attempt := range job.Attempts() {
		outcome, task := attempt.Result.Outcome, &job.Tasks[attempt.Task]
		if attempt.Stop == "" && (outcome == protocol.Lost || outcome == protocol.HostFault) {
			losses[attempt.Task]++
		}
		if attempt != task.Attempt && attempt.Stop != state.StopSpent && attempt.Result.Succeeded() && !job.Spec.Gang {
			w.fail("task %d of job %d ran again after it had succeeded", attempt.Task, job.ID)
		}
	}
	for i, task := range job.Tasks {
		switch {
		case job.State == protocol.Succeeded && !story.done[i] && !job.Spec.ServesSteps(i):
			w.fail("job %d has succeeded, and its task %d never ran to its end", job.ID, i)
		case losses[i] > *job.Spec.Retries+1 || losses[i] > *job.Spec.Retries && task.State != protocol.Failed:
			w.fail("task %d of job %d ran again after %d losses, with %d retries", i, job.ID, losses[i], *job.Spec.Retries)
		case task.State == protocol.Failed && !story.failed && losses[i] <= *job.Spec.Retries:
			w.fail("task %d of job %d has failed with retries left, and no attempt of it did", i, job.ID)
		}
	}
}
