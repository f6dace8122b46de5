package hollow

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/uplink"
	"github.com/heporcloud/hepor/internal/version"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// models is the number of kinds of machine, each a little faster than the last.
const models = 8

// host drives one core. It has no loop of its own: whatever happens takes the lock and asks for a step.
type host struct {
	fleet    *fleet
	id       uplink.Identity
	cores    protocol.CPU
	booted   time.Time
	timeouts uplink.Timeouts

	mu    sync.Mutex
	conn  *nats.Conn
	core  *core.Core
	timer *time.Timer
	// stepping is set while a step waits for the lock.
	stepping bool
	// heartbeatAt is when the next statistics are due.
	heartbeatAt time.Duration
	tasks       map[protocol.AttemptID]*task
	jobs        map[protocol.JobID]*job
	// started counts attempts, and acknowledged those of them that the leader has seen.
	started, acknowledged int
	// unacked are the reports that the leader has not seen, oldest first.
	unacked []sentReport
	// settled is the term under which the host counts in Tally.Settled, or zero.
	settled wire.Term
}

// sentReport is a report's count, and how many attempts had started by then.
type sentReport struct {
	count   uint64
	started int
}

func newHost(f *fleet, number int, cores protocol.CPU) *host {
	name, model := Name(number), number%models
	h := &host{
		fleet: f, id: uplink.Identity{Host: name, Machine: protocol.MachineID(name)}, cores: cores, booted: time.Now(),
		tasks: map[protocol.AttemptID]*task{}, jobs: map[protocol.JobID]*job{},
	}
	facts := protocol.HostFacts{
		Arch: protocol.Arch(runtime.GOARCH), Model: fmt.Sprintf("hollow %d", model), MHz: protocol.MHz(2000 + 100*model),
		Capacity: protocol.Resources{CPU: cores, Memory: protocol.Bytes(cores/protocol.Core) * 4 * protocol.GiB},
		Limits:   "none: the host is hollow", Emulated: true, Version: version.String(),
	}
	boot := protocol.BootID(fmt.Sprintf("00000000-0000-4000-8000-%012d", number))
	h.core = core.New(core.Options{Machine: h.id.Machine, Facts: facts}, core.Memory{}, boot, 0)
	h.timer = time.AfterFunc(core.Never, h.step)
	return h
}

func (h *host) join(ctx context.Context, addresses []string, token protocol.JoinToken) (err error) {
	h.id.Pin = token.CA
	h.id.Key, err = uplink.NewKey()
	if err != nil {
		return err
	}
	for range joinTries {
		h.id.Credentials, err = h.id.RequestCertificate(ctx, addresses, protocol.JoinPath, token.Secret)
		if err == nil {
			break
		}
	}
	return err
}

func (h *host) keepConnected(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(h.timeouts.ReconnectDelay()) {
		conn, err := h.id.Connect(ctx, slog.Default(), &h.timeouts)
		if err != nil {
			continue
		}
		if h.subscribe(conn.Conn) == nil {
			h.fleet.count(func(t *Tally) { t.Connected, t.Connections = t.Connected+1, t.Connections+1 })
			h.handle(func() { h.conn, h.heartbeatAt = conn.Conn, 0; h.core.Connected() })
			_ = conn.KeepAlive(ctx) // the tally shows that it ended
			h.handle(func() { h.conn = nil })
			h.fleet.count(func(t *Tally) { t.Connected-- })
		}
		conn.Close()
	}
}

// subscribe takes all that a real agent does, since each subscription costs the controllers memory.
func (h *host) subscribe(conn *nats.Conn) error {
	for _, topic := range []wire.Topic{wire.TopicMeter, wire.TopicRelay} {
		if _, err := conn.ChanSubscribe(topic.To(h.id.Host), make(chan *nats.Msg, 1)); err != nil {
			return err
		}
	}
	_, err := conn.Subscribe(wire.TopicDesired.To(h.id.Host), func(message *nats.Msg) {
		if desired := new(wire.Desired); json.Unmarshal(message.Data, desired) == nil {
			h.handle(func() { h.receive(desired) })
		}
	})
	return err
}

// handle runs an event under the lock and schedules a step. As in a real agent, one step covers all events before it.
func (h *host) handle(event func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.account()
	event()
	h.stepSoon()
}

// stepSoon does not use the timer, since moving a timer forward has the runtime look through all of them.
func (h *host) stepSoon() {
	if !h.stepping {
		h.stepping = true
		go h.step()
	}
}

func (h *host) receive(desired *wire.Desired) {
	h.core.Receive(desired)
	h.timeouts.SetBase(h.core.Memory().Config.Timeout)
	before := h.acknowledged
	for len(h.unacked) > 0 && desired.Seen.Life == h.core.Memory().Life && h.unacked[0].count <= desired.Seen.Count {
		h.acknowledged, h.unacked = h.unacked[0].started, h.unacked[1:]
	}
	h.fleet.count(func(t *Tally) { t.Acknowledged += h.acknowledged - before })
}

func (h *host) now() time.Duration { return time.Since(h.booted) }

func (h *host) step() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stepping = false
	h.account()
	now, memory := h.now(), h.core.Memory()
	effects := h.core.Step(now)
	if report := effects.Report; report != nil {
		if last := len(h.unacked) - 1; last < 0 || h.unacked[last].count != report.Serial.Count {
			h.unacked = append(h.unacked, sentReport{report.Serial.Count, h.started})
		}
		publish(h, wire.TopicReport, report)
	}
	if now >= h.heartbeatAt {
		h.heartbeatAt = now + cmp.Or(memory.Config.Heartbeat, protocol.DefaultSettings().Heartbeat).Std()
		publish(h, wire.TopicStats, h.stats())
	}
	h.timer.Reset(min(effects.Wake, h.heartbeatAt) - now)
	if h.carryOut(effects) {
		h.stepSoon()
	}
	var term wire.Term
	if h.conn != nil && len(h.unacked) == 0 {
		term = memory.Obeyed.Term
	}
	h.settle(term)
}

func (h *host) settle(term wire.Term) {
	h.fleet.count(func(t *Tally) {
		if h.settled != 0 {
			t.Settled[h.settled]--
		}
		h.settled = term
		if term != 0 {
			t.Settled[term]++
		}
	})
}

// publish drops the message if it cannot be sent: whatever matters is sent again.
func publish[T any](h *host, topic wire.Topic, message *T) {
	if data, err := json.Marshal(message); err == nil && h.conn != nil {
		_ = h.conn.Publish(topic.From(h.id.Host), data)
	}
}
