package api

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/internal/attached"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// fakeReplica is the real engine and state, with a mutex in place of Raft, slices in place of history, and agents that
// obey at once and whose tasks end when a test says so.
type fakeReplica struct {
	mutex   sync.Mutex
	began   time.Time
	state   *state.State
	engine  *engine.Engine
	key     *seal.Key
	ca      string
	changed chan struct{}

	leader  protocol.Endpoints
	log     []byte
	ended   []*state.Job
	events  []core.Event
	outputs map[core.OutputID][]byte
	// withheld is the rest of every stream, which has no checksums here until RecoverOutput fetches it.
	withheld string
	relay    *attached.Relay
	agents   map[protocol.HostName]*wire.Report
	live     map[protocol.HostName]core.Live
	// unsent, if set, is why every move fails. lingering keeps attempts from stopping.
	unsent    string
	lingering bool
}

func newFakeReplica() *fakeReplica {
	m := &fakeReplica{
		began: time.Now(), state: state.New(), key: seal.NewKey(), changed: make(chan struct{}),
		outputs: map[core.OutputID][]byte{}, agents: map[protocol.HostName]*wire.Report{},
		live: map[protocol.HostName]core.Live{},
	}
	m.relay = attached.New(func() { m.change(func() {}) }, time.Now)
	m.engine = engine.New(m.state, engine.Options{Term: 1, Reliable: true}, 0)
	return m
}

// change runs edit, and wakes whoever waits for a change.
func (m *fakeReplica) change(edit func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	edit()
	close(m.changed)
	m.changed = make(chan struct{})
}

// step runs the engine until it is quiet.
func (m *fakeReplica) step(events ...engine.Event) (reply state.Outcome) {
	for len(events) > 0 {
		out := m.engine.Step(m.Now().Time, time.Now(), events)
		events = nil
		for _, answer := range out.Replies {
			reply = answer.Outcome
		}
		if len(out.Batch.Entries) > 0 {
			events = append(events, engine.Committed{Result: m.commit(out.Batch)})
		}
		for _, desire := range out.Desired {
			if report := m.agents[desire.Host]; report != nil && desire.Desired.Stamp != report.Obeyed {
				events = append(events, m.obey(desire.Host, &desire.Desired))
			}
		}
	}
	return reply
}

func (m *fakeReplica) commit(batch state.Batch) *state.Result {
	encoded, err := batch.Encode()
	if err == nil {
		batch, err = state.DecodeBatch(encoded)
	}
	if err != nil {
		panic(err)
	}
	result := m.state.Apply(batch)
	m.log, m.ended = append(m.log, encoded...), append(m.ended, result.Records.Jobs...)
	for _, event := range result.Records.Events {
		m.events = append(m.events, core.Event{Serial: uint64(len(m.events) + 1), Event: event})
	}
	return result
}

func (m *fakeReplica) obey(host protocol.HostName, desired *wire.Desired) engine.Event {
	report := m.agents[host]
	report.Obeyed, report.Attempts = desired.Stamp, nil
	for _, assigned := range desired.Attempts {
		attempt := wire.AttemptReport{ID: assigned.ID, Started: true, PID: 100}
		if assigned.Move.Receive {
			attempt = wire.AttemptReport{ID: assigned.ID, Listening: string(host)}
		}
		if m.unsent == "" {
			attempt.Sent = assigned.Move.To
		} else {
			attempt.Unsent, attempt.Failure = assigned.Move.To, m.unsent
		}
		if assigned.Stop && !m.lingering {
			attempt.Result = &protocol.Result{Outcome: protocol.Stopped, ExitCode: 143}
		}
		report.Attempts = append(report.Attempts, attempt)
	}
	return m.report(host)
}

func (m *fakeReplica) report(host protocol.HostName) engine.Event {
	m.agents[host].Serial.Count++
	report := *m.agents[host]
	report.Attempts = slices.Clone(report.Attempts)
	return engine.Reported{Host: host, Report: &report}
}

// boot enrols a host of four cores and brings it up.
func (m *fakeReplica) boot(name protocol.HostName, arch protocol.Arch, emulated bool) {
	m.change(func() {
		machine := protocol.MachineID("machine-" + name)
		m.agents[name] = &wire.Report{
			Version: wire.Version, Serial: wire.Serial{Life: 1}, Machine: machine, Boot: "boot-1",
			Facts: protocol.HostFacts{
				Arch: arch, Model: "test", MHz: 2400, Emulated: emulated,
				Capacity: protocol.Resources{CPU: 4 * protocol.Core, Memory: 8 * protocol.GiB},
			},
		}
		m.step(engine.Request{Command: &state.Enrol{Host: name, Identity: state.Identity{Key: "key", Machine: machine}}})
		m.step(m.report(name))
	})
}

// print adds to the output of a job's first task.
func (m *fakeReplica) print(id protocol.JobID, stream protocol.Stream, text string) {
	m.change(func() {
		output := core.OutputID{Job: id, Attempt: m.state.Jobs[id].Tasks[0].Attempt.ID, Stream: stream}
		m.outputs[output] = append(m.outputs[output], text...)
	})
}

// finish ends the running attempt of a job's first task, which has used 5 J.
func (m *fakeReplica) finish(id protocol.JobID, result protocol.Result) {
	m.change(func() {
		attempt := m.state.Jobs[id].Tasks[0].Attempt
		reports := m.agents[attempt.Host].Attempts
		at := slices.IndexFunc(reports, func(r wire.AttemptReport) bool { return r.ID == attempt.ID })
		reports[at].Result, reports[at].Energy = &result, protocol.Energy{Total: 5000, Estimated: 5000}
		m.step(m.report(attempt.Host))
	})
}

func (m *fakeReplica) State() *state.State                   { return m.state }
func (m *fakeReplica) Engine() core.Engine                   { return m.engine }
func (m *fakeReplica) Live(host protocol.HostName) core.Live { return m.live[host] }
func (m *fakeReplica) Now() state.Moment {
	return state.At(state.Time(time.Since(m.began)), time.Now())
}

// fakeCore is one controller of a fakeReplica.
type fakeCore struct {
	*fakeReplica
	core.Core // what the API does not call
	self      protocol.Endpoints
}

func (m *fakeCore) Self() protocol.Endpoints                 { return m.self }
func (m *fakeCore) Key() *seal.Key                           { return m.key }
func (m *fakeCore) CA() string                               { return m.ca }
func (m *fakeCore) Fingerprint() string                      { return fmt.Sprintf("%x", sha256.Sum256([]byte(m.ca))) }
func (m *fakeCore) CheckControl(protocol.PowerControl) error { return nil }

func (m *fakeCore) SignAgent(host protocol.HostName, csr string) (certificate, key string, err error) {
	return "certificate of " + string(host), "key of " + csr, nil
}

func (m *fakeCore) Leader() (protocol.Endpoints, bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.leader, m.leader.Name != ""
}

func (m *fakeCore) Members(context.Context) []protocol.Member {
	return []protocol.Member{{Endpoints: m.self}}
}

func (m *fakeCore) lead() error {
	if leader, _ := m.Leader(); leader != m.self {
		return protocol.Unavailable.Errorf("%s does not lead", m.self.Name)
	}
	return nil
}

func (m *fakeCore) Do(_ context.Context, by protocol.UserName, command state.Command,
) (outcome state.Outcome, err error) {
	if err := m.lead(); err != nil {
		return outcome, err
	}
	m.change(func() { outcome = m.step(engine.Request{Ticket: 1, By: by, Command: command}) })
	if outcome.Err != nil {
		return outcome, outcome.Err
	}
	return outcome, nil
}

func (m *fakeCore) Read(ctx context.Context, read func(core.View)) error {
	if err := m.lead(); err != nil {
		return err
	}
	return m.Peek(ctx, func(*state.State) { read(m.fakeReplica) })
}

func (m *fakeCore) Peek(_ context.Context, read func(*state.State)) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	read(m.state)
	return nil
}

func (m *fakeCore) Changed() <-chan struct{} {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.changed
}

func (m *fakeCore) ReadOutput(_ context.Context, id core.OutputID, offset, limit protocol.Bytes) ([]byte, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	rest := m.outputs[id][min(int(offset), len(m.outputs[id])):]
	return slices.Clone(rest[:min(len(rest), int(min(limit, protocol.MaxChunk)))]), nil
}

func (m *fakeCore) OutputEnd(core.OutputID) core.OutputEnd {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return core.OutputEnd{Surplus: m.withheld != ""}
}

func (m *fakeCore) RecoverOutput(_ context.Context, id core.OutputID) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.outputs[id], m.withheld = append(m.outputs[id], m.withheld...), ""
}

func (m *fakeCore) Relay() *attached.Relay { return m.relay }

func (m *fakeCore) Backup(_ context.Context, to io.Writer) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	_, err := to.Write(m.log)
	return err
}

func (m *fakeCore) Job(id protocol.JobID) (*state.Job, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if at := slices.IndexFunc(m.ended, func(job *state.Job) bool { return job.ID == id }); at >= 0 {
		return m.ended[at], nil
	}
	return nil, nil
}

func (m *fakeCore) Jobs(query core.JobQuery) (jobs []core.JobRecord, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, job := range m.ended {
		if record := core.NewJobRecord(job); query.Matches(&record) {
			jobs = append(jobs, record)
		}
	}
	slices.SortFunc(jobs, func(a, b core.JobRecord) int { return int(b.ID) - int(a.ID) })
	return jobs[:min(len(jobs), query.Limit)], nil
}

func (m *fakeCore) Events(query core.EventQuery) ([]core.Event, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	events := slices.DeleteFunc(slices.Clone(m.events), func(event core.Event) bool {
		return !slices.Contains(query.Kinds, event.Kind) || query.User != "" && event.User != query.User ||
			event.Time.Before(query.Since)
	})
	slices.Reverse(events)
	return events, nil
}
