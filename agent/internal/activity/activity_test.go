package activity

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

func openDescriptors(t *testing.T) int {
	t.Helper()
	count := 0
	for _, path := range procfs.Real.OpenFiles(os.Getpid()) {
		if strings.Contains(path, "perf_event") {
			count++
		}
	}
	return count
}

func spinning(t *testing.T) (pid int) {
	t.Helper()
	child := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Wait() })
	return child.Process.Pid
}

// Most virtual machines hide the processor's counters. The kernel's own events take the same path: two clocks, and one
// that never counts.
func TestCountersAreReadAsAGroupAndReleased(t *testing.T) {
	w := &Watch{}
	w.events = events{
		unix.PERF_TYPE_SOFTWARE,
		[...]uint64{unix.PERF_COUNT_SW_TASK_CLOCK, unix.PERF_COUNT_SW_CPU_CLOCK, unix.PERF_COUNT_SW_DUMMY},
	}
	pid := spinning(t)
	probe, err := w.events.open(pid)
	if err != nil { // not testenv.Missing: a container's usual seccomp profile forbids the call
		t.Skipf("perf_event_open: %v", err)
	}
	probe.close()
	var got protocol.Activity
	testenv.Eventually(t, "50 ms have been counted", func() bool {
		stats := []protocol.AttemptStats{{ID: 1}}
		w.Sample(stats, []int{pid})
		got = stats[0].Activity
		return got.Instructions > 50e6 && got.Cycles > 50e6
	})
	if got.CacheMisses != 0 || openDescriptors(t) > 3 {
		t.Errorf("got %+v, with %d descriptors open", got, openDescriptors(t))
	}
	w.Sample(nil, nil)
	if openDescriptors(t) != 0 {
		t.Errorf("%d descriptors stay open", openDescriptors(t))
	}
}

func TestAHostWithoutCountersIsAskedOnce(t *testing.T) {
	w := &Watch{}
	w.events.kind = 1 << 20 // no kernel has it, and each answers as one without counters does
	pid := spinning(t)
	if _, err := w.events.open(pid); !os.IsNotExist(err) {
		t.Skipf("perf_event_open: %v", err)
	}
	testenv.Eventually(t, "it gives up", func() bool {
		w.Sample([]protocol.AttemptStats{{ID: 1}}, []int{pid})
		return w.noCounters
	})
}

func TestDisksAreSummedAndOnlyAnOwnNetworkCounts(t *testing.T) {
	root := t.TempDir()
	put := func(name, text string) {
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if strings.HasPrefix(text, "net:") {
			err = os.Symlink(text, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	put("self/ns/net", "net:[1]")
	for _, p := range [][3]string{{"10", "1", "net:[2]"}, {"11", "10", "net:[2]"}, {"20", "1", "net:[1]"}} {
		put(p[0]+"/stat", p[0]+" (x) S "+p[1]+strings.Repeat(" 0", 22))
		put(p[0]+"/io", "rchar: 9999\nread_bytes: 100\nwrite_bytes: 20\ncancelled_write_bytes: 7\n")
		put(p[0]+"/ns/net", p[2])
		put(p[0]+"/net/dev", "Inter-| Receive | Transmit\n    lo: 900 1 0 0 0 0 0 0 900 1\n  eth0:3000 1 0 0 0 0 0 0 40 1\n")
	}
	stats := []protocol.AttemptStats{{ID: 1}, {ID: 2}}
	(&Watch{proc: procfs.FS(root), noCounters: true}).Sample(stats, []int{10, 20})
	if stats[0].Activity != (protocol.Activity{Disk: 240, Network: 3040}) || stats[0].DiskWritten != 40 ||
		stats[1].Activity != (protocol.Activity{Disk: 120}) {
		t.Errorf("got %+v", stats)
	}
}
