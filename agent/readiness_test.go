package agent

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestNewReadinessChecksFailUntilTheyHaveRun(t *testing.T) {
	loop := newEventLoop()
	ctx, cancel := context.WithCancel(t.Context())
	defer loop.background.Wait()
	defer cancel()
	m := newReadinessMonitor(loop, t.TempDir())
	wanted := protocol.Readiness{Script: filepath.Join(t.TempDir(), "missing")}
	expect := func(checked bool, words string) {
		t.Helper()
		if m.checked != checked || len(m.unready) != 1 || !strings.Contains(m.unready[0], words) {
			t.Fatalf("checked is %t, with %q; want %t and %q", m.checked, m.unready, checked, words)
		}
	}
	m.configure(ctx, wanted, false)
	expect(false, "has not been checked yet")
	(<-loop.events)()
	expect(true, "cannot be read")
	m.configure(ctx, wanted, false)
	expect(true, "cannot be read")
	m.configure(ctx, wanted, true)
	expect(false, "has not been checked yet")
}
