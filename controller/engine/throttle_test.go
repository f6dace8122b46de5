package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// crowd is an engine over hosts that never answer. It keeps the first message to each under its newest stamp.
type crowd struct {
	*Engine
	t    *testing.T
	at   state.Time
	told map[protocol.HostName]greeting
}

type greeting struct {
	wire.Desired
	at state.Time
}

func nameOf(number int) protocol.HostName { return protocol.HostName(fmt.Sprint("h", number)) }

func arrival(name protocol.HostName) []state.Command {
	facts := protocol.HostFacts{Arch: "amd64", Capacity: protocol.Resources{CPU: protocol.Core}}
	return []state.Command{
		&state.Enrol{Host: name, Identity: state.Identity{Key: string(name), Machine: "m"}},
		&state.Describe{Host: name, Facts: facts},
		&state.Boot{Host: name, Boot: "first", Serial: wire.Serial{Life: 1}},
	}
}

func newCrowd(t *testing.T, hosts int) *crowd {
	s, batch := state.New(), state.Batch{}
	for number := range hosts {
		for _, command := range arrival(nameOf(number)) {
			batch.Entries = append(batch.Entries, state.Entry{Command: command})
		}
	}
	s.Apply(batch)
	return &crowd{Engine: New(s, Options{Term: 1}, 0), t: t, told: map[protocol.HostName]greeting{}}
}

// run passes on the events, and then only the engine's own commits and wake-ups.
func (c *crowd) run(length time.Duration, events ...Event) {
	for end := c.at.Add(length); c.at < end; {
		out := c.Step(c.at, time.Unix(0, 0), events)
		for _, desire := range out.Desired {
			if c.told[desire.Host].Stamp != desire.Desired.Stamp {
				c.told[desire.Host] = greeting{desire.Desired, c.at}
			}
		}
		for _, reply := range out.Replies {
			if reply.Err != nil {
				c.t.Fatal(reply.Err)
			}
		}
		events = nil
		if len(out.Batch.Entries) > 0 {
			events = []Event{Committed{c.state.Apply(out.Batch)}}
		} else {
			c.at = min(max(out.Wake, c.at+1), end)
		}
	}
}

func (c *crowd) toldSince(since state.Time) (count int) {
	for _, message := range c.told {
		if message.at >= since {
			count++
		}
	}
	return count
}

func TestAFleetIsGreetedInTurnsButAnsweredAtOnce(t *testing.T) {
	const hosts = 3000
	c := newCrowd(t, hosts)
	for round, cause := range [][]Event{nil, {BusLost{}}} {
		began, last := c.at, c.state.Host(nameOf(hosts-1))
		serial := wire.Serial{Life: 1, Count: uint64(round + 1)}
		report := &wire.Report{Machine: "m", Boot: last.Boot, Facts: last.Facts, Serial: serial}
		c.run(time.Second, append(cause, Reported{last.Name, report})...)
		if count := c.toldSince(began); count < 1400 || count > 1501 || c.told[last.Name].at != began {
			t.Errorf("after %v, %d hosts were told in a second, and one that reported after %v",
				cause, count, c.told[last.Name].at.Sub(began))
		}
		c.run(2 * time.Second)
		if c.toldSince(began) != hosts {
			t.Errorf("after %v, only %d hosts were told in the end", cause, c.toldSince(began))
		}
	}
}

func TestPatienceFollowsTheFleetsSizeAndLeases(t *testing.T) {
	c := newCrowd(t, largeFleet)
	expect := func(host int, want time.Duration, commands ...state.Command) {
		t.Helper()
		var events []Event
		for _, command := range commands {
			events = append(events, Request{Command: command})
		}
		c.run(2*time.Second, events...)
		if c.told[nameOf(host)].Config.Timeout.Std() != want {
			t.Errorf("host %d has the timeout %v, want %v", host, c.told[nameOf(host)].Config.Timeout, want)
		}
	}
	expect(7, 0)
	expect(7, 7500*time.Millisecond, arrival("one-more")...)
	leased := protocol.JobSpec{Command: []string{"true"}, Lease: protocol.Duration(18 * time.Second)}.WithDefaults("amd64")
	expect(7, 3*time.Second, &state.Submit{Submission: state.Submission{Spec: leased}},
		&state.Place{Job: 1, First: 1, Platform: protocol.Process, Shares: []state.Share{{Host: nameOf(7), Tasks: 1}}})
	expect(8, 0, &state.Remove{Host: "one-more"})
}
