package readiness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
)

func TestMountsMustBeMounted(t *testing.T) {
	plain := t.TempDir()
	got := New(procfs.Real, time.Minute).Check(t.Context(), protocol.Readiness{Mounts: []string{"/proc/", plain, "/zzz"}})
	want := []string{"the mount " + plain + " is not mounted", "the mount /zzz fails: no such file or directory"}
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAHungCheckIsLateAndNeverRunsTwice(t *testing.T) {
	// Opening a named pipe that nobody writes to hangs as a dead mount does.
	wanted := protocol.Readiness{Script: filepath.Join(t.TempDir(), "health")}
	if err := syscall.Mkfifo(wanted.Script, 0o700); err != nil {
		t.Fatal(err)
	}
	checker := New(procfs.Real, 5*time.Millisecond)
	running := map[chan error]bool{}
	for range 5 {
		if got := checker.Check(t.Context(), wanted); len(got) != 1 || !strings.HasSuffix(got[0], "in time") {
			t.Fatalf("got %q", got)
		}
		running[checker.running["the health script "+wanted.Script]] = true
	}
	if len(running) != 1 || running[nil] {
		t.Errorf("the check was started %d times", len(running))
	}
}

func TestAScriptIsKilledAtItsDeadline(t *testing.T) {
	script := filepath.Join(t.TempDir(), "health")
	if err := os.WriteFile(script, []byte("#!/bin/sh\nsleep 600\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := New(procfs.Real, 50*time.Millisecond).checkScript(script); err == nil || err.Error() != errLate.Error() {
		t.Errorf("got %v", err)
	}
}
