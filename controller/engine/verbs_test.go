package engine_test

import (
	"cmp"
	"encoding"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// line is the words after a verb: plain ones, and options written as key=value or as +flag.
type line struct {
	w       *world
	words   []string
	options map[string]string
}

// do plays verbs that are separated by semicolons. Only wait, until and the verbs that set up let time pass.
func (w *world) do(text string) {
	for part := range strings.SplitSeq(text, ";") {
		fields := strings.Fields(part)
		l := line{w: w, options: map[string]string{}}
		for _, field := range fields[1:] {
			if key, value, isOption := strings.Cut(field, "="); isOption || key[0] == '+' {
				l.options[strings.TrimPrefix(key, "+")] = cmp.Or(value, "true")
			} else {
				l.words = append(l.words, field)
			}
		}
		verb := fields[0]
		known := l.direct(verb) || l.administer(verb) || l.befall(verb) || l.share(verb) || l.serve(verb) || l.scale(verb) ||
			l.contract(verb)
		if !known || len(l.options) > 0 {
			w.fail("%q has an unknown verb or option", part)
		}
	}
}

func (l line) option(key, otherwise string) string {
	defer delete(l.options, key)
	return cmp.Or(l.options[key], otherwise)
}

func (l line) flag(key string) bool { return l.option(key, "") != "" }

func (l line) parse(text string, into encoding.TextUnmarshaler) {
	l.w.must(into.UnmarshalText([]byte(text)))
}

func (l line) time(key string) protocol.Duration {
	return protocol.Duration(l.w.duration(l.option(key, "0")))
}

func (w *world) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	w.must(err)
	return d
}

func (w *world) number(text string) int {
	number, err := strconv.Atoi(text)
	w.must(err)
	return number
}

func (l line) hours(key string) protocol.Hours {
	text := l.option(key, "")
	if text == "" {
		return nil
	}
	hours := make(protocol.Hours, 1)
	l.parse(text, &hours[0])
	return hours
}

// direct plays the verbs about time, controllers and jobs.
func (l line) direct(verb string) bool {
	w := l.w
	switch verb {
	case "hosts":
		l.addHosts()
	case "set": // set min_on=1m
		w.change(func(s *protocol.Settings) {
			for key := range l.options {
				w.must(yamlfile.Set(s, key, l.option(key, "")))
			}
		})
	case "budget": // budget WATTS [group=G], or budget 0 for none
		budget := protocol.Budget{Group: l.option("group", ""), Watts: protocol.Watts(w.number(l.words[0]))}
		w.change(func(s *protocol.Settings) { s.Budgets = []protocol.Budget{budget}[:min(int(budget.Watts), 1)] })
	case "wait":
		w.run(w.duration(l.words[0]))
	case "until": // stops once a command of this name is applied, before the engine hears of it
		w.applied = nil
		if !w.runUntil(time.Hour, func() bool { return slices.Contains(w.applied, l.words[0]) }) {
			w.fail("no %s within an hour", l.words[0])
		}
	case "elect": // the leader dies, and a while later there is another
		w.depose(false)
		w.run(time.Second + l.time("after").Std())
		w.lead()
	case "bus":
		w.busDown = l.words[0] == "down"
		w.loseBus()
	case "jump": // sets the wall clock
		w.skew += w.duration(l.words[0])
	case "backup":
		var err error
		w.backup, err = w.state.Snapshot()
		w.must(err)
	case "restore":
		w.restore()
	case "submit":
		l.submit()
	case "cancel":
		w.request("ada", &state.Cancel{Job: protocol.JobID(w.number(l.words[0]))})
	case "migrate": // migrate JOB [to=HOST]
		job := protocol.JobID(w.number(l.words[0]))
		w.request("ada", &state.Migrate{Job: job, Host: protocol.HostName(l.option("to", ""))})
	case "reach": // reach PHASE JOB stops once the job's first task is in that phase of a migration
		l.reach(state.MovePhase(l.words[0]), protocol.JobID(w.number(l.words[1])))
	case "use": // use CORES JOB...
		var use protocol.CPU
		l.parse(l.words[0], &use)
		for _, m := range w.machines {
			m.meter()
		}
		for _, job := range l.words[1:] {
			w.uses[protocol.JobID(w.number(job))] = use
		}
	case "show":
		for _, what := range l.words {
			w.show(what)
		}
	default:
		return l.rightSize(verb)
	}
	return true
}

func (l line) reach(phase state.MovePhase, id protocol.JobID) {
	if !l.w.runUntil(time.Hour, func() bool {
		job := l.w.state.Jobs[id]
		return job != nil && job.Tasks[0].Move != nil && job.Tasks[0].Move.Phase == phase
	}) {
		l.w.fail("job %d is not %s within an hour", id, phase)
	}
}

func (l line) platforms(otherwise string) (platforms []protocol.Platform) {
	for name := range strings.SplitSeq(l.option("platforms", otherwise), ",") {
		platforms = append(platforms, protocol.Platform(name))
	}
	return platforms
}

// administer plays the verbs that stand for an administrator's commands.
func (l line) administer(verb string) bool {
	var host protocol.HostName
	if len(l.words) > 0 {
		host = protocol.HostName(l.words[0])
	}
	var command state.Command
	switch verb {
	case "hold":
		command = &state.SetHold{
			Host: host, Goal: protocol.Power(l.option("goal", "")), For: l.time("for"), Once: l.flag("once"),
			Unprivileged: l.flag("modest"), Cause: "asked for",
		}
	case "wake-all":
		command = &state.WakeAll{For: l.time("for")}
	case "drain":
		command = &state.Drain{Host: host}
	case "resume":
		command = &state.Resume{Host: host}
	case "remove":
		command = &state.Remove{Host: host}
	case "test":
		command = &state.StartTest{Host: host}
	case "confirm-dead":
		command = &state.Lose{Host: host, Cause: "confirmed dead"}
	case "freeze":
		command = &state.SetFreeze{Cause: "asked for"}
	case "thaw":
		command = &state.Thaw{}
	case "controller":
		command = &state.AddMember{Member: state.Member{Endpoints: protocol.Endpoints{Name: string(host)}}}
	default:
		return false
	}
	l.w.request("admin", command)
	return true
}

// befall plays the verbs that happen to the machines that they name.
func (l line) befall(verb string) bool {
	w := l.w
	var do func(m *machine)
	switch verb {
	case "fault", "mend": // fault KIND HOST...
		kind := fault(l.words[0])
		l.words, do = l.words[1:], func(m *machine) { m.faults[kind] = verb == "fault" }
		if !slices.Contains(faults, kind) {
			return false
		}
	case "power-off":
		do = func(m *machine) { m.setPower(protocol.PowerOff) }
	case "power-on": // or restart
		w.books.meddled, do = true, (*machine).boot
	case "restart-agent":
		do = func(m *machine) {
			if m.core != nil {
				m.startAgent()
			}
		}
	case "conditions": // replaces them all
		conditions := l.conditions()
		do = func(m *machine) { m.observe(func(c *protocol.Conditions) { *c = conditions }) }
	case "heat": // in percent
		heat, byAgent := protocol.Heat(w.number(l.option("score", "0")))/100, l.flag("agent")
		do = func(m *machine) { m.heat = heat }
		if byAgent {
			do = func(m *machine) { w.tell(engine.HeatChanged{Host: m.name, Heat: heat}) }
		}
	case "fit": // a new curve has been fitted
		idle := protocol.Watts(w.number(l.option("idle", "")))
		do = func(m *machine) { w.tell(engine.Fitted{Host: m.name, Curve: protocol.Curve{idle, 2 * idle}}) }
	case "rewire": // an administrator changes the driver
		control := protocol.PowerControl{Driver: protocol.Driver(l.option("driver", "")), URL: "other"}
		do = func(m *machine) {
			m.config.Control = control
			w.request("admin", &state.Configure{Host: m.name, Config: m.config})
		}
	case "miswire": // its BMC is really that of another machine
		other := w.machine(l.option("to", ""))
		do = func(m *machine) { m.bmcOf = other }
	case "clone": // another machine reports in the host's name
		do = func(m *machine) {
			w.hear(m, &wire.Report{Machine: "clone", Boot: "clone", Serial: wire.Serial{Life: 99}, Facts: m.facts})
		}
	default:
		return false
	}
	for _, name := range l.words {
		do(w.machine(name))
	}
	return true
}

func (l line) conditions() (c protocol.Conditions) {
	if owner := l.option("ssh", ""); owner != "" {
		c.Blockers = []protocol.Blocker{{Cause: "an ssh session", Owner: owner}}
	}
	if kind, name, set := strings.Cut(l.option("workload", ""), ":"); set {
		workload := protocol.Workload{Kind: protocol.WorkloadKind(kind), Name: name}
		c.Blockers = append(c.Blockers, protocol.Blocker{Cause: workload.String(), Workload: workload})
	}
	if mount := l.option("unmounted", ""); mount != "" {
		c.Unready = []string{mount + " is not mounted"}
	}
	l.parse(l.option("foreign", "0"), &c.Foreign.CPU)
	c.OwnerActive = l.flag("owner")
	return c
}

// addHosts adds machines that are on, or with +off asleep. Unless told otherwise each has 4 cores, draws 100 to 200 W,
// boots in 30 s, stops in 10 s, has a Redfish BMC, may sleep, counts as tested, and runs every platform.
func (l line) addHosts() {
	w := l.w
	idle := protocol.Watts(w.number(l.option("idle", "100")))
	model := protocol.PowerModel{
		Watts: protocol.Curve{idle, 2 * idle}, OffWatts: 5,
		Boot:     protocol.Transition{Time: protocol.Duration(30 * time.Second), Watts: idle * 1.5},
		Shutdown: protocol.Transition{Time: protocol.Duration(10 * time.Second), Watts: idle},
	}
	if l.flag("quick") {
		model.Boot.Time, model.Shutdown.Time = protocol.Duration(time.Second), protocol.Duration(time.Second)
	}
	facts := protocol.HostFacts{
		Arch: protocol.Arch(l.option("arch", "amd64")), Model: fmt.Sprint(idle), MHz: state.ReferenceMHz,
		Capacity: protocol.Resources{CPU: 4 * protocol.Core, Memory: 8 * protocol.GiB}, Emulated: !l.flag("real"),
		Subnet: netip.MustParsePrefix("10.0." + l.option("subnet", "0") + ".0/24"),
	}
	l.parse(l.option("cores", "4"), &facts.Capacity.CPU)
	facts.Hypervisor = l.option("hypervisor", "qemu")
	for _, platform := range l.platforms("container,vm,vm-container") {
		facts.Platforms = facts.Platforms.With(platform)
	}
	config := protocol.HostConfig{
		Control: protocol.PowerControl{Driver: protocol.Driver(strings.TrimPrefix(l.option("driver", "redfish"), "none"))},
		Sleep:   !l.flag("awake"), KeepAwake: l.hours("keep-awake"), Groups: strings.Fields(l.option("group", "")),
	}
	config.Labels = l.list("labels")
	facts.Capacity.GPUs, facts.GPUModel = protocol.Devices(w.number(l.option("gpus", "0"))), l.option("gpu-model", "")
	if config.Control.Driver.Senses() {
		config.Control.URL = "bmc"
	}
	if hours := l.hours("desktop"); hours != nil {
		config.Desktop = &protocol.Desktop{Hours: hours}
	}
	if !l.flag("unmodelled") {
		config.Model = model
	}
	from, first := len(w.transcript), len(w.machines)
	for _, name := range l.words {
		m := &machine{w: w, name: protocol.HostName(name), facts: facts, model: model, config: config, metered: w.now}
		m.facts.MAC, m.faults = fmt.Sprintf("02:00:00:00:00:%02x", len(w.machines)), map[fault]bool{}
		w.machines = append(w.machines, m)
		w.request("admin", &state.Configure{Host: m.name, Config: config})
		w.request("admin", &state.Enrol{Host: m.name, Identity: state.Identity{Machine: protocol.MachineID(name)}})
		w.run(5 * time.Millisecond)
		m.comeUp()
		m.sense(true)
	}
	w.run(20 * time.Millisecond)
	if l.flag("off") {
		for _, m := range w.machines[first:] {
			m.setPower(protocol.PowerOff)
			m.sense(true)
			w.request("admin", &state.Observe{Host: m.name, Power: protocol.PowerOff})
		}
		w.run(10 * time.Millisecond)
	}
	w.transcript = w.transcript[:from]
}

// submit takes the runtime of each task, and options.
func (l line) submit() {
	w := l.w
	spec := protocol.JobSpec{
		Name: l.option("name", "work"), Command: []string{l.words[0], l.option("fails", "none")},
		Tasks: w.number(l.option("tasks", "1")), Retries: new(w.number(l.option("retries", "3"))),
		Priority: w.number(l.option("priority", "0")), Lease: l.time("lease"), Estimate: l.time("estimate"),
		Gang: l.flag("gang"), Exclusive: l.flag("exclusive"), Duplicates: l.flag("duplicates"),
		Maintenance: l.flag("maintenance"), TimeLimit: l.time("limit"),
		Interactive: l.flag("interactive"), Platforms: l.platforms("process"),
	}
	if slices.Contains(spec.Platforms, protocol.VM) {
		spec.Guest = &protocol.Guest{Disk: "/disk"}
	}
	if slices.Contains(spec.Platforms, protocol.Container) || slices.Contains(spec.Platforms, protocol.VMContainer) {
		spec.Image = "image"
	}
	if l.flag("restartable") {
		spec.Restartable = &protocol.Restart{}
	}
	if port := uint16(w.number(l.option("port", "0"))); port != 0 {
		spec.Ports = []protocol.Port{{Host: port, Task: port}}
	}
	l.queueing(&spec)
	l.parse(l.option("cores", "1"), &spec.Cores)
	l.parse(l.option("memory", "0"), &spec.Memory)
	for _, name := range strings.Fields(strings.ReplaceAll(l.option("on", ""), ",", " ")) {
		spec.Hosts = append(spec.Hosts, protocol.HostName(name))
	}
	submit := &state.Submit{Key: l.option("key", "")}
	submit.Owner = protocol.UserName(l.option("user", "ada"))
	submit.Spec = w.state.Partitioned(spec.WithDefaults(protocol.Arch(l.option("arch", "amd64"))))
	w.tell(engine.Request{Ticket: engine.Ticket(len(submit.Key)), By: submit.Owner, Command: submit})
}

func (w *world) restore() {
	w.depose(false)
	for _, s := range []**state.State{&w.state, &w.replica} {
		var err error
		*s, err = state.FromSnapshot(w.backup)
		w.must(err)
	}
	w.books.open(w.state)
	batch := state.Batch{At: state.At(w.state.Resume(w.wall()), w.wall())}
	batch.Entries = []state.Entry{{Command: &state.Restore{}}}
	encoded, err := batch.Encode()
	w.must(err)
	w.apply(encoded)
	w.term = 0
	w.lead()
}

// show adds to the transcript "jobs", "runtimes", "moves", "copies", a host, or "energy:" or "model:" and one.
func (w *world) show(what string) {
	aspect, name, _ := strings.Cut(what, ":")
	switch host := w.state.Host(protocol.HostName(name)); aspect {
	case "jobs":
		for _, job := range w.state.JobsInOrder() {
			text := w.leader.engine.Waiting(job).Waiting
			for _, task := range job.Tasks {
				if task.State == protocol.Running {
					text += fmt.Sprintf(" [%s pid %d]", task.Attempt.Host, task.Attempt.PID)
				}
			}
			w.say("? job %d is %s: %s", job.ID, job.State, strings.TrimSpace(text))
		}
	case "moves":
		w.showMoves()
	case "copies":
		w.showCopies()
	case "runtimes":
		job := state.Job{Submission: state.Submission{Owner: "ada", Spec: *w.specs[w.state.LastJob]}}
		w.say("? the last job's kind has %d recorded runs", w.models().Runtimes.Predict(job.Features()).Runs)
	case "energy":
		m, e := w.machine(name), &host.Energy
		m.meter()
		w.say("? %s drew %v; booked %v: tasks %v, idle %v, off %v, switching %v; saved %v, advised %v", name,
			m.drawn.Joules(), e.Total().Total.Joules(), e.Tasks.Total.Joules(), e.Idle.Total.Joules(), e.Off.Total.Joules(),
			e.Switching.Total.Joules(), e.Saved.Joules(), e.Advised.Joules())
	case "model":
		model := host.Model()
		w.say("? %s idles at %v, boots in %s and stops in %s", name, model.Watts.Idle(),
			model.Boot.Time.About(), model.Shutdown.Time.About())
	case "caps":
		m := w.machine(name)
		w.say("? %s is capped at %g W by its BMC and %g W by its agent", name, m.bmcCap, m.disk.Config.Cap)
	default:
		m, outlook := w.machine(what), w.leader.engine.HostStatus(protocol.HostName(what))
		w.say("%s", strings.TrimSpace(fmt.Sprintf("? %s shows %s, is %s with %d tasks. %s", what, outlook.Power, m.power,
			len(m.tasks), outlook.Why)))
	}
}
