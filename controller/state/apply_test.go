package state

import (
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

var redfish = protocol.PowerControl{Driver: protocol.Redfish, URL: "https://bmc"}

func accept(t *testing.T, s *State, commands ...Command) {
	t.Helper()
	for _, command := range commands {
		batch := Batch{At: s.Clock.Add(time.Second), Entries: []Entry{{Command: command}}}
		if err := s.Apply(batch).Outcomes[0].Err; err != nil {
			t.Fatalf("%s: %v", Name(command), err)
		}
	}
}

func submission(id protocol.JobID, spec protocol.JobSpec) *Submit {
	spec.Command = []string{"true"}
	return &Submit{ID: id, Submission: Submission{Owner: "ada", Spec: spec.WithDefaults(protocol.AMD64)}}
}

func placement(job protocol.JobID, first protocol.AttemptID, tasks int) *Place {
	return &Place{Platform: protocol.Process, Job: job, First: first, Shares: []Share{{Host: "a", Tasks: tasks}}}
}

// oneHost has the empty host a, with two cores, and three waiting jobs: an array, a gang and an exclusive one.
func oneHost(t *testing.T) *State {
	t.Helper()
	return oneHostIn(t, LatestFormat)
}

func oneHostIn(t *testing.T, format Format) *State {
	t.Helper()
	s, settings := NewIn(format), protocol.DefaultSettings()
	settings.Mode = protocol.Act
	accept(t, s, &SetSettings{Settings: settings},
		&Configure{Host: "a", Config: protocol.HostConfig{Control: redfish, Sleep: true}, SealedPassword: []byte("sealed")},
		&Enrol{Host: "a", Identity: Identity{Key: "key", Machine: "machine"}},
		&Describe{Host: "a", Facts: protocol.HostFacts{
			Arch: protocol.AMD64, Capacity: protocol.Resources{CPU: 2 * protocol.Core}, Emulated: true,
		}},
		&Boot{Host: "a", Boot: "first", Serial: wire.Serial{Life: 2}},
		submission(1, protocol.JobSpec{Tasks: 3}), submission(2, protocol.JobSpec{Tasks: 2, Gang: true}),
		submission(3, protocol.JobSpec{Exclusive: true}))
	return s
}

func TestARejectedCommandChangesNothing(t *testing.T) {
	sleep, busy := &Sleep{Host: "a", Intent: 1}, placement(1, 1, 1)
	shutDown := &Advance{Host: "a", Intent: 1, Phase: ShuttingDown, Boot: "first"}
	force := &Advance{Host: "a", Intent: 1, Phase: Forcing, Boot: "first"}
	advise := &SetSettings{Settings: protocol.DefaultSettings()}
	for name, test := range map[string]struct {
		// Only the last command is rejected, with this text.
		text     string
		commands []Command
	}{
		"sleep after a placement":  {"not on and empty", []Command{busy, sleep}},
		"placement after a sleep":  {"about to sleep", []Command{sleep, busy}},
		"sleep in advise mode":     {"advise mode", []Command{advise, sleep}},
		"sleep of a faulty host":   {"faulty", []Command{&MarkFaulty{Host: "a", Cause: "why"}, sleep}},
		"second intent":            {"already", []Command{sleep, &Sleep{Host: "a", Intent: 2}}},
		"shutdown after a freeze":  {"frozen", []Command{sleep, &SetFreeze{}, shutDown}},
		"shutdown after a hold":    {"held", []Command{sleep, &SetHold{Host: "a"}, shutDown}},
		"shutdown of another boot": {"not confirmed", []Command{sleep, &Advance{Host: "a", Intent: 1, Phase: ShuttingDown}}},
		"shutdown once called off": {"has ended", []Command{sleep, &CancelSleep{Host: "a", Intent: 1}, shutDown}},
		"shutdown once withdrawn":  {"not confirmed", []Command{sleep, shutDown, &Withdraw{Host: "a", Intent: 1}, shutDown}},
		"force without a shutdown": {"cannot go", []Command{sleep, force}},
		"force against policy":     {"cannot go", []Command{sleep, shutDown, force}},
		"late call-off":            {"told to shut down", []Command{sleep, shutDown, &CancelSleep{Host: "a", Intent: 1}}},
		"new BMC during a sleep":   {"being switched", []Command{sleep, &Configure{Host: "a"}}},
		"wake of an awake host":    {"not off", []Command{&Wake{Host: "a", Intent: 1}}},
		"inferred off under a task": {
			"may still run", []Command{busy, &Observe{Host: "a", Power: protocol.PowerOff, Inferred: true}},
		},
		"old boot":              {"not new", []Command{busy, &Boot{Host: "a", Boot: "old"}}},
		"too many tasks":        {"no room", []Command{placement(1, 1, 3)}},
		"attempt ID used twice": {"no task", []Command{busy, busy}},
		"part of a gang":        {"2 waiting tasks", []Command{placement(2, 1, 1)}},
		"exclusive joins":       {"shared", []Command{busy, placement(3, 2, 1)}},
		"exclusive is joined":   {"shared", []Command{placement(3, 1, 1), placement(1, 2, 1)}},
		"drained host":          {"does not take", []Command{&Drain{Host: "a"}, busy}},
		"host under test":       {"does not take", []Command{&StartTest{Host: "a"}, busy}},
		"cancelled job":         {"no task", []Command{&Cancel{Job: 1}, busy}},
		"job ID used twice":     {"taken", []Command{submission(3, protocol.JobSpec{})}},
		"removal under a task":  {"1 task", []Command{busy, &Remove{Host: "a"}}},
		"second identity":       {"enrolled already", []Command{&Enrol{Host: "a"}}},
		"one bad row":           {"cannot name", []Command{&Import{Hosts: []Configure{{Host: "b"}, {Host: "C!"}}}}},
		"bad settings":          {"mode", []Command{&SetSettings{}}},
		"unknown host":          {"no host", []Command{&Drain{Host: "z"}}},
	} {
		t.Run(name, func(t *testing.T) {
			s, last := oneHost(t), len(test.commands)-1
			accept(t, s, test.commands[:last]...)
			before := snapshot(t, s)
			err := s.Apply(Batch{At: s.Clock, Entries: []Entry{{Command: test.commands[last]}}}).Outcomes[0].Err
			if err == nil || !strings.Contains(err.Message, test.text) {
				t.Errorf("got %v, want a refusal with %q", err, test.text)
			}
			if after := snapshot(t, s); after != before {
				t.Errorf("the state went from\n%s\nto\n%s", before, after)
			}
		})
	}
}

func snapshot(t *testing.T, s *State) string {
	t.Helper()
	data, err := s.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAnotherBMCNeedsItsOwnPasswordAndTest(t *testing.T) {
	s := oneHost(t)
	accept(t, s, &StartTest{Host: "a"}, &Sleep{Host: "a", Intent: 1},
		&Advance{Host: "a", Intent: 1, Phase: ShuttingDown, Boot: "first"}, &Observe{Host: "a", Power: protocol.PowerOff},
		&Wake{Host: "a", Intent: 2}, &Boot{Host: "a", Boot: "second", Serial: wire.Serial{Life: 3}},
		&Configure{Host: "a", Config: protocol.HostConfig{Control: redfish}})
	host := s.Host("a")
	if !host.Test.Passed || host.SealedPassword == nil {
		t.Fatalf("with the same BMC: test %+v, password %q", host.Test, host.SealedPassword)
	}
	other := protocol.PowerControl{Driver: protocol.Redfish, URL: "https://other"}
	accept(t, s, &Configure{Host: "a", Config: protocol.HostConfig{Control: other}})
	if host.Test.Passed ||
		host.SealedPassword != nil {
		t.Errorf("with another BMC: test %+v, password %q", host.Test, host.SealedPassword)
	}
}

func TestRepeatedOrOlderCountersAddNoEnergy(t *testing.T) {
	s := oneHost(t)
	accept(t, s, placement(1, 1, 1))
	for _, counter := range []protocol.Millijoules{500, 500, 200, 700} {
		energy := protocol.Energy{Total: counter}
		accept(t, s, &Progress{
			Host: "a", Boot: "first", Idle: energy, Attempts: []wire.AttemptReport{{ID: 1, Energy: energy}},
		})
	}
	account := s.Host("a").Energy
	if metered := account.Idle.Total - account.Idle.Estimated; s.Jobs[1].Energy.Total != 700 || metered != 700 {
		t.Errorf("the job has %+v and the host %+v; want 700 mJ each for the task and for idling", s.Jobs[1].Energy, account)
	}
}
