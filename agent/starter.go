package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/agent/internal/device"
	"github.com/heporcloud/hepor/agent/internal/host"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/protocol"
)

// starter turns an assignment into a platform.Task and starts it. It runs on the runners' goroutines.
type starter struct {
	host      host.Host
	bus       *bus
	platforms *platformSet
	jobs      *jobFetcher
	inventory *device.Inventory
	ports     portAssigner
}

func failedStart(outcome protocol.Outcome, err error) *protocol.Result {
	return &protocol.Result{Outcome: outcome, ExitCode: platform.CannotRun, Message: err.Error()}
}

// start returns a result if the attempt did not start.
func (s *starter) start(r *runner) *protocol.Result {
	job, failure := s.jobs.job(r.preparing, r.Assignment)
	if failure == nil && r.preparing.Err() == nil {
		attempt, err := s.begin(r, job)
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

func (s *starter) begin(r *runner, job *job) (platform.Attempt, error) {
	target, err := s.platforms.find(r.Platform)
	if err = cmp.Or(err, s.host.StartFailure()); err != nil {
		return nil, err
	}
	if name := cmp.Or(r.Platform, protocol.Process); !slices.Contains(job.spec.Platforms, name) {
		return nil, fmt.Errorf("the job does not accept the platform %s", name)
	}
	reception, err := s.reception(r)
	if err != nil {
		return nil, err
	}
	spec, err := s.ports.assign(r, job.spec)
	if err != nil {
		return nil, err
	}
	access, complete := s.inventory.Access(r.Devices)
	if !complete {
		return nil, errors.New("the host no longer has a device that the task was given")
	}
	_, order := r.current()
	confined := s.platforms.shims.Confines() || runsUnderDaemon(r.Platform)
	spec.TimeLimit, spec.Env = *order.TimeLimit, access.Env(spec.Env, confined)
	task := platform.Task{
		Attempt: r.ID, Job: r.Job, Index: r.Task, Host: s.bus.host, Shrunk: r.Shrunk, PortAddress: s.ports.address(),
		Spec: spec, Devices: access, Account: job.account, LeaseEnd: order.LeaseEnd, Receive: reception,
		Stdin: spec.Attach != nil && spec.Attach.Stdin && spec.TakesStdin(r.Platform) && !spec.ServesSteps(r.Task),
	}
	if err := s.addAllocation(r, &task); err != nil {
		return nil, err
	}
	return target.Start(r.preparing, task)
}

// reception returns how the attempt is to receive a migrating task, or nil if it starts a new one.
func (s *starter) reception(r *runner) (*platform.Reception, error) {
	if !r.Move.Receive {
		return nil, nil
	}
	key, err := s.jobs.moveKey(r.preparing, r.ID)
	if err != nil {
		return nil, err
	}
	return &platform.Reception{Live: r.Move.Live, Address: s.bus.localAddress(), Key: key}, nil
}

// addAllocation tells a task of a gang or a Slurm job which hosts its job has. For a Slurm script it waits until the
// other hosts accept steps, so that srun needs no controller.
func (s *starter) addAllocation(r *runner, task *platform.Task) error {
	spec := &task.Spec
	if !spec.Gang && spec.Slurm == nil {
		return nil
	}
	allocation, err := s.jobs.allocation(r.preparing, r.ID, spec.Slurm != nil && !spec.ServesSteps(r.Task))
	if err != nil {
		return fmt.Errorf("fetch the job's hosts: %w", err)
	}
	task.Allocation, task.Address = allocation, s.bus.localAddress()
	for _, host := range allocation.Hosts {
		if host.Name == task.Host {
			spec.Cores = host.Cores
		}
	}
	return nil
}
