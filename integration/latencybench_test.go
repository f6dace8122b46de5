package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// timedStarts is as many as latency.sh times.
const timedStarts = 21

// BenchmarkScaleLatency submits the same jobs to Hepor and to Slurm, each with one real agent of 2 slots.
func BenchmarkScaleLatency(b *testing.B) {
	script, jobs := filepath.Join(testenv.Checkout(), "integration/testdata/latency.sh"), sized(b, 300)
	b.Run("hepor-api", func(b *testing.B) { timeClient(b, newLabOfTwoSlots(b).api, jobs) })
	b.Run("hepor-shell", func(b *testing.B) {
		l := newLabOfTwoSlots(b)
		session := exec.CommandContext(b.Context(), "sh", script, "hepor", strconv.Itoa(jobs))
		session.Env = l.command(b.Context()).Env
		session.Env = append(session.Env, "PATH="+binDir+":"+os.Getenv("PATH"))
		timeSession(b, session)
		began := time.Now()
		for range timedStarts {
			l.hepor("--version")
		}
		b.ReportMetric(time.Since(began).Seconds()*1000/timedStarts, "ms-to-load-the-program")
	})
	b.Run("slurm-shell", func(b *testing.B) {
		testenv.Root(b)
		for _, program := range []string{"sbatch", "slurmctld", "slurmd", "munged", "ip", "unshare"} {
			testenv.Program(b, program)
		}
		timeSession(b, exec.CommandContext(b.Context(), "unshare", "--net", "--pid", "--uts", "--mount-proc", "--fork",
			"--kill-child", "sh", filepath.Join(filepath.Dir(script), "realslurm.sh"), b.TempDir(),
			"sh", script, "slurm", strconv.Itoa(jobs)))
	})
}

// newLabOfTwoSlots starts a controller and hepor-agent, which is told its size as Slurm is.
func newLabOfTwoSlots(b *testing.B) *hollowLab {
	l := newHollowLab(b, 1, "")
	config := agent.Config{Name: "n", StateDir: filepath.Join(l.dir, "agent"), Emulated: &agent.Emulated{
		Machine: "n", Boot: "first", Arch: protocol.Arch(runtime.GOARCH), MHz: 2000, Cores: 2 * protocol.Core,
		Memory: protocol.GiB,
	}}
	text, err := yaml.Marshal(config)
	must(b, err)
	program, file := binary(b, "hepor-agent"), writeFile(b, "agent.yaml", string(text))
	must(b, exec.Command(program, "join", l.addresses[0], "--token", l.joinToken(), "--config", file).Run())
	b.Cleanup(func() { must(b, agent.KillTasks(config.StateDir)) })
	startDaemon(quietly(b), exec.Command(program, "--config", file))
	testenv.Eventually(b, "the host runs a job", func() bool { return l.try("run", "--", "true").code == 0 })
	return l
}

// timeClient does what latency.sh does, with a request in place of each command.
func timeClient(b *testing.B, api *client.Client, jobs int) {
	submit := func(command string) protocol.JobID {
		id, err := api.Submit(b.Context(), protocol.JobSpec{Command: []string{"sh", "-c", command}})
		must(b, err)
		return id
	}
	await := func(id protocol.JobID) {
		if job, err := api.Wait(b.Context(), id, nil); err != nil || job.State != protocol.Succeeded {
			b.Fatalf("job %d is %+v, %v", id, job, err)
		}
	}
	var times []time.Duration
	for clock := filepath.Join(b.TempDir(), "clock"); len(times) < timedStarts; {
		began := time.Now()
		await(submit("date +%s%N >" + clock))
		times = append(times, time.Unix(0, readJSON[int64](b, clock)).Sub(began))
	}
	began, ids := time.Now(), make([]protocol.JobID, jobs)
	for i := range ids {
		ids[i] = submit("true")
	}
	for _, id := range ids {
		await(id)
	}
	reportLatency(b, times, time.Since(began))
}

// timeSession runs latency.sh.
func timeSession(b *testing.B, session *exec.Cmd) {
	session.Dir, session.Stderr = b.TempDir(), quietly(b).Output()
	output, err := session.Output()
	must(b, err)
	var times []time.Duration
	for _, nanoseconds := range strings.Fields(string(output)) {
		times = append(times, time.Duration(number(b, nanoseconds)))
	}
	reportLatency(b, times[:timedStarts], times[timedStarts])
}

func reportLatency(b *testing.B, starts []time.Duration, allJobs time.Duration) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(allJobs.Seconds(), "s-for-all-jobs")
	b.ReportMetric(percentileMillis(starts, 50), "ms-to-start")
}
