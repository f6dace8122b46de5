package agent

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/host"
	"github.com/heporcloud/hepor/agent/internal/presence"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// fastSurveyPeriod applies while a new user must be noticed at once: before a sleep, and on a desktop.
	fastSurveyPeriod = time.Second
	// firstSurveyTimeout bounds how long a starting agent waits for its first survey.
	firstSurveyTimeout = 2 * time.Second
)

// conditionMonitor finds what keeps the host awake or unready: users and foreign work (by surveys of the host), failed
// readiness checks, and the agent's own failures.
type conditionMonitor struct {
	core      *core.Core
	host      host.Host
	loop      *eventLoop
	runners   runnerSet
	readiness *readinessMonitor
	store     *memoryStore
	stateDir  string

	surveyed   protocol.Conditions
	surveyedAt time.Duration
	// surveying is set while a survey runs. recheckWanted asks for another after it, whose result goes to the core.
	surveying, recheckWanted bool

	// haltFailure keeps the host from confirming the sleep failedSleep again.
	haltFailure string
	failedSleep protocol.IntentID
}

// current combines all sources of conditions.
func (m *conditionMonitor) current() protocol.Conditions {
	conditions := m.surveyed
	conditions.Unready = slices.Concat(conditions.Unready, m.readiness.unready)
	conditions.Checking = len(m.readiness.unready) > 0 && !m.readiness.checked
	conditions.Blockers = slices.Clone(conditions.Blockers)
	if m.haltFailure != "" && m.failedSleep == m.core.Memory().Sleep {
		conditions.Blockers = append(conditions.Blockers, protocol.Blocker{Cause: m.haltFailure})
	}
	if m.store.err != nil {
		// Without the name of its temporary file, the error is the same each time.
		cause := cmp.Or(errors.Unwrap(m.store.err), m.store.err)
		conditions.Unready = append(conditions.Unready,
			"the agent cannot write to its state folder "+m.stateDir+": "+cause.Error())
		conditions.Blockers = append(conditions.Blockers, protocol.Blocker{Cause: "a state folder that cannot be written"})
	}
	return conditions
}

// firstSurvey waits briefly for the first survey, so that the first report does not show a used host as empty.
func (m *conditionMonitor) firstSurvey(ctx context.Context) {
	m.surveyed.Blockers = []protocol.Blocker{{Cause: "a look for users that has not finished"}}
	m.survey(ctx, false)
	deadline := time.After(firstSurveyTimeout)
	for m.surveying {
		select {
		case event := <-m.loop.events:
			event()
		case <-deadline:
			return
		case <-ctx.Done():
			return
		}
	}
}

// surveyIfDue returns when the next survey is due.
func (m *conditionMonitor) surveyIfDue(ctx context.Context) (next time.Duration) {
	period := heartbeatPeriod(m.core)
	if memory := m.core.Memory(); memory.Sleep != 0 || memory.Config.IdleAfter > 0 {
		period = min(period, fastSurveyPeriod)
	}
	if procfs.Uptime() >= m.surveyedAt+period {
		m.survey(ctx, false)
	}
	return m.surveyedAt + period
}

// survey examines the host in the background. With recheck set, it answers the core's request for fresh conditions,
// with a survey that begins no earlier than this call.
func (m *conditionMonitor) survey(ctx context.Context, recheck bool) {
	m.surveyedAt = procfs.Uptime()
	if m.surveying {
		m.recheckWanted = m.recheckWanted || recheck
		return
	}
	m.surveying = true
	config := &m.core.Memory().Config
	question := presence.Request{
		Now: m.surveyedAt, IdleAfter: config.IdleAfter.Std(), Ignore: config.Ignore, Ours: m.ownProcesses(),
		Afresh: recheck || m.core.Memory().Sleep != 0,
	}
	go func() {
		conditions := m.host.Survey(question)
		m.loop.post(ctx, func() {
			m.surveyed, m.surveying = conditions, false
			if recheck {
				m.core.Rechecked(m.current())
			}
			if m.recheckWanted {
				m.recheckWanted = false
				m.survey(ctx, true)
			}
		})
	}()
}

// ownProcesses returns the roots of Hepor's own process trees: the agent, and the shims and containers of its attempts.
func (m *conditionMonitor) ownProcesses() []int {
	pids := []int{os.Getpid()}
	for _, r := range m.runners {
		if attempt, _ := r.current(); attempt != nil {
			status := attempt.Status()
			pids = append(pids, status.Ancestor)
			if runsUnderDaemon(r.Platform) && status.PID != 0 {
				pids = append(pids, status.PID)
			}
		}
	}
	return pids
}

// noteHaltFailure blocks the confirmation of the sleep whose halt has failed, with cause as the blocker.
func (m *conditionMonitor) noteHaltFailure(sleep protocol.IntentID, cause string) {
	m.failedSleep, m.haltFailure = sleep, cause
}
