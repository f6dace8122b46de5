package engine

import (
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	// largeFleet is the number of hosts above which pings and resends are a controller's main work.
	largeFleet = 1000
	// A message for every host goes to sendBurst of them at once. The rest get it at one in each sendInterval, in groups
	// of sendGroup.
	sendInterval = time.Millisecond
	sendBurst    = 500
	sendGroup    = 50
)

// throttle limits the rate of messages to a large fleet. Without it, all agents answer a new leader at once, and are
// handled so late that both sides resend, pings time out, and the controller loses its leadership.
type throttle struct {
	unlimited bool
	// timeout is AgentConfig.Timeout for hosts without a lease.
	timeout protocol.Duration
	// queue holds the agents that wait to be sent to, and lastSend is when the rate last let one through.
	queue    []*agent
	lastSend state.Time
}

// fleetTimeout leaves a host time to find that its controller hangs, and to reach another, before it counts as silent.
func (p *throttle) fleetTimeout(s *state.State) protocol.Duration {
	if p.unlimited || len(s.Hosts) <= largeFleet {
		return 0
	}
	return s.Settings.SilentAfter / 6
}

// hostTimeout shortens the timeout so that the host can also change controllers before a task's lease runs out.
func (p *throttle) hostTimeout(host *orchestrator.Host) protocol.Duration {
	timeout := p.timeout
	for _, attempt := range host.Attempts() {
		if lease := attempt.Job().Spec.Lease; lease > 0 {
			timeout = min(timeout, lease/6)
		}
	}
	return timeout
}

func firstResend(timeout protocol.Duration) time.Duration {
	return max(timeout, wire.MinTimeout).Std() / 4
}

func (p *throttle) allow(now state.Time) bool {
	next := max(p.lastSend, now.Add(-sendBurst*sendInterval)).Add(sendInterval)
	if next > now && !p.unlimited {
		return false
	}
	p.lastSend = next
	return true
}

// markThrottled is mark for a change that concerns many hosts. One to the host itself is never throttled.
func (all *agents) markThrottled(a *agent, now state.Time) {
	switch {
	case a.queued:
	case a.marked || len(all.queue) == 0 && all.allow(now):
		all.mark(a)
	default:
		a.queued, all.queue = true, append(all.queue, a)
	}
}

// advance marks the queued agents that the rate now allows, and returns when it allows the next group.
func (all *agents) advance(now state.Time) state.Time {
	for ; len(all.queue) > 0 && all.allow(now); all.queue = all.queue[1:] {
		all.queue[0].queued = false
		all.mark(all.queue[0])
	}
	if len(all.queue) == 0 {
		return state.Never
	}
	return now.Add(sendGroup * sendInterval)
}
