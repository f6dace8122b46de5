package agent

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/heporcloud/hepor/agent/internal/presence"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/agent/internal/readiness"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// closeWatch is the time between surveys while a newcomer must be noticed at once: before a sleep, or at a desktop.
	closeWatch = time.Second
	// Readiness is checked often while it fails, for a host that waits for a mount draws power and does no work.
	checkDeadline      = 10 * time.Second
	checkPeriod        = 30 * time.Second
	failingCheckPeriod = 2 * time.Second
)

// watch is what the loop knows of the host's conditions.
type watch struct {
	surveyed   protocol.Conditions
	surveyedAt time.Duration
	// surveying is set while a survey runs. lookWanted asks for another after it, for the core.
	surveying, lookWanted bool

	wanted  protocol.Readiness
	unready []string
	// checked is set once unready is the result of the checks.
	checked bool
	// stopChecks ends the checking of wanted. checker is used under checking.
	stopChecks context.CancelFunc
	checking   sync.Mutex
	checker    *readiness.Checker

	// haltFailure keeps the host from confirming the sleep failedSleep again.
	haltFailure string
	failedSleep protocol.IntentID
}

func (a *agent) conditions() protocol.Conditions {
	w := &a.watch
	conditions := w.surveyed
	conditions.Unready = slices.Concat(conditions.Unready, w.unready)
	conditions.Checking = len(w.unready) > 0 && !w.checked
	conditions.Blockers = slices.Clone(conditions.Blockers)
	if w.haltFailure != "" && w.failedSleep == a.core.Memory().Sleep {
		conditions.Blockers = append(conditions.Blockers, protocol.Blocker{Cause: w.haltFailure})
	}
	if a.unsaved != nil {
		// Without the name of its temporary file, the error is the same each time.
		cause := cmp.Or(errors.Unwrap(a.unsaved), a.unsaved)
		conditions.Unready = append(conditions.Unready,
			"the agent cannot write to its state folder "+a.config.StateDir+": "+cause.Error())
		conditions.Blockers = append(conditions.Blockers, protocol.Blocker{Cause: "a state folder that cannot be written"})
	}
	return conditions
}

// firstSurvey gives the first survey a moment, so that the first Report does not pass a used host off as empty.
func (a *agent) firstSurvey(ctx context.Context) {
	a.watch.surveyed.Blockers = []protocol.Blocker{{Cause: "a look for users that has not finished"}}
	a.survey(ctx, false)
	for deadline := time.After(2 * time.Second); a.watch.surveying; {
		select {
		case event := <-a.events:
			event()
		case <-deadline:
			return
		case <-ctx.Done():
			return
		}
	}
}

// surveyIfDue returns when the next survey is due.
func (a *agent) surveyIfDue(ctx context.Context) (next time.Duration) {
	period := a.heartbeatPeriod()
	if memory := a.core.Memory(); memory.Sleep != 0 || memory.Config.IdleAfter > 0 {
		period = min(period, closeWatch)
	}
	if procfs.Uptime() >= a.watch.surveyedAt+period {
		a.survey(ctx, false)
	}
	return a.watch.surveyedAt + period
}

// survey looks at the host in the background. With look set, the core gets the outcome of one that begins from now on.
func (a *agent) survey(ctx context.Context, look bool) {
	w := &a.watch
	w.surveyedAt = procfs.Uptime()
	if w.surveying {
		w.lookWanted = w.lookWanted || look
		return
	}
	w.surveying = true
	config := &a.core.Memory().Config
	question := presence.Question{
		Now: w.surveyedAt, IdleAfter: config.IdleAfter.Std(), Ignore: config.Ignore, Ours: a.ownProcesses(),
		Afresh: look || a.core.Memory().Sleep != 0,
	}
	go func() {
		conditions := a.host.Survey(question)
		a.post(ctx, func() {
			w.surveyed, w.surveying = conditions, false
			if look {
				a.core.Looked(a.conditions())
			}
			if w.lookWanted {
				w.lookWanted = false
				a.survey(ctx, true)
			}
		})
	}()
}

// ownProcesses lists the agent, whose descendants include the shims that it starts, and the shims of its earlier lives.
func (a *agent) ownProcesses() []int {
	pids := []int{os.Getpid()}
	for _, r := range a.runners {
		if attempt, _ := r.current(); attempt != nil {
			status := attempt.Status()
			if pids = append(pids, status.Ancestor); r.Platform == protocol.Container && status.PID != 0 {
				pids = append(pids, status.PID) // A container descends from Docker.
			}
		}
	}
	return pids
}

// checkReadiness has the wanted checks run from now on. If they are new, or afresh is set, they fail until they have.
func (a *agent) checkReadiness(ctx context.Context, wanted protocol.Readiness, afresh bool) {
	w := &a.watch
	if !afresh && wanted.Script == w.wanted.Script && slices.Equal(wanted.Mounts, w.wanted.Mounts) {
		return
	}
	if w.stopChecks != nil {
		w.stopChecks()
	} else {
		w.checker = readiness.New(procfs.FS(filepath.Join(a.config.SystemRoot, "proc")), checkDeadline)
	}
	ctx, w.stopChecks = context.WithCancel(ctx)
	if w.wanted, w.unready, w.checked = wanted, readiness.NotYet(wanted), false; len(w.unready) == 0 {
		return
	}
	a.background.Go(func() {
		w.checking.Lock()
		defer w.checking.Unlock()
		for ctx.Err() == nil {
			unready := w.checker.Check(ctx, wanted)
			a.post(ctx, func() {
				if ctx.Err() == nil {
					w.unready, w.checked = unready, true
				}
			})
			if len(unready) > 0 {
				pause(ctx, failingCheckPeriod)
			} else {
				pause(ctx, checkPeriod)
			}
		}
	})
}
