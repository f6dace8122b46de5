package replay

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Play fails on a host that is overfilled, or that is not on while it holds a task.
func TestNoHookBreaksASafetyRule(t *testing.T) {
	atOnce := func(*Host, time.Time) time.Duration { return 0 }
	var kept []*Host
	for name, policy := range map[string]Policy{
		"repeats hosts": {Place: func(_ Job, hosts []*Host) []*Host { return slices.Repeat(hosts, 3) }},
		"invents hosts": {Place: func(_ Job, hosts []*Host) []*Host {
			return append([]*Host{nil, {Name: "ghost", Free: protocol.Resources{CPU: 1000 * protocol.Core}}}, hosts...)
		}},
		"returns copies of hosts": {Place: func(_ Job, hosts []*Host) []*Host {
			for _, h := range hosts {
				hosts = append(hosts, new(*h))
			}
			return hosts
		}},
		"returns hosts of earlier calls": {Place: func(_ Job, hosts []*Host) []*Host {
			if len(kept) < len(hosts) {
				kept = nil
				for _, h := range hosts {
					kept = append(kept, new(*h))
				}
			}
			return slices.Concat(kept, hosts)
		}},
		"claims more room": {Place: func(_ Job, hosts []*Host) []*Host {
			for _, h := range hosts {
				h.Free.CPU, h.Facts.Capacity.CPU, h.Power = 1000*protocol.Core, 1000*protocol.Core, protocol.PowerOn
			}
			return hosts
		}},
		"sleeps at once":                  {Sleep: atOnce},
		"sleeps at once, with first fit":  {Sleep: atOnce, Place: func(_ Job, hosts []*Host) []*Host { return hosts }},
		"sleeps at once and always wakes": {Sleep: atOnce, Wake: func(*Host, time.Time) bool { return true }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := workday(policy)
			if r := play(t, options); r.Jobs != len(options.Trace.Jobs) {
				t.Errorf("%d of %d jobs ran", r.Jobs, len(options.Trace.Jobs))
			}
		})
	}
}

func TestAHookCannotChangeWhatHostsDraw(t *testing.T) {
	options := scenario("hepor", fleetOf("name: a"), gang("1", 0, 100, 4), gang("2", 100, 100, 4))
	options.Policy.Place = func(_ Job, hosts []*Host) []*Host {
		for _, h := range hosts {
			clear(h.Model.Watts)
		}
		return hosts
	}
	near(t, "energy", play(t, options).EnergyKWh, 200*200/3.6e6)
}

func TestPlaceSeesTheJobAndChoosesItsHost(t *testing.T) {
	job := gang("1", 0, 1200, 3)
	job.User, job.Name = "ada", "fit"
	options := scenario("hepor", fleetOf("name: a", "name: b, start: off"), job)
	options.Trace.Start = time.Date(2025, time.March, 4, 5, 6, 7, 0, time.UTC)
	options.Settings = new(protocol.DefaultSettings())
	options.Settings.MinOff = 0
	var seen Job
	options.Policy = Policy{Name: "only-b", Place: func(job Job, hosts []*Host) []*Host {
		seen = job
		return slices.DeleteFunc(hosts, func(h *Host) bool { return h.Name != "b-1" })
	}}
	r := play(t, options)
	if want := (runRow{"1", "b-1", 3, 100, 1300}); r.run("1") != want || r.Policy != "only-b" {
		t.Errorf("%s ran the job as %v, want %v", r.Policy, r.run("1"), want)
	}
	// 1,200 s at the fleet's 2,000 MHz are 1,000 s at 2,400.
	if seen.User != "ada" || seen.Name != "fit" || seen.Tasks != 3 || !seen.Gang || seen.Each.CPU != protocol.Core ||
		seen.Requested != 1000*time.Second || !seen.Submitted.Equal(options.Trace.Start) {
		t.Errorf("the hook saw %+v", seen)
	}
}

func TestSleepAndWakeHooksSwitchHosts(t *testing.T) {
	options := scenario("always-on", fleetOf("name: a"), gang("1", 0, 100, 1), gang("2", 8*3600, 100, 1))
	options.Policy.Wake = func(_ *Host, now time.Time) bool { return now.Hour() >= 7 }
	options.Policy.Sleep = func(_ *Host, now time.Time) time.Duration {
		if now.Hour() >= 7 {
			return Forever
		}
		return 42 * time.Second
	}
	r := play(t, options)
	if len(r.changes) != 4 || r.changes[0].at != 142 || r.changes[2].at < 7*3600 || r.changes[2].at > 7*3600+300 ||
		r.MaxWait != 0 {
		t.Errorf("want a sleep at 142 s, and a boot at seven that spares the wait; got\n%s%s", r.powerText, r.runsText)
	}
}

func TestAHookOverridesThatOfABuiltInPolicy(t *testing.T) {
	forEachPolicy(t, func(t *testing.T, policy Policy) {
		options := scenario(policy.Name, fleetOf("name: a", "name: b"), gang("1", 0, 100, 1))
		options.Policy.Sleep = func(*Host, time.Time) time.Duration { return 42 * time.Second }
		options.Policy.Place = func(_ Job, hosts []*Host) []*Host {
			return slices.DeleteFunc(hosts, func(h *Host) bool { return h.Name != "b-1" })
		}
		if r := play(t, options); r.run("1").host != "b-1" || len(r.changes) == 0 || r.changes[0].at != 42 {
			t.Errorf("want the job on b-1, and a sleep at 42 s; got\n%s%s", r.powerText, r.runsText)
		}
	})
}

func TestNamedListsTheChoices(t *testing.T) {
	if policy, err := Named("Always-On"); err != nil || policy.Name != "always-on" {
		t.Errorf("got %q, %v", policy.Name, err)
	}
	if _, err := Named("fastest"); err == nil || !strings.Contains(err.Error(), "idle-timeout-efficient") {
		t.Errorf("got the error %v", err)
	}
}
