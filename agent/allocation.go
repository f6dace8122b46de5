package agent

import (
	"errors"
	"fmt"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/protocol/wire"
)

// allot tells a task of a gang or a Slurm job where it runs. A script waits until its other hosts take steps, so that
// srun needs no controller.
func (a *agent) allot(r *runner, task *platform.Task) error {
	spec := &task.Spec
	if !spec.Gang && spec.Slurm == nil {
		return nil
	}
	awaitsOthers := spec.Slurm != nil && !spec.ServesSteps(r.Task)
	reply, err := request(r.preparing, a.bus, wire.TopicSpec, wire.SpecRequest{Attempt: r.ID, Allocation: true},
		func(reply *wire.SpecReply) bool {
			return !passing(reply.Error) && (!awaitsOthers || reply.Allocation == nil || reply.Allocation.Ready(1))
		})
	if err == nil && reply.Error != nil {
		err = reply.Error
	}
	if err == nil && reply.Allocation == nil {
		err = errors.New("the controller gave none")
	}
	if err != nil {
		return fmt.Errorf("fetch the job's hosts: %w", err)
	}
	task.Allocation, task.Address = reply.Allocation, *a.bus.local.Load()
	for _, host := range reply.Allocation.Hosts {
		if host.Name == task.Host {
			spec.Cores = host.Cores
		}
	}
	return nil
}
