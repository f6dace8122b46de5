package replay

import (
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/protocol"
)

// batchRunner runs plain processes, which use all their cores until they end and never move.
type batchRunner struct {
	*simFleet
	*workload
}

// occupancy is tasks of one job, with consecutive attempt IDs, that run together on a host.
type occupancy struct {
	job   *job
	host  *host
	first protocol.AttemptID
	tasks int
	start time.Duration
}

// start starts the first of starts, with those after it that belong to the same occupancy, and returns the rest.
func (r *batchRunner) start(h *host, starts []core.Launch) []core.Launch {
	s := &occupancy{job: r.jobs[starts[0].Job], host: h, first: starts[0].ID, start: r.now}
	for ; s.tasks < len(starts) && starts[s.tasks].Job == starts[0].Job &&
		starts[s.tasks].ID == s.first+protocol.AttemptID(s.tasks); s.tasks++ {
		h.agent.Started(starts[s.tasks].ID, 0)
	}
	r.begin(s)
	return starts[s.tasks:]
}

// begin schedules the end of an occupancy. A gang's ends are scheduled once all of it has started, by its slowest host.
func (r *batchRunner) begin(s *occupancy) {
	j := s.job
	if j.launched == 0 {
		j.started = r.now
	}
	j.launched, j.waiting = j.launched+s.tasks, append(j.waiting, s)
	s.host.busy += s.cpu()
	r.running, r.lastProgress = r.running+1, r.now
	if j.trace.Gang && j.launched < j.trace.Tasks {
		return
	}
	slowest := s.host.Facts.MHz
	for _, part := range j.waiting {
		slowest = min(slowest, part.host.Facts.MHz)
	}
	for _, part := range j.waiting {
		r.timers.add(timer{at: r.now + roundUp(r.atClock(j.trace.Runtime, slowest)), do: func() { r.end(part) }})
	}
	j.waiting = j.waiting[:0]
}

func (s *occupancy) cpu() protocol.CPU { return s.job.trace.Each.CPU * protocol.CPU(s.tasks) }

func (r *batchRunner) end(s *occupancy) {
	h := s.host
	r.meter(h)
	result := protocol.Result{Outcome: protocol.Exited, Runtime: protocol.Duration(r.now - s.start)}
	for i := range s.tasks {
		h.agent.Finished(s.first+protocol.AttemptID(i), result)
	}
	h.busy -= s.cpu()
	r.running, r.lastProgress = r.running-1, r.now
	r.updateWatts(h)
	r.log.run(s.job.trace.ID, h.Name, s.cpu(), s.start, r.now)
	r.stepAgent(h)
}
