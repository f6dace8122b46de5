package engine_test

import (
	"fmt"
	"maps"
	"strings"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func (l line) list(key string) []string {
	return strings.FieldsFunc(l.option(key, ""), func(r rune) bool { return r == ',' })
}

// queueing takes the options of submit that say when and where a job may start.
func (l line) queueing(spec *protocol.JobSpec) {
	l.parse(l.option("array", ""), &spec.Array)
	if !spec.Array.IsZero() {
		spec.Tasks = 0
	}
	l.parse(l.option("after", ""), &spec.After)
	if delay := l.time("begin"); delay > 0 {
		spec.Begin = l.w.wall().Add(delay.Std())
	}
	spec.Hold, spec.Spread, spec.Partition = l.flag("hold"), l.flag("spread"), l.list("partition")
	spec.Constraint, spec.GPUType = protocol.Constraint(l.option("constraint", "")), l.option("gpu-type", "")
	spec.GPUs = protocol.Devices(l.w.number(l.option("gpus", "0")))
}

// flood submits many jobs. With +differ each asks for less memory than the one before.
func (l line) flood() {
	users, differ := l.w.number(l.option("users", "1")), l.flag("differ")
	var each line
	count := l.w.number(l.words[0])
	for i := range count {
		each = line{w: l.w, words: l.words[1:], options: maps.Clone(l.options)}
		if users > 1 {
			each.options["user"] = fmt.Sprint("user", i%users)
		}
		if differ {
			each.options["memory"] = fmt.Sprint(16+count-i, "MiB")
		}
		each.submit()
	}
	maps.DeleteFunc(l.options, func(key, _ string) bool { return each.options[key] == "" })
}

// share plays the verbs about sharing a cluster.
func (l line) share(verb string) bool {
	w := l.w
	switch verb {
	case "update": // update JOB [priority=N] [hold=BOOL] [limit=D] [+admin]
		update, by := &state.Update{Job: protocol.JobID(w.number(l.words[0])), Admin: l.flag("admin")}, "ada"
		if text := l.option("priority", ""); text != "" {
			update.Priority = new(w.number(text))
		}
		if text := l.option("hold", ""); text != "" {
			update.Hold = new(text == "true")
		}
		if limit := l.time("limit"); limit > 0 {
			update.TimeLimit = &limit
		}
		if update.Admin {
			by = "admin"
		}
		w.request(protocol.UserName(by), update)
	case "cancel-task": // cancel-task JOB TASK
		w.request("ada", &state.Cancel{Job: protocol.JobID(w.number(l.words[0])), Tasks: []int{w.number(l.words[1])}})
	case "quota":
		quota := protocol.Quota{User: protocol.UserName(l.option("user", "")), Tasks: w.number(l.option("tasks", "0"))}
		quota.Weight = float64(w.number(l.option("weight", "0")))
		l.parse(l.option("cores", "0"), &quota.Cores)
		w.change(func(s *protocol.Settings) { s.Quotas = append(s.Quotas[:len(s.Quotas):len(s.Quotas)], quota) })
	case "partition": // partition NAME [+default] [time=D] [most=D]
		p := protocol.Partition{Name: l.words[0], Default: l.flag("default")}
		p.DefaultTime, p.MaxTime = l.time("time"), l.time("most")
		w.change(func(s *protocol.Settings) {
			s.Partitions = append(s.Partitions[:len(s.Partitions):len(s.Partitions)], p)
		})
	case "maintain": // maintain [HOST...] in=D for=D
		window := protocol.MaintenanceWindow{From: w.wall().Add(l.time("in").Std()), Cause: "firmware"}
		window.Until = window.From.Add(l.time("for").Std())
		for _, host := range l.words {
			window.Hosts = append(window.Hosts, protocol.HostName(host))
		}
		w.request("admin", &state.AddWindow{Window: window})
	case "flood": // flood COUNT RUNTIME [users=N] [+differ], and the options of submit
		l.flood()
	case "why": // why JOB...
		for _, word := range l.words {
			job := w.state.Jobs[protocol.JobID(w.number(word))]
			w.say("? job %d is %s: %s", job.ID, job.State, w.leader.engine.Waiting(job).Waiting)
		}
	case "label": // label HOST LABEL...
		m := w.machine(l.words[0])
		m.config.Labels = l.words[1:]
		w.request("admin", &state.Configure{Host: m.name, Config: m.config})
	case "devices": // devices HOST
		for _, attempt := range w.state.Host(protocol.HostName(l.words[0])).Attempts() {
			w.say("? job %d has the GPUs %v", attempt.Job().ID, attempt.Devices.GPUs.List())
		}
	default:
		return false
	}
	return true
}
