package engine_test

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// allTroubles are the faults, and what administrators do meanwhile. Each is given a machine to befall.
var allTroubles = []func(*storm, *machine){
	(*storm).breakMachine, (*storm).breakMachine, (*storm).mendMachine, (*storm).partition, (*storm).crashHost,
	(*storm).crashAgent, (*storm).elect, (*storm).troubleSwitch, (*storm).jump, (*storm).lieAboutPower, (*storm).occupy,
	(*storm).administer, (*storm).lieAtSilence, (*storm).restartFaulty,
}

// suffer gives machines a fault, and mends it a while later. The run goes on meanwhile.
func (s *storm) suffer(kind fault, machines ...*machine) {
	span := s.duration(s.pick("5s", "50s", "2m", "5m", "20m"))
	for _, m := range machines {
		s.play("fault %s %s", kind, m.name)
		s.after(span, func() {
			if m.faults[kind] {
				s.play("mend %s %s", kind, m.name)
			}
		})
	}
}

func (s *storm) breakMachine(m *machine) {
	if kind := faults[s.random.IntN(len(faults))]; kind != bmcReadsOff {
		s.suffer(kind, m)
	}
}

// mendMachine is an administrator who sees to a machine.
func (s *storm) mendMachine(m *machine) {
	s.play("thaw; resume %s; conditions %[1]s", m.name)
	if m.power != protocol.PowerOn && s.oneIn(2) {
		s.pressButton(m)
	}
}

// partition cuts off one machine or several, both ways or one, or takes away the bus or the network of the BMCs.
func (s *storm) partition(m *machine) {
	switch kind := fault(s.pick("cut-off", "cut-off", "deaf", "mute")); s.random.IntN(8) {
	case 0:
		s.play("bus down; wait %s; bus up", s.pick("10s", "3m"))
	case 1:
		s.suffer(bmcDown, s.machines...)
	case 2:
		s.strand(kind)
	case 3, 4:
		s.suffer(kind, slices.DeleteFunc(slices.Clone(s.machines), func(*machine) bool { return s.oneIn(3) })...)
	default:
		s.suffer(kind, m)
	}
}

// strand starts a task with a lease, and cuts off its host.
func (s *storm) strand(kind fault) {
	s.play("submit 10m lease=%s priority=9; wait 45s", s.pick("30s", "5m"))
	if attempt := s.state.Running(s.state.LastJob, 0); attempt != nil {
		s.suffer(kind, s.machine(string(attempt.Host)))
	}
}

func (s *storm) pressButton(m *machine) {
	s.say("> %s is started by hand", m.name)
	m.boot()
	m.unbidden = true
}

// crashHost cuts the power of a machine or of all, or resets one.
func (s *storm) crashHost(m *machine) {
	switch s.random.IntN(8) {
	case 0:
		s.play("power-off a b c d e f; wait %s", s.pick("1s", "2m"))
		s.pressButton(s.machine("f"))
	case 1, 2, 3:
		s.play("power-off %s", m.name)
	default:
		s.pressButton(m)
	}
}

// crashAgent kills an agent and leaves its tasks. Another is started sooner or later.
func (s *storm) crashAgent(m *machine) {
	if m.listens() {
		span := s.duration(s.pick("0s", "2s", "30s", "3m"))
		s.say("> the agent of %s is dead for %v", m.name, span)
		m.crashed = true
		m.then(span, m.startAgent)
	}
}

// elect changes the leader. The old one dies, or goes on acting, and its batch in flight is committed or not.
func (s *storm) elect(*machine) {
	commit := !s.oneIn(3)
	if s.oneIn(3) {
		s.depose(commit)
		s.play("elect after=%s", s.pick("0s", "0s", "1m"))
		return
	}
	delay := time.Duration(s.random.Int64N(int64(staleFor)))
	s.leader.deaf = !s.oneIn(3)
	s.say("> another leader; the old one goes on (deaf: %t; committed: %t, in %v)", s.leader.deaf, commit, delay)
	s.usurp(commit, delay)
}

// troubleSwitch waits for a sleep or a wake to be proposed, and then upsets it.
func (s *storm) troubleSwitch(m *machine) {
	for tries := 0; tries < 5 && (len(m.tasks) > 0 || !m.config.Sleep); tries++ {
		m = s.host()
	}
	if m.power == protocol.PowerOff {
		s.play("hold %s goal=on for=2m; wait %s", m.name, s.pick("0s", "45s", "45s"))
	}
	step := "wake"
	if m.power == protocol.PowerOn {
		step = s.pick("sleep", "advance", "advance")
		s.play("hold %s goal=off +once", m.name)
	}
	switches := func(entry state.Entry) bool { return state.Name(entry.Command) == step }
	proposed := s.runUntil(20*time.Second, func() bool {
		return s.leader.inFlight != nil && slices.ContainsFunc(s.leader.inFlight.Entries, switches)
	})
	switch s.random.IntN(5) {
	case 0:
		s.suffer(bmcHangs, m)
	case 1:
		s.occupy(m)
	case 2:
		s.crashAgent(m)
	}
	if proposed && !s.oneIn(4) {
		s.elect(m)
	}
	s.play("resume %s; submit 1m priority=9 on=%[1]s", m.name)
}

// jump sets the controllers' wall clock, which the next leader also takes for the time that has passed.
func (s *storm) jump(*machine) {
	s.play("jump %s", s.pick("-30h", "-1h", "-20s", "20s", "1h", "30h"))
	s.books.jumped, s.ahead = true, max(s.ahead, s.skew)
}

// lieAboutPower has a BMC read off while its agent can contradict it. Once it is caught, the host may be restarted,
// and is cut off too.
func (s *storm) lieAboutPower(m *machine) {
	host := s.state.Host(m.name)
	if !s.linked(m) || s.now-s.view(m).heardAt > 20*time.Second || host.Power != protocol.PowerOn || host.Intent != nil ||
		s.leader.inFlight != nil {
		return
	}
	s.play("fault bmc-reads-off %s", m.name)
	m.sense(false)
	s.play("wait %s", s.pick("5s", "1m", "2m"))
	if host.HasFault(protocol.FaultBMC) && s.oneIn(2) {
		s.play("power-off %s; wait %s", m.name, s.pick("1s", "2m"))
		s.pressButton(m)
		s.books.seen["boot with a lying BMC"]++
		s.play("wait 70s; submit 10m priority=9 on=%s,f; wait 5s", m.name)
		if !host.HasFault(protocol.FaultBMC) {
			s.fail("a boot has ended the fault of the BMC of %s", m.name)
		}
	}
	if host.Fault != "" {
		s.play("fault cut-off %s; wait 2m; mend cut-off %[1]s", m.name)
	}
	s.play("mend bmc-reads-off %s", m.name)
	m.sense(false)
}

// lieAtSilence has a BMC begin to read off just as its host is cut off, so that no agent can contradict it. Hepor
// withstands that only from a BMC that it has no reason to trust.
func (s *storm) lieAtSilence(m *machine) {
	if !m.config.Control.Driver.Senses() {
		return
	}
	if s.oneIn(3) {
		m.config.Control.URL += "+"
		s.say("> the BMC of %s gets another address", m.name)
		s.request("admin", &state.Configure{Host: m.name, Config: m.config})
	}
	s.play("submit 10m priority=9; wait 45s")
	host := s.state.Host(m.name)
	trusted := (host.Test.Passed || host.Facts.Emulated) && !host.BMCUnverified
	if trusted || host.Test.Stage != "" || len(m.tasks) == 0 {
		return
	}
	s.books.seen["off at silence"]++
	m.unbidden = true // once its tasks are given up it counts as off, which admission cannot know to be wrong
	s.play("fault bmc-reads-off %s; fault cut-off %[1]s; wait 4m; mend bmc-reads-off %[1]s; mend cut-off %[1]s", m.name)
	m.sense(false)
}

// restartFaulty restarts a machine that is marked faulty, if there is one.
func (s *storm) restartFaulty(*machine) {
	faulty := func(m *machine) bool { return s.state.Host(m.name).Fault != "" }
	if at := slices.IndexFunc(s.machines, faulty); at >= 0 {
		s.books.seen["boot with a fault"]++
		s.play("power-off %s; wait %s", s.machines[at].name, s.pick("0s", "2m"))
		s.pressButton(s.machines[at])
	}
}

// occupy has somebody use a machine, or its checks fail.
func (s *storm) occupy(m *machine) {
	const workload = "workload=vm:idle"
	use := s.pick("", "", "ssh=bo", workload, "unmounted=/home", "+owner")
	s.play("conditions %s %s", m.name, use)
	if use == workload {
		s.play("submit 1m +exclusive on=%s", m.name)
	}
}

func (s *storm) administer(m *machine) {
	window := " in=" + s.pick("10s", "5m") + " for=" + s.pick("2m", "10m")
	name := " " + string(m.name)
	s.play("%s", s.pick("hold goal=on for=2m"+name, "hold goal=off +once"+name, "drain"+name, "resume"+name, "test"+name,
		"freeze", "thaw", "maintain"+name+window, "maintain"+s.pick(name, "")+window))
}
