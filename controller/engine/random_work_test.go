package engine_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// The services that every run begins with.
const (
	plainService protocol.JobID = iota + 1
	meteredService
)

// allWork is what users do.
var allWork = []func(*storm){
	(*storm).submitPlain, (*storm).submitPlain, (*storm).submitGated, (*storm).submitMobile, (*storm).submitSized,
	(*storm).submitSlurm, (*storm).submitAgain, (*storm).contract, (*storm).changeJob, (*storm).changeService,
	(*storm).move,
}

func (s *storm) submit(options ...string) {
	verb := "submit"
	for _, option := range options {
		verb += " " + option
	}
	verb += fmt.Sprintf(" user=%s key=k%d", s.pick("ada", "bo"), len(s.submits))
	s.submits = append(s.submits, verb)
	s.play("%s", verb)
}

// submitAgain is a client that has had no answer.
func (s *storm) submitAgain() {
	if len(s.submits) > 0 {
		s.play("%s", s.submits[len(s.submits)-1])
	}
}

func (s *storm) lease() string { return "lease=" + s.pick("30s", "2m") }

func (s *storm) submitPlain() {
	s.submit(s.pick("1s", "20s", "3m", "8m", "15m"), "cores="+s.pick("1", "2", "4"), "tasks="+s.pick("1", "1", "3"),
		s.pick("", "", "+gang", "+exclusive", "+duplicates", s.lease(), "fails=0 +gang", "+gang +spread", "retries=0"),
		s.pick("", "", "", "gpus=1", "gpus=2"))
}

func (s *storm) submitGated() {
	after := "after=" + s.pick("afterok", "afterany", "afternotok", "after", "aftercorr") + ":" + s.job().String()
	s.submit(s.pick("20s", "3m"), s.pick("array=0-5%2", "array=0-3", "array=1-3%1 gpus=1", "tasks=2 +gang", ""),
		s.pick("", "+hold", "begin=5m", "after=singleton name=one", after, after, after), s.pick("", "", "fails=1"))
}

func (s *storm) submitMobile() {
	s.submit(s.pick("2m", "20m", "40m"), "estimate=1h", "cores="+s.pick("1", "2"), "memory="+s.pick("1GiB", "3GiB"),
		s.pick("platforms=vm", "platforms=vm port=8080", "platforms=process,container +restartable"),
		s.pick("", "", "tasks=2", "+duplicates", s.lease()))
}

// submitSized adds a job of a kind that has been measured, and may change what that kind really needs.
func (s *storm) submitSized() {
	if s.oneIn(3) {
		for _, m := range s.machines {
			m.meter()
		}
		s.play("needs sized cores=%s memory=%s", s.pick("0.5,1", "2"), s.pick("512MiB", "1GiB", "3GiB"))
	}
	s.play("submit %s name=sized cores=2 memory=3GiB tasks=2 %s", s.pick("20s", "8m"), s.pick("", "+restartable"))
}

func (s *storm) submitSlurm() {
	spec := protocol.JobSpec{
		Name: "ranks", Command: []string{s.pick("20s", "5m"), s.pick("none", "none", "0")}, Retries: new(2),
		Slurm: &protocol.SlurmJob{Ranks: 4, RankCores: 1, Exclude: []protocol.HostName{s.host().name}},
	}
	spec.DivideAmong(2 + s.random.IntN(2))
	s.say("> a Slurm job on %d hosts: %v", spec.Tasks, spec.Command)
	s.request("ada", &state.Submit{Submission: state.Submission{Owner: "ada", Spec: spec.WithDefaults(protocol.AMD64)}})
}

func (s *storm) contract() {
	job := fmt.Sprint(s.pick("2m", "10m"), " cores=", s.pick("1", "2", "4"), " ", s.pick("", "tasks=2", "tasks=2 +gang"),
		" ", s.pick("window=10m", "window=1h", "deadline=40m"), " ", s.pick("", "", "says=1m", "says=nothing", "serial=20"),
		" ", s.pick("", "minimise=cost"))
	if s.oneIn(2) {
		s.play("flexible %s", job)
		return
	}
	name := fmt.Sprint("q", int64(s.now))
	s.play("quote %s %s; wait %s", name, job, s.pick("1s", "1s", "1m"))
	for range 1 + s.random.IntN(2) {
		offer := s.number(s.pick("1", "1", "2", "3"))
		if q := s.state.Contracts.Quote(protocol.QuoteID(name)); q != nil && offer <= len(q.Offers) {
			if terms := q.Offers[offer-1]; !terms.Promise.Late {
				s.chosenDelay = max(s.chosenDelay, terms.Slot.Start.Sub(q.Made.Time))
			}
		}
		s.play("accept %s %d", name, offer)
	}
}

// job picks a batch job that has not ended, if there is one.
func (s *storm) job() protocol.JobID {
	return s.jobWhere(func(job *state.Job) bool { return job.Service == nil })
}

func (s *storm) mover() protocol.JobID {
	return s.jobWhere(func(job *state.Job) bool {
		return job.Live > 0 && (job.Spec.Restartable != nil || job.Spec.Platforms[0] == protocol.VM)
	})
}

// noJob is an ID that no run reaches.
const noJob protocol.JobID = 9999

func (s *storm) jobWhere(suits func(*state.Job) bool) protocol.JobID {
	jobs := slices.DeleteFunc(s.state.JobsInOrder(), func(job *state.Job) bool { return !suits(job) })
	if len(jobs) == 0 {
		return noJob
	}
	return jobs[s.random.IntN(len(jobs))].ID
}

func (s *storm) changeJob() {
	s.play(s.pick("cancel %d", "cancel-task %d 0", "cancel-task %d 1", "update %d hold=true", "update %d hold=false",
		"update %d priority=5 +admin", "update %d limit=2m", "update %d limit=2h"), s.job())
}

func (s *storm) changeService() {
	if s.oneIn(3) {
		s.load = float64(s.random.IntN(3) * requestsPerCore)
		s.say("> a load of %g", s.load)
		return
	}
	content, task := fmt.Sprint(s.pick("v", "v", "crash", "deaf"), int(s.now.Seconds())), s.pick("0", "1", "2")
	s.play(s.pick("roll %d "+content+" replicas="+s.pick("1", "2-3"), "rollback %d", "bound %d replicas="+s.pick("1", "3"),
		"add-replica %d replaces="+task, "retire %d "+task, "crash %d "+task, "sicken %d "+task), plainService)
}

// offerLoad keeps the metered service under its load.
func (s *storm) offerLoad() {
	if job := s.state.Jobs[meteredService]; job != nil {
		s.spread(job, s.load)
		s.after(30*time.Second, s.offerLoad)
	}
}

func (s *storm) move() {
	s.play(s.pick("migrate %d", "migrate %d to="+string(s.host().name), "use 0.1 %d", "use 1 %d"), s.mover())
}

// beginMove tries to bring a task into some phase of a migration. It returns one of its two machines, or other.
func (s *storm) beginMove(other *machine) *machine {
	s.do("wait 1s")
	if s.mover() == noJob {
		s.play("submit 30m platforms=vm; submit 30m +restartable; wait 1m")
	}
	id, phase := s.mover(), []state.MovePhase{state.Preparing, state.Copying, state.Switching}[s.random.IntN(3)]
	s.play("hold %s goal=on for=2m; wait 40s; migrate %d", s.pick("a", "b", "c"), id)
	var attempt *state.Attempt
	if !s.runUntil(30*time.Second, func() bool {
		attempt = s.state.Running(id, 0)
		return attempt != nil && attempt.Migration() != nil && attempt.Migration().Phase == phase
	}) {
		return other
	}
	return s.machine(s.pick(string(attempt.Host), string(attempt.Migration().Target.Host)))
}
