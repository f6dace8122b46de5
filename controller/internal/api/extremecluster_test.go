package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/internal/archive"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/history"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// auditedCluster is a fakeCore with real history and backups, hosts that sleep and wake, and a follower. It fails its
// test when anything does not round-trip, or when the engine or Apply has to contain a fault.
type auditedCluster struct {
	*fakeCore
	t    *testing.T
	past *history.Store
	// follower applies the same log, and is replaced now and then by what a backup holds.
	follower *state.State
	index    uint64
	wake     state.Time
	off      map[protocol.HostName]bool
	boots    int
	// largest is the size of the largest entry of the log.
	largest int
}

func newAuditedCluster(t *testing.T) *auditedCluster {
	self := protocol.Endpoints{Name: "c1"}
	c := &auditedCluster{
		fakeCore: &fakeCore{fakeReplica: newFakeReplica(), self: self}, t: t, follower: state.New(), past: openHistory(t),
		off: map[protocol.HostName]bool{},
	}
	c.leader = self
	c.elect()
	return c
}

func openHistory(t *testing.T) *history.Store {
	past := must(history.Open(filepath.Join(t.TempDir(), "history")))
	t.Cleanup(func() { _ = past.Close() })
	return past
}

func (c *auditedCluster) require(what string, err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%s: %v", what, err)
	}
}

// elect replaces the engine, as a new leader does.
func (c *auditedCluster) elect() {
	c.engine = engine.New(c.state, engine.Options{Term: wire.Term(c.index + 1), Reliable: true}, c.Now().Time)
	c.run()
	for _, host := range slices.Sorted(maps.Keys(c.agents)) {
		if !c.off[host] {
			c.run(c.report(host))
		}
	}
}

// run steps the engine until it is quiet.
func (c *auditedCluster) run(events ...engine.Event) (reply state.Outcome) {
	const maxSteps = 2000
	for steps := 0; steps == 0 || len(events) > 0; steps++ {
		if steps == maxSteps {
			c.t.Fatalf("the engine does not come to rest: %.2000s", c.log)
		}
		out := c.engine.Step(c.Now().Time, time.Now(), events)
		if len(out.Faults) > 0 {
			c.t.Fatalf("the engine contained a fault: %v", out.Faults[0])
		}
		events, c.wake = nil, out.Wake
		for _, answer := range out.Replies {
			reply = answer.Outcome
		}
		if len(out.Batch.Entries) > 0 {
			events = append(events, engine.Committed{Result: c.apply(out.Batch)})
		}
		for _, desire := range out.Desired {
			events = append(events, c.deliver(desire)...)
		}
		for _, request := range out.Switches {
			events = append(events, c.switchPower(request)...)
		}
	}
	return reply
}

func (c *auditedCluster) apply(batch state.Batch) *state.Result {
	encoded, err := batch.Encode()
	c.require("encode a batch", err)
	c.log, c.largest = encoded, max(c.largest, len(encoded))
	decode := func() state.Batch {
		decoded, err := state.DecodeBatch(encoded)
		c.require(fmt.Sprintf("decode %.2000s", encoded), err)
		return decoded
	}
	again := decode()
	if !bytes.Equal(must(again.Encode()), encoded) {
		c.t.Fatalf("%.2000s reads back as another batch", encoded)
	}
	// Controllers of an earlier release read only what is in range.
	c.require(fmt.Sprintf("%.3000s", encoded), protocol.ClampRanges(&again))
	c.follower.Apply(again)
	result := c.state.Apply(decode())
	for _, outcome := range result.Outcomes {
		if outcome.Panic != nil {
			c.t.Fatalf("Apply contained a fault: %v", outcome.Panic)
		}
	}
	c.index++
	c.require("add to history", c.past.Add(c.index, result.Records))
	return result
}

func (c *auditedCluster) deliver(desire engine.Desire) []engine.Event {
	var desired wire.Desired
	text, err := json.Marshal(desire.Desired)
	c.require("encode a desired state", err)
	c.require("decode a desired state", json.Unmarshal(text, &desired))
	c.require("a desired state", protocol.ClampRanges(&desired))
	report := c.agents[desire.Host]
	if report == nil || c.off[desire.Host] || desired.Stamp == report.Obeyed || desired.Boot != report.Boot {
		return nil
	}
	c.obey(desire.Host, &desired)
	report.Confirmed = desired.Sleep
	for i := range report.Attempts {
		report.Attempts[i].Replica = protocol.ReplicaReport{Address: "127.0.0.1:80", Health: protocol.Healthy}
	}
	return []engine.Event{c.report(desire.Host)}
}

func (c *auditedCluster) switchPower(request engine.Switch) (events []engine.Event) {
	host, report := request.Host, c.agents[request.Host]
	if request.Action != orchestrator.Read {
		events = append(events, engine.Switched{Host: host, Action: request.Action})
	}
	switch {
	case request.Action == orchestrator.Shutdown || request.Action == orchestrator.ForceOff:
		c.off[host] = true
	case request.Action == orchestrator.On && c.off[host] && report != nil:
		c.boots++
		report.Boot, report.Attempts, report.Confirmed = protocol.BootID(fmt.Sprint("woken-", c.boots)), nil, 0
		c.off[host], events = false, append(events, c.report(host))
	}
	sensed := engine.BMCReading{Host: host, Power: protocol.PowerOn}
	if c.off[host] {
		sensed.Power = protocol.PowerOff
	}
	return append(events, sensed)
}

// pass lets time go by. After the first few times that the engine asks for, the leader is taken to have been paused.
func (c *auditedCluster) pass(span time.Duration) {
	until := c.Now().Time.Add(span)
	for range 12 {
		time.Sleep(min(c.wake, until).Sub(c.Now().Time))
		c.run()
	}
	time.Sleep(until.Sub(c.Now().Time))
	c.run()
}

// restore checks that a backup holds the state and all of history, and makes its state the follower's.
func (c *auditedCluster) restore(backup io.Reader) {
	past := openHistory(c.t)
	loaded, _, err := past.Load(backup)
	c.require("load the backup", err)
	want, err := c.state.Snapshot()
	c.require("take a snapshot", err)
	for name, replica := range map[string]*state.State{"the follower": c.follower, "the backup": loaded} {
		if !bytes.Equal(must(replica.Snapshot()), want) {
			c.t.Fatalf("%s differs from the leader's state", name)
		}
	}
	jobs, err := past.Jobs(core.JobQuery{})
	c.require("read the backup's jobs", err)
	if len(jobs) != len(must(c.past.Jobs(core.JobQuery{}))) {
		c.t.Fatal("the backup lacks jobs")
	}
	_, err = past.Events(core.EventQuery{})
	c.require("read the backup's events", err)
	c.follower = loaded
}

func (c *auditedCluster) Do(_ context.Context, by protocol.UserName, command state.Command) (state.Outcome, error) {
	outcome := c.run(engine.Request{Ticket: 1, By: by, Command: command})
	if outcome.Err != nil {
		return outcome, outcome.Err
	}
	return outcome, nil
}

func (c *auditedCluster) Backup(_ context.Context, to io.Writer) error {
	snapshot, err := c.state.Snapshot()
	if err != nil {
		return err
	}
	image := archive.Image{Index: c.index, State: snapshot}
	image.History, err = c.past.Image(c.state.Format())
	if err != nil {
		return err
	}
	defer image.Close()
	return image.Write(to)
}

func (c *auditedCluster) Fit(_ context.Context, host protocol.HostName) (core.Fit, error) {
	fit := core.Fit{Curve: protocol.Curve{0, 100_000}, Readings: 2}
	c.run(engine.Fitted{Host: host, Curve: fit.Curve})
	return fit, nil
}

func (c *auditedCluster) RemoveMember(ctx context.Context, by protocol.UserName, name string) error {
	c.run(engine.Request{Command: &state.AddMember{Member: state.Member{Endpoints: c.self, Key: "own"}}})
	other := state.Member{Endpoints: protocol.Endpoints{Name: "c2"}, Key: fmt.Sprint(c.index)}
	c.run(engine.Request{Command: &state.AddMember{Member: other}})
	_, err := c.Do(ctx, by, &state.RemoveMember{Name: name})
	return err
}

func (c *auditedCluster) Transfer(context.Context, protocol.UserName, string) error {
	c.elect()
	return nil
}

func (c *auditedCluster) Job(id protocol.JobID) (*state.Job, error)      { return c.past.Job(id) }
func (c *auditedCluster) Jobs(q core.JobQuery) ([]core.JobRecord, error) { return c.past.Jobs(q) }
func (c *auditedCluster) Events(q core.EventQuery) ([]core.Event, error) { return c.past.Events(q) }

func (c *auditedCluster) Energy(q core.EnergyQuery, visit func(state.EnergyEntry)) (core.Period, error) {
	return c.past.Energy(q, visit)
}

func (c *auditedCluster) Usage(host protocol.HostName, period core.Period, visit func(core.Usage)) error {
	return c.past.Usage(host, period, visit)
}

func (c *auditedCluster) JobNames(jobs []protocol.JobID) (map[protocol.JobID]string, error) {
	return c.past.JobNames(jobs)
}
