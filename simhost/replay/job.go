package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/trace"
)

// tooLarge is the replay's own reason for skipping a job.
const tooLarge trace.Reason = "larger than the fleet"

// workload is the jobs of a trace that are replayed, sized for the fleet, and how many have arrived and ended.
type workload struct {
	// reference is the clock at which the trace was measured. fastest is the fleet's highest, and archs its architectures.
	reference, fastest protocol.MHz
	archs              []protocol.Arch
	// platforms are those that the jobs name first.
	platforms []protocol.Platform

	arrivals []*trace.Job
	// first is the trace's time of the first arrival.
	first            time.Duration
	submitted, ended int
	// jobs are those that have been submitted and have not ended.
	jobs map[protocol.JobID]*job
}

// job is what the world knows of a submitted job, including what the engine must not.
type job struct {
	trace              *trace.Job
	submitted, started time.Duration
	// launched counts the tasks that have started, and waiting holds a gang's occupancies until all have.
	launched int
	waiting  []*occupancy
	// tasks are those that have started, of a job with a profile.
	tasks map[int]*task
}

// admit picks the jobs that lie in the window and that the fleet could run, and counts the others in skipped.
func (l *workload) admit(options *Options, hosts []fleet.Host, skipped map[trace.Reason]int) error {
	sizes := map[protocol.Resources]int{}
	for i := range hosts {
		sizes[hosts[i].Facts.Capacity]++
		l.fastest = max(l.fastest, hosts[i].Facts.MHz)
		if !slices.Contains(l.archs, hosts[i].Facts.Arch) {
			l.archs = append(l.archs, hosts[i].Facts.Arch)
		}
	}
	maps.Copy(skipped, options.Trace.Skipped)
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
		asked, slots := l.sized(logged), 0
		spec := protocol.JobSpec{Cores: asked.CPU, Memory: asked.Memory, Platforms: platformsOf(logged)}
		for size, count := range sizes {
			slots += count * size.Holds(spec.Footprint())
		}
		if slots == 0 || logged.Gang && slots < logged.Tasks || logged.Tasks > protocol.MaxTasks {
			skipped[tooLarge]++
			continue
		}
		l.arrivals = append(l.arrivals, logged)
		if first := platformsOf(logged)[0]; !slices.Contains(l.platforms, first) {
			l.platforms = append(l.platforms, first)
		}
	}
	if len(l.arrivals) == 0 {
		return fmt.Errorf("none of the trace's %d jobs can be replayed: %d are larger than the fleet, and the rest "+
			"lie outside the time window", len(options.Trace.Jobs), skipped[tooLarge])
	}
	l.first = l.arrivals[0].Submit
	return nil
}

// sized returns what a task asks for, raised to the least memory that a job may name. A VM asks for as many of the
// fleet's fastest cores as would do its work.
func (l *workload) sized(logged *trace.Job) protocol.Resources {
	each, profile := logged.Each, logged.Profile
	if each.Memory > 0 {
		each.Memory = max(each.Memory, protocol.MiB)
	}
	if slices.ContainsFunc(platformsOf(logged), protocol.Platform.MigratesLive) {
		each.Memory = max(each.Memory, protocol.MinVMMemory)
	}
	if profile != nil && len(profile.Use) > 0 {
		each.CPU = max(each.CPU*protocol.CPU(cmp.Or(profile.MHz, l.reference))/protocol.CPU(l.fastest), 1)
	}
	return each
}

func platformsOf(logged *trace.Job) []protocol.Platform {
	if logged.Profile == nil {
		return asProcess
	}
	return logged.Profile.Platforms
}

func (l *workload) arrival(index int) time.Duration {
	return roundUp(l.arrivals[index].Submit - l.first)
}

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
	w.sendTariffs()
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
func (l *workload) atClock(measured time.Duration, clock protocol.MHz) time.Duration {
	return time.Duration(float64(measured) * float64(l.reference) / float64(clock))
}

// note counts the jobs that a batch has ended.
func (w *world) note(result *state.Result) {
	if w.contracts != nil {
		w.noteContracts(result)
	}
	for _, ended := range result.Records.Jobs {
		j := w.jobs[ended.ID]
		w.totals.job(j.started-j.submitted, w.now-j.submitted)
		if ended.State == protocol.Failed {
			w.totals.failed++
		}
		delete(w.jobs, ended.ID)
		w.ended++
	}
}
