package agent

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/agent/internal/readiness"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

const (
	checkTimeout = 10 * time.Second
	checkPeriod  = 30 * time.Second
	// failingCheckPeriod is short, because a host that waits for a mount draws power and does no work.
	failingCheckPeriod = 2 * time.Second
)

// readinessMonitor repeats the host's readiness checks in the background, and holds their latest result.
type readinessMonitor struct {
	loop *eventLoop

	wanted  protocol.Readiness
	unready []string
	// checked is set once unready is the result of the checks, and no longer a placeholder.
	checked bool
	// stop ends the checking of wanted.
	stop context.CancelFunc

	// checking guards checker, which the goroutine of an older configuration may still be using.
	checking sync.Mutex
	checker  *readiness.Checker
}

func newReadinessMonitor(loop *eventLoop, systemRoot string) *readinessMonitor {
	return &readinessMonitor{
		loop: loop, stop: func() {}, checker: readiness.New(procfs.FS(filepath.Join(systemRoot, "proc")), checkTimeout),
	}
}

// configure runs the wanted checks from now on. If they have changed, or restart is set, they count as failing until
// they have run once.
func (m *readinessMonitor) configure(ctx context.Context, wanted protocol.Readiness, restart bool) {
	if !restart && wanted.Script == m.wanted.Script && slices.Equal(wanted.Mounts, m.wanted.Mounts) {
		return
	}
	m.stop()
	ctx, m.stop = context.WithCancel(ctx)
	m.wanted, m.unready, m.checked = wanted, readiness.NotYet(wanted), false
	if len(m.unready) > 0 {
		m.loop.background.Go(func() { m.keepChecking(ctx, wanted) })
	}
}

func (m *readinessMonitor) keepChecking(ctx context.Context, wanted protocol.Readiness) {
	m.checking.Lock()
	defer m.checking.Unlock()
	for ctx.Err() == nil {
		unready := m.checker.Check(ctx, wanted)
		m.loop.post(ctx, func() {
			if ctx.Err() == nil {
				m.unready, m.checked = unready, true
			}
		})
		period := checkPeriod
		if len(unready) > 0 {
			period = failingCheckPeriod
		}
		backoff.Sleep(ctx, period)
	}
}
