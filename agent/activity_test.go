package agent_test

import (
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestAContainersTrafficAndWritesReachItsResult(t *testing.T) {
	t.Parallel()
	m, spec := containerUnderTest.host(t)
	// The writer has ended by the first sample, so its bytes are found only in those of the process that waited for it.
	spec.Script = "dd if=/dev/zero of=data bs=1M count=4 conv=fsync; echo hello >index.html; exec httpd -f -p 8000"
	spec.Ports = []protocol.Port{{Host: freePort(), Task: 8000}}
	id := m.place(spec)
	wantServed(t, spec.Ports[0].Host)
	// The loop has taken in one sample by the time that it publishes the next but one.
	m.until("three samples have shown traffic", func() bool {
		shown := 0
		for _, stats := range m.stats {
			if len(stats.Attempts) == 1 && stats.Attempts[0].Activity.Network > 0 {
				shown++
			}
		}
		return shown >= 3
	})
	m.stop(id)
	got := m.finished(id).Activity
	if got == nil || got.Network == 0 || got.Disk < 4*protocol.MiB && countsWrites(t) {
		t.Errorf("the result has the activity %+v", got)
	}
}

// countsWrites reports whether the kernel counts what is written to the tests' folders, as it does not on a tmpfs.
func countsWrites(t *testing.T) bool {
	t.Helper()
	dd := exec.Command("dd", "if=/dev/zero", "of="+filepath.Join(t.TempDir(), "probe"), "bs=1M", "count=1", "conv=fsync")
	if err := dd.Run(); err != nil {
		t.Fatal(err)
	}
	usage, _ := dd.ProcessState.SysUsage().(*syscall.Rusage)
	return usage.Oublock > 0
}
