package api

import (
	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

func (s *Server) liveTasks(c call, in *JobPath) (*body[protocol.LiveTasks], error) {
	live := protocol.LiveTasks{Running: []protocol.RunningTask{}}
	err := s.peekJob(c, in.id(), func(job *state.Job) {
		array := job.Spec.Array
		live.Pending = array.Only(len(job.Tasks), func(task int) bool { return job.Tasks[task].State == protocol.Pending })
		for i, task := range job.Tasks {
			if task.State == protocol.Running {
				live.Running = append(live.Running, protocol.RunningTask{
					Task: i, Index: array.Index(i), Host: task.Attempt.Host, Placed: wall(task.Attempt.Placed),
				})
			}
		}
	})
	return answer(live, err)
}
