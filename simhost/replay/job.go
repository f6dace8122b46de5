package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/trace"
)

// tooLarge is the replay's own reason for skipping a job.
const tooLarge trace.Reason = "larger than the fleet"

// job is what the world knows of a submitted job, including what the engine must not.
type job struct {
	trace              *trace.Job
	submitted, started time.Duration
	// launched counts the tasks that have started, and gathering holds a gang's stays until all have.
	launched  int
	gathering []*stay
	// tasks are those that have started, of a job with a profile.
	tasks map[int]*task
}

// stay is tasks of one job, with consecutive attempt IDs, that run together on a host.
type stay struct {
	job   *job
	host  *host
	first protocol.AttemptID
	tasks int
	start time.Duration
}

// admit picks the jobs that lie in the window and that the fleet could run.
func (w *world) admit(options *Options, hosts []fleet.Host) error {
	sizes := map[protocol.Resources]int{}
	for i := range hosts {
		sizes[hosts[i].Facts.Capacity]++
		w.fastest = max(w.fastest, hosts[i].Facts.MHz)
		if !slices.Contains(w.archs, hosts[i].Facts.Arch) {
			w.archs = append(w.archs, hosts[i].Facts.Arch)
		}
	}
	w.tally.skipped = map[trace.Reason]int{}
	maps.Copy(w.tally.skipped, options.Trace.Skipped)
	for i := range options.Trace.Jobs {
		logged := &options.Trace.Jobs[i]
		if logged.Submit < options.From || options.Until > 0 && logged.Submit >= options.Until {
			continue
		}
		if logged.Tasks < 1 || logged.Each.CPU <= 0 || logged.Runtime <= 0 ||
			slices.ContainsFunc(logged.Usage, func(u trace.Usage) bool { return len(u.Steps) == 0 }) ||
			i > 0 && logged.Submit < options.Trace.Jobs[i-1].Submit {
			return fmt.Errorf("job %s of the trace is out of order, or lacks tasks, cores, steps or a runtime", logged.ID)
		}
		if logged.Profile != nil && (logged.Gang && logged.Tasks > 1 || len(logged.Profile.Platforms) == 0) {
			return fmt.Errorf("job %s of the trace has a profile, so it must name a platform and be no gang", logged.ID)
		}
		asked, slots := w.sized(logged), 0
		spec := protocol.JobSpec{Cores: asked.CPU, Memory: asked.Memory, Platforms: platformsOf(logged)}
		for size, count := range sizes {
			slots += count * size.Holds(spec.Footprint())
		}
		if slots == 0 || logged.Gang && slots < logged.Tasks || logged.Tasks > protocol.MaxTasks {
			w.tally.skipped[tooLarge]++
			continue
		}
		w.arrivals = append(w.arrivals, logged)
		if first := platformsOf(logged)[0]; !slices.Contains(w.platforms, first) {
			w.platforms = append(w.platforms, first)
		}
	}
	if len(w.arrivals) == 0 {
		return fmt.Errorf("none of the trace's %d jobs can be replayed: %d are larger than the fleet, and the rest "+
			"lie outside the time window", len(options.Trace.Jobs), w.tally.skipped[tooLarge])
	}
	w.first = w.arrivals[0].Submit
	return nil
}

// sized returns what a task asks for, raised to the least memory that a job may name. A VM asks for as many of the
// fleet's fastest cores as would do its work.
func (w *world) sized(logged *trace.Job) protocol.Resources {
	each, profile := logged.Each, logged.Profile
	if each.Memory > 0 {
		each.Memory = max(each.Memory, protocol.MiB)
	}
	if slices.ContainsFunc(platformsOf(logged), protocol.Platform.MigratesLive) {
		each.Memory = max(each.Memory, protocol.MinVMMemory)
	}
	if profile != nil && len(profile.Use) > 0 {
		each.CPU = max(each.CPU*protocol.CPU(cmp.Or(profile.MHz, w.reference))/protocol.CPU(w.fastest), 1)
	}
	return each
}

func platformsOf(logged *trace.Job) []protocol.Platform {
	if logged.Profile == nil {
		return asProcess
	}
	return logged.Profile.Platforms
}

func (w *world) arrival(index int) time.Duration { return roundUp(w.arrivals[index].Submit - w.first) }

// All replayed jobs share these.
var (
	replayedCommand = []string{"replayed"}
	asProcess       = []protocol.Platform{protocol.Process}
	replayedGuest   = &protocol.Guest{Disk: "/replayed"}
	replayedRestart = &protocol.Restart{Signal: "TERM", Grace: protocol.DefaultGrace}
	noRetries       = new(0)
)

// submit hands the next job to the engine. A trace knows no architectures, so its jobs run on any.
func (w *world) submit() {
	logged := w.arrivals[w.submitted]
	each := w.sized(logged)
	spec := protocol.JobSpec{
		Name: jobName(logged.Name), Command: replayedCommand, Cores: each.CPU, Memory: each.Memory, Tasks: logged.Tasks,
		Gang: logged.Gang, Estimate: protocol.Duration(w.atClock(logged.Requested, state.ReferenceMHz)),
		Priority:  min(max(logged.Priority, -protocol.MaxPriority), protocol.MaxPriority),
		Platforms: platformsOf(logged), Arch: w.archs, Retries: noRetries,
	}
	for _, platform := range spec.Platforms {
		if platform == protocol.VM {
			spec.Guest = replayedGuest
		} else if platform != protocol.Process {
			spec.Image = "replayed"
		}
	}
	if logged.Profile != nil && logged.Profile.Restartable {
		spec.Restartable = replayedRestart
	}
	spec.Flexibility = w.flexibility(logged, &spec)
	w.tellGrid()
	w.events = append(w.events, engine.Request{
		Ticket:  engine.Ticket(w.submitted),
		Command: &state.Submit{Submission: state.Submission{Owner: protocol.UserName(logged.User), Spec: spec}},
	})
	w.submitted++
	// Every submit is accepted, in order, so the engine numbers the jobs as they arrive.
	w.jobs[protocol.JobID(w.submitted)] = &job{trace: logged, submitted: w.now}
	w.lastProgress = w.now
}

func jobName(logged string) string {
	logged = strings.ToValidUTF8(logged[:min(len(logged), protocol.MaxNameBytes)], "")
	return cmp.Or(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, logged), "job")
}

// atClock returns how long what the trace measured takes at a clock.
func (w *world) atClock(measured time.Duration, clock protocol.MHz) time.Duration {
	return time.Duration(float64(measured) * float64(w.reference) / float64(clock))
}

func (w *world) launch(h *host, starts []core.Launch) {
	for len(starts) > 0 {
		if w.jobs[starts[0].Job].trace.Profile != nil {
			w.seatTask(h, &starts[0])
			starts = starts[1:]
			continue
		}
		if works(w.jobs[starts[0].Job].trace) {
			w.hire(h, &starts[0])
			starts = starts[1:]
			continue
		}
		s := &stay{job: w.jobs[starts[0].Job], host: h, first: starts[0].ID, start: w.now}
		for ; s.tasks < len(starts) && starts[s.tasks].Job == starts[0].Job &&
			starts[s.tasks].ID == s.first+protocol.AttemptID(s.tasks); s.tasks++ {
			h.agent.Started(starts[s.tasks].ID, 0)
		}
		starts = starts[s.tasks:]
		w.beginStay(s)
	}
	if h.crew.hired {
		w.repace(h)
	}
}

func (w *world) beginStay(s *stay) {
	j := s.job
	if j.launched == 0 {
		j.started = w.now
	}
	j.launched, j.gathering = j.launched+s.tasks, append(j.gathering, s)
	s.host.busy += s.cpu()
	w.running, w.lastProgress = w.running+1, w.now
	if j.trace.Gang && j.launched < j.trace.Tasks {
		return
	}
	slowest := s.host.Facts.MHz
	for _, part := range j.gathering {
		slowest = min(slowest, part.host.Facts.MHz)
	}
	for _, part := range j.gathering {
		w.agenda.add(happening{at: w.now + roundUp(w.atClock(j.trace.Runtime, slowest)), do: func() { w.endStay(part) }})
	}
	j.gathering = j.gathering[:0]
}

func (s *stay) cpu() protocol.CPU { return s.job.trace.Each.CPU * protocol.CPU(s.tasks) }

func (w *world) endStay(s *stay) {
	h := s.host
	w.meter(h)
	result := protocol.Result{Outcome: protocol.Exited, Runtime: protocol.Duration(w.now - s.start)}
	for i := range s.tasks {
		h.agent.Finished(s.first+protocol.AttemptID(i), result)
	}
	h.busy -= s.cpu()
	w.running, w.lastProgress = w.running-1, w.now
	w.redraw(h)
	w.log.run(s.job.trace.ID, h.Name, s.cpu(), s.start, w.now)
	w.stepAgent(h)
}

// note counts the jobs that a batch has ended.
func (w *world) note(result *state.Result) {
	if w.contracts != nil {
		w.noteContracts(result)
	}
	for _, ended := range result.Records.Jobs {
		j := w.jobs[ended.ID]
		w.tally.job(j.started-j.submitted, w.now-j.submitted)
		if ended.State == protocol.Failed {
			w.tally.failed++
		}
		delete(w.jobs, ended.ID)
		w.ended++
	}
}
