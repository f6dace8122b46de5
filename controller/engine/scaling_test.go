package engine_test

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// requestsPerCore is what a core of any machine serves of a metered service.
const requestsPerCore = 100

// scale plays the verbs about a service's load.
func (l line) scale(verb string) bool {
	w := l.w
	switch verb {
	case "load": // load JOB LOAD for=1h lets that time pass, with the load spread evenly over the replicas that serve
		load, err := strconv.ParseFloat(l.words[1], 64)
		w.must(err)
		w.run(10 * time.Millisecond) // the service may only just have been submitted
		beat := w.state.Settings.Heartbeat.Std()
		for end := w.now + l.time("for").Std(); w.now < end; w.run(beat) {
			w.spread(w.state.Jobs[protocol.JobID(w.number(l.words[0]))], load)
		}
	case "quietly": // the transcript leaves out the days that follow, each as "load" would play it
		from, job := len(w.transcript), l.words[0]
		for range w.number(l.option("days", "1")) {
			for _, part := range l.words[1:] { // LOAD/DURATION
				load, span, _ := strings.Cut(part, "/")
				w.do(fmt.Sprintf("load %s %s for=%s", job, load, span))
			}
		}
		w.transcript = w.transcript[:from]
	case "forecast":
		w.showForecast(w.state.Jobs[protocol.JobID(w.number(l.words[0]))])
	default:
		return false
	}
	return true
}

func (w *world) spread(job *state.Job, load float64) {
	var serving []*state.Attempt
	for i := range job.Tasks {
		if job.Serving(i) {
			serving = append(serving, job.Tasks[i].Attempt)
		}
	}
	byHost := map[protocol.HostName][]orchestrator.ReplicaLoad{}
	for _, attempt := range serving {
		each := load / float64(len(serving))
		cores := each
		if attempt.Submission().Spec.Service.Load.Metric != "" {
			cores /= requestsPerCore
		}
		byHost[attempt.Host] = append(byHost[attempt.Host],
			orchestrator.ReplicaLoad{Attempt: attempt.ID, Load: each, CPU: protocol.CPU(cores * float64(protocol.Core))})
	}
	for _, m := range w.machines {
		if loads := byHost[m.name]; loads != nil && w.linked(m) {
			w.tell(engine.ReplicaLoad{Host: m.name, Loads: loads})
		}
	}
}

func (w *world) showForecast(job *state.Job) {
	now := state.At(w.leader.offset.Add(w.now), w.wall())
	load := w.leader.engine.ServiceLoad(job, now, 1000*time.Hour)
	text := fmt.Sprintf("? %d steps of %s; capacity %.4g", len(load.History), load.Unit, load.Capacity)
	for _, model := range load.Models {
		text += fmt.Sprintf(", %.4g %s", model.Capacity, model.Source)
	}
	for _, step := range load.Forecast {
		text += fmt.Sprintf("; %s %.3g", step.Time.Round(time.Second).Format(time.TimeOnly), step.Peak)
	}
	w.say("%s", text)
}

// study answers a while later, as a driver would, unless the leader has changed.
func (w *world) study(l *leader, studies []engine.ForecastFit) {
	for _, study := range studies {
		w.after(2*time.Second, func() {
			if w.leader == l {
				w.tell(engine.ForecastFitted{Job: study.Job, Finding: study.Run()})
			}
		})
	}
}
