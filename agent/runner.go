package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// runner sees one attempt through, on a goroutine of its own: it fetches the job, starts it, ships its output and posts
// its result.
type runner struct {
	wire.Assignment
	// preparing ends when the attempt is told to end, and shipping when the leader has no more use for it.
	preparing, shipping         context.Context
	stopPreparing, stopShipping context.CancelFunc

	// mu makes a start and an order follow each other, so that no order is missed.
	mu    sync.Mutex
	order platform.Order
	// attempt is nil until the start, and never changes after it.
	attempt platform.Attempt

	// use and steered belong to the loop. steered is set once the runner has been through agent.steer.
	use     use
	steered bool
	replica replica
}

func (a *agent) newRunner(ctx context.Context, launch core.Launch) *runner {
	r := &runner{Assignment: launch.Assignment, order: platform.Order{LeaseEnd: launch.LeaseEnd}}
	r.order.Move, r.order.TimeLimit = &platform.Move{Move: launch.Move}, new(launch.TimeLimit)
	r.shipping, r.stopShipping = context.WithCancel(ctx)
	r.preparing, r.stopPreparing = context.WithCancel(ctx)
	a.runners[r.ID] = r
	return r
}

// command adds to what is wanted of the attempt.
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

// launch begins an attempt whose intent has just been recorded.
func (a *agent) launch(ctx context.Context, launch core.Launch) {
	var failure *protocol.Result
	if a.unsaved != nil {
		failure = failedStart(protocol.HostFault, fmt.Errorf("record the start: %w", a.unsaved))
	}
	r := a.newRunner(ctx, launch)
	a.background.Go(func() { a.seeThrough(ctx, r, failure) })
}

// adopt takes over the attempts of the agent's earlier lives, and removes those that it does not remember.
func (a *agent) adopt(ctx context.Context) {
	remembered := map[protocol.AttemptID]bool{}
	for _, old := range a.core.Memory().Attempts {
		if remembered[old.ID] = true; !old.Unfinished() {
			continue
		}
		r := a.newRunner(ctx, old.Launch())
		r.use.cpu = old.CPUTime
		r.replica.address, _ = netip.ParseAddrPort(old.Replica.Address) // a batch task has none
		r.command(platform.Order{Stop: old.Order == core.Stop, Kill: old.Order == core.Kill})
		if old.Dropped {
			r.stopShipping()
		}
		var failure *protocol.Result
		switch attempt, err := a.reattach(old.Assignment); {
		case err == nil:
			r.attach(attempt)
		case !errors.Is(err, platform.ErrNeverStarted) || old.Phase != core.Starting:
			_ = a.drivers.remove(old.ID) // Lost must mean dead. It is tried again, and logged, when forgotten.
			failure = &protocol.Result{Outcome: protocol.Lost, Message: "the agent lost track of it"}
		}
		a.background.Go(func() { a.seeThrough(ctx, r, failure) })
	}
	for _, id := range a.drivers.list() {
		if !remembered[id] {
			// This cannot wait for the background: in a new cluster the ID may soon be given out again.
			if err := a.drivers.remove(id); err != nil {
				a.config.Log.Warn("could not clear up after an attempt", "attempt", id, "error", err)
			}
		}
	}
	a.accountGap()
}

func (a *agent) reattach(assignment wire.Assignment) (platform.Attempt, error) {
	driver, err := a.drivers.find(assignment.Platform)
	if err != nil {
		return nil, err
	}
	return driver.Attach(assignment.ID)
}

// seeThrough posts the attempt's result, which is failure if that is set, unless the agent ends first.
func (a *agent) seeThrough(ctx context.Context, r *runner, failure *protocol.Result) {
	defer r.stopPreparing()
	defer r.stopShipping()
	result := failure
	if attempt, _ := r.current(); attempt == nil && result == nil {
		result = a.start(r)
	}
	if result == nil {
		result = a.follow(ctx, r)
	}
	if result != nil && result.Outcome == protocol.NotStarted && r.Move.Receive {
		// The task is sound, for it runs elsewhere. Every user sees a host's faults, and the message may quote the job.
		a.config.Log.Warn("could not receive a task", "attempt", r.ID, "error", result.Message)
		result = failedStart(protocol.HostFault, errors.New("the task cannot start on this host; the agent's log says why"))
	}
	if ctx.Err() != nil {
		return
	}
	a.post(ctx, func() {
		if !r.use.over {
			a.account()
		}
		delete(a.runners, r.ID)
		ended := *result
		ended.Activity = r.use.activity
		a.core.Finished(r.ID, ended)
		a.config.Log.Debug("attempt ended", "attempt", r.ID, "outcome", result.Outcome, "code", result.ExitCode)
	})
}

func failedStart(outcome protocol.Outcome, err error) *protocol.Result {
	return &protocol.Result{Outcome: outcome, ExitCode: platform.CannotRun, Message: err.Error()}
}

// start returns a result if the attempt did not start.
func (a *agent) start(r *runner) *protocol.Result {
	job, failure := a.job(r.preparing, r.Assignment)
	if failure == nil && r.preparing.Err() == nil {
		attempt, err := a.begin(r, job)
		if err == nil {
			r.attach(attempt)
			return nil
		}
		failure = failedStart(protocol.HostFault, err)
		if errors.As(err, new(platform.JobError)) {
			failure.Outcome = protocol.NotStarted
		}
	}
	switch _, order := r.current(); {
	case order.Stop:
		return &protocol.Result{Outcome: protocol.Stopped}
	case r.preparing.Err() != nil:
		return &protocol.Result{Outcome: protocol.Lost, Message: "its host restarted or its lease ran out before it began"}
	}
	return failure
}

func (a *agent) begin(r *runner, job *job) (platform.Attempt, error) {
	driver, err := a.drivers.find(r.Platform)
	if err = cmp.Or(err, a.host.StartFailure()); err != nil {
		return nil, err
	}
	if name := cmp.Or(r.Platform, protocol.Process); !slices.Contains(job.spec.Platforms, name) {
		return nil, fmt.Errorf("the job does not accept the platform %s", name)
	}
	reception, err := a.reception(r)
	if err != nil {
		return nil, err
	}
	spec, err := a.givePort(r, job.spec)
	if err != nil {
		return nil, err
	}
	access, complete := a.devices.Access(r.Devices)
	if !complete {
		return nil, errors.New("the host no longer has a device that the task was given")
	}
	_, order := r.current()
	spec.TimeLimit, spec.Env = *order.TimeLimit, access.Env(spec.Env, a.confines || r.Platform == protocol.Container)
	task := platform.Task{
		Attempt: r.ID, Job: r.Job, Index: r.Task, Host: a.bus.host, Shrunk: r.Shrunk, PortAddress: a.portAddress(),
		Spec: spec, Devices: access, Account: job.account, LeaseEnd: order.LeaseEnd, Receive: reception,
		Stdin: spec.Attach != nil && spec.Attach.Stdin && spec.TakesStdin(r.Platform) && !spec.ServesSteps(r.Task),
	}
	if err := a.allot(r, &task); err != nil {
		return nil, err
	}
	return driver.Start(r.preparing, task)
}

// reportDelay lets a short task's start and end share one report, and so one wait for the disk.
const reportDelay = 20 * time.Millisecond

// follow returns the attempt's result once its output has been shipped, or nil if ctx ends first.
func (a *agent) follow(ctx context.Context, r *runner) *protocol.Result {
	attempt, _ := r.current()
	output := a.ship(r.shipping, r.ID, attempt)
	defer output.wait()
	defer a.watchReplica(ctx, r)()
	feeding, stopFeeding := context.WithCancel(r.shipping)
	defer stopFeeding()
	feed := sync.OnceFunc(func() { a.background.Go(func() { a.fetchInput(feeding, r.ID, attempt) }) })
	var announce <-chan time.Time
	var told platform.Progress
	status := attempt.Status()
	for ; status.Result == nil; status = attempt.Status() {
		if progress := status.Progress; progress != told {
			told = progress
			a.post(ctx, func() { a.noteProgress(r.ID, progress) })
		}
		if status.PID != 0 && announce == nil {
			announce = time.After(reportDelay)
		}
		if status.Stdin {
			feed()
		}
		output.grown()
		select {
		case <-attempt.Changed():
		case <-announce:
			pid, steps := status.PID, status.Steps
			a.post(ctx, func() {
				a.core.TakesSteps(r.ID, steps)
				a.core.Started(r.ID, pid)
			})
		case <-ctx.Done():
			attempt.Detach()
			return nil
		}
	}
	a.post(ctx, func() {
		r.use.read = 0
		a.account()
		r.use.over = true
		a.core.Exited(r.ID)
	})
	stopFeeding()
	output.complete()
	output.wait()
	if status.PID != 0 {
		a.post(ctx, func() { a.core.Started(r.ID, status.PID) })
	}
	return status.Result
}
