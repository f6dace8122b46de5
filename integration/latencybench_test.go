package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
)

// BenchmarkScaleLatency submits the same jobs from a shell to Hepor and to Slurm, each with one real agent of 2 slots.
func BenchmarkScaleLatency(b *testing.B) {
	script := filepath.Join(testenv.Checkout(), "integration/testdata/latency.sh")
	jobs := strconv.Itoa(sized(b, 300))
	b.Run("hepor", func(b *testing.B) {
		c := startDev(quietly(b), wakeful, "--fleet", fleetOf(b, "name: n, cores: 2"))
		session := exec.CommandContext(b.Context(), "sh", script, "hepor", jobs)
		session.Env = append(os.Environ(), client.ConfigVariable+"="+c.clientFile,
			"XDG_CACHE_HOME="+binDir+"/cache", "PATH="+binDir+":"+os.Getenv("PATH"))
		timeSession(b, session)
	})
	b.Run("slurm", func(b *testing.B) {
		testenv.Root(b)
		for _, program := range []string{"sbatch", "slurmctld", "slurmd", "munged", "ip", "unshare"} {
			testenv.Program(b, program)
		}
		timeSession(b, exec.CommandContext(b.Context(), "unshare", "--net", "--pid", "--uts", "--mount-proc", "--fork",
			"--kill-child", "sh", filepath.Join(filepath.Dir(script), "realslurm.sh"), b.TempDir(), "sh", script, "slurm", jobs))
	})
}

// timeSession runs latency.sh, and reports the times that it prints.
func timeSession(b *testing.B, session *exec.Cmd) {
	session.Dir, session.Stderr = b.TempDir(), quietly(b).Output()
	output, err := session.Output()
	must(b, err)
	var times []time.Duration
	for _, nanoseconds := range strings.Fields(string(output)) {
		times = append(times, time.Duration(number(b, nanoseconds)))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)-1].Seconds(), "s-for-all-jobs")
	b.ReportMetric(percentileMillis(times[:len(times)-1], 50), "ms-to-start")
}
