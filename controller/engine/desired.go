package engine

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const maxResendPause = 8 * time.Second

// agent is what the engine has sent to one host's agent, and last heard from it.
type agent struct {
	host *orchestrator.Host
	// seen, obeyed and boot are from the newest report, and ackDue is set until that has been acknowledged.
	seen   wire.Serial
	obeyed wire.Stamp
	boot   protocol.BootID
	ackDue bool
	// refused is why the last unacceptable report was ignored.
	refused string

	sent wire.Desired
	// challenged is the stamp of the first message since the orchestrator raised its challenge.
	challenge  uint64
	challenged wire.Stamp

	marked, queued, unacknowledged bool
	resendAt                       state.Time
	pause                          time.Duration
}

// agents tracks whose desired state must be looked at, and who has not acknowledged theirs.
type agents struct {
	byName         map[protocol.HostName]*agent
	marked         []*agent
	unacknowledged []*agent
	resendAt       state.Time
	revision       uint64
	assignments    []wire.Assignment
	throttle
}

func (all *agents) mark(a *agent) {
	if !a.marked {
		a.marked, all.marked = true, append(all.marked, a)
	}
}

func (all *agents) remove(a *agent) {
	is := func(other *agent) bool { return other == a }
	all.marked, all.unacknowledged = slices.DeleteFunc(all.marked, is), slices.DeleteFunc(all.unacknowledged, is)
	all.queue = slices.DeleteFunc(all.queue, is)
	delete(all.byName, a.host.Name)
}

// sendDesired tells each marked agent what has changed for it, at most once a step, and returns when it has more to
// send. An agent whose report is still to be committed stays marked, for the message would acknowledge that report.
func (e *Engine) sendDesired() state.Time {
	all := &e.agents
	nextSend := all.advance(e.now)
	all.marked = slices.DeleteFunc(all.marked, func(a *agent) bool {
		if a.host.Awaited() {
			return false
		}
		a.marked = false
		if changed := e.updateDesired(a); changed || a.ackDue {
			e.send(a)
		}
		return true
	})
	if len(all.unacknowledged) == 0 {
		return nextSend
	}
	if e.now >= all.resendAt {
		e.resend()
	}
	return min(all.resendAt, nextSend)
}

// updateDesired brings a.sent up to date, under a new stamp if it has changed.
func (e *Engine) updateDesired(a *agent) (changed bool) {
	host, all := a.host, &e.agents
	if host.Identity == nil || host.Ignored {
		return false
	}
	defer state.Subject{Host: host.Name}.Attribute()
	all.assignments = all.assignments[:0]
	for _, attempt := range host.Attempts() {
		job := attempt.Job()
		all.assignments = append(all.assignments, wire.Assignment{
			ID: attempt.ID, Job: job.ID, Task: attempt.Task, Spec: attempt.Submission().Hash, Epoch: attempt.Epoch,
			Platform: attempt.Platform, Move: attempt.Move(), Stop: attempt.Stop != "", Lease: job.Spec.Lease,
			Devices: attempt.Devices, TimeLimit: job.Spec.TimeLimit, Shrunk: attempt.ShrunkReservation(),
			Reserved: reserved(attempt),
		})
	}
	next := wire.Desired{
		Version: wire.Version, Boot: host.Boot, Attempts: all.assignments, Config: e.agentConfig(host),
	}
	next.Sleep, next.Halt = host.SleepOrder()
	if e.state.Unreconciled(host.Name) {
		next.Boot, next.Attempts = "", nil // to a message for no boot the agent only answers with a report
	}
	if a.challenge == host.Challenge() && a.sent.Stamp.Epoch == e.state.Epoch && sameOrders(&a.sent, &next) {
		return false
	}
	all.revision++
	next.Stamp = wire.Stamp{Epoch: e.state.Epoch, Term: e.options.Term, Revision: all.revision}
	next.Attempts = slices.Clone(next.Attempts)
	if a.challenge != host.Challenge() {
		a.challenge, a.challenged = host.Challenge(), next.Stamp
	}
	a.sent, a.pause = next, firstResend(next.Config.Timeout)
	a.resendAt = e.now.Add(a.pause)
	if !e.options.Reliable {
		all.expect(a)
	}
	return true
}

func (all *agents) expect(a *agent) {
	if len(all.unacknowledged) == 0 || a.resendAt < all.resendAt {
		all.resendAt = a.resendAt
	}
	if !a.unacknowledged {
		a.unacknowledged, all.unacknowledged = true, append(all.unacknowledged, a)
	}
}

func (e *Engine) agentConfig(host *orchestrator.Host) wire.AgentConfig {
	config := wire.AgentConfig{
		Heartbeat: e.state.Settings.Heartbeat, Timeout: e.agents.hostTimeout(host), Curve: host.Model().Watts,
		Readiness: host.Config.Readiness, Cap: host.AgentCap(), Login: host.Config.Login, Ignore: host.Config.Ignore,
		Controllers: e.state.Cluster.Endpoints(),
	}
	if desktop := host.Config.Desktop; desktop != nil {
		config.IdleAfter = max(desktop.IdleAfter, protocol.Duration(time.Second))
	}
	return config
}

func sameOrders(a, b *wire.Desired) bool {
	x, y := &a.Config, &b.Config
	return a.Boot == b.Boot && a.Sleep == b.Sleep && a.Halt == b.Halt && slices.Equal(a.Attempts, b.Attempts) &&
		x.Heartbeat == y.Heartbeat && x.Timeout == y.Timeout && x.IdleAfter == y.IdleAfter && x.Cap == y.Cap &&
		x.Login == y.Login && x.Readiness.Script == y.Readiness.Script &&
		slices.Equal(x.Readiness.Mounts, y.Readiness.Mounts) && slices.Equal(x.Ignore, y.Ignore) &&
		slices.Equal(x.Curve, y.Curve) && slices.Equal(x.Controllers, y.Controllers)
}

func (e *Engine) send(a *agent) {
	a.sent.Seen, a.ackDue = a.seen, false
	e.out.Desired = append(e.out.Desired, Desire{Host: a.host.Name, Desired: a.sent})
}

// resend repeats what has not been acknowledged. It stops for a silent host, which gets a new message on its return.
func (e *Engine) resend() {
	all := &e.agents
	all.resendAt = state.Never
	all.unacknowledged = slices.DeleteFunc(all.unacknowledged, func(a *agent) bool {
		if a.obeyed == a.sent.Stamp || a.host.Agent() == orchestrator.Silent {
			a.unacknowledged = false
			return true
		}
		if e.now >= a.resendAt {
			a.pause = min(2*a.pause, maxResendPause)
			a.resendAt = e.now.Add(a.pause)
			if !a.marked {
				e.send(a)
			}
		}
		all.resendAt = min(all.resendAt, a.resendAt)
		return false
	})
	// Scanning for each agent's own deadline would cost the square of their number.
	all.resendAt = max(all.resendAt, e.now.Add(firstResend(all.timeout)/4))
}
