package integration

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/replay"
)

// modestScript uses at most one core and little memory. If there is a file "hungry" its first task also holds 200 MiB,
// and all wait until that file is gone. Their loop is bounded, so that they end even if the test is killed.
const modestScript = `hold() { i=0; while [ -e "$0/hungry" ] && [ $i != 6000 ]; do sleep 0.1; i=$((i+1)); done; }
i=0; while [ $i -lt 10000 ]; do i=$((i+1)); done
if [ -e "$0/hungry" ] && [ "$HEPOR_TASK" = 0 ]; then
	dd if=/dev/zero bs=200M count=1 2>/dev/null | { head -c 1; hold; cat; } >/dev/null
fi; hold`

func TestARightSizedJobTakesFewerHostsAndSurvivesNeedingAll(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a, count: 3, cores: 8, memory: 256MiB"))
	c.change(func(s *protocol.Settings) { s.Heartbeat = protocol.Duration(200 * time.Millisecond) })
	folder := t.TempDir()
	start := func(flags ...string) string {
		return c.hepor(slices.Concat([]string{"submit", "--name", "modest", "--cores", "8", "--memory", "240MiB"}, flags,
			[]string{"--tasks", "3", "--", "sh", "-c", modestScript, folder})...)
	}
	finish := func(id string) protocol.Explanation {
		c.hepor("wait", id)
		return c.explain(id)
	}

	for range 3 {
		if job := finish(start()); len(job.Hosts) != 3 {
			t.Fatalf("without opting in, the job ran on %v", job.Hosts)
		}
	}
	advice := ask[[]protocol.SizeAdvice](c.terminal, "advise")
	if len(advice) != 1 || advice[0].Verdict != protocol.TooMuch || advice[0].Suggested.CPU > 2*protocol.Core ||
		advice[0].AtStake <= 0 || !strings.Contains(c.hepor("advise"), "too much") {
		t.Errorf("the advice is %+v", advice)
	}
	id := start("--right-size")
	if job := finish(id); len(job.Hosts) != 1 || !strings.Contains(c.hepor("explain", id), "may burst to 8 cores") {
		t.Fatalf("having opted in, the job ran on %v: %+v", job.Hosts, job.Sizing)
	}
	sizes := ask[protocol.Receipt](c.terminal, "receipt", id).Sizes
	if sizes.Asked.CPU != 8*protocol.Core || sizes.Reserved.Memory > sizes.Asked.Memory/3 || sizes.Used.CPU == 0 {
		t.Errorf("the receipt has %+v", sizes)
	}

	// Its two siblings leave the hungry task too little of their host.
	hungry := filepath.Join(folder, "hungry")
	must(t, os.WriteFile(hungry, nil, 0o600))
	id = start("--right-size")
	testenv.Eventually(t, "task 0 runs again", func() bool { return len(c.explain(id).Attempts) == 4 })
	must(t, os.Remove(hungry))
	job := finish(id)
	if again := job.Attempts[3]; len(job.Attempts) != 4 || again.Task != 0 || again.Reserved != sizes.Asked {
		t.Errorf("the attempts are %+v", job.Attempts)
	}
	if events := c.hepor("events"); !strings.Contains(events, "it will run again at the size asked for") {
		t.Errorf("the events are:\n%s", events)
	}
	if job := finish(start("--right-size")); len(job.Hosts) != 3 || job.Sizing.Shrunk {
		t.Errorf("afterwards the job ran on %v: %+v", job.Hosts, job.Sizing)
	}
}

// BenchmarkSizingReplay replays Google's measured use with and without right-sizing.
func BenchmarkSizingReplay(b *testing.B) {
	for _, file := range []string{"job-usage-5min.tar.gz", "borg2019-usage.csv.gz"} {
		tabulate(b, file, func(b *testing.B, rows io.Writer) {
			fmt.Fprint(rows, "right_sizing\tkWh\tmean turnaround s\tkilled for memory\tfailed\tunserved %\t\n")
			for _, mode := range []protocol.Mode{protocol.Advise, protocol.Act} {
				r := ask[replay.Summary](terminal{TB: b}, "sim", "--fleet", testenv.Shared(b, "fleets/mixed-x86.yaml"),
					"--scale", "20", "--trace", testenv.Shared(b, "data/google/"+file), "--set", "right_sizing="+string(mode))
				fmt.Fprintf(rows, "%s\t%.0f\t%.0f\t%d\t%d\t%.2f\t\n", mode, r.EnergyKWh, r.MeanTurnaround.Std().Seconds(),
					r.OutOfMemory, r.Failed, r.UnservedPercent)
			}
		})
	}
}
