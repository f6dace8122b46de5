package agent_test

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/slurm"
	"github.com/heporcloud/hepor/internal/srun"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func TestASlurmJobsFilesAreOpenedAsItsOwner(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	m := running(t, fakeSystem)
	m.check(os.Mkdir(m.path("open"), 0o777))
	m.check(os.Chmod(m.path("open"), 0o777))
	m.check(os.WriteFile(m.path("roots"), []byte("kept"), 0o600))
	m.check(os.Symlink(m.path("roots"), m.path("open/link")))
	run := func(script string, limit time.Duration, job protocol.SlurmJob) finished {
		job.Ranks, job.RankCores, job.Umask = 1, 1, 0o027
		return m.finished(m.placeAs(wire.SpecReply{
			Account: "nobody",
			Spec:    protocol.JobSpec{Script: script, Workdir: m.path("open"), TimeLimit: protocol.Duration(limit), Slurm: &job},
			Allocation: &protocol.Allocation{
				Hosts: []protocol.AllocatedHost{{Name: hostName, Tasks: 1, Cores: protocol.Core}},
			},
		}))
	}

	got := run("echo $SLURM_JOB_USER; stat -c '%U %a' $HEPOR_STEPS/job.json >&2", 0, protocol.SlurmJob{Output: "%u"})
	info := must(os.Stat(m.path("open/nobody")))
	if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 65534 || info.Mode() != 0o640 ||
		got.stdout != "nobody\nnobody 400\n" || m.read("open/nobody") != got.stdout {
		t.Errorf("the file is %d's, %v, and holds %q of %+v", owner, info.Mode(), m.read("open/nobody"), got)
	}

	for _, job := range []protocol.SlurmJob{{Output: "link"}, {Error: "../new"}, {Input: "link"}} {
		wantEnd(t, run("cat", 0, job), protocol.NotStarted, 1, "permission denied")
	}
	if m.read("roots") != "kept" {
		t.Error("the job has changed a file of root's")
	}

	wantEnd(t, run("exec sleep 600", time.Second, protocol.SlurmJob{Error: "errors"}), protocol.TimedOut, 143, "limit")
	if text := m.read("open/errors"); !strings.Contains(text, "DUE TO TIME LIMIT") {
		t.Errorf("the error file holds %q", text)
	}
}

func TestAStepRunsAsTheJobsOwnerThoughTheAgentHasGone(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	m := running(t, fakeSystem, func(m *machine) { // The test's own program lies where other accounts cannot look.
		m.program[0] = m.path("agent")
		m.write("agent", string(must(os.ReadFile(must(os.Executable())))))
	})
	spec := protocol.JobSpec{Command: []string{"id"}, Slurm: &protocol.SlurmJob{Ranks: 1, RankCores: 1, Attended: true}}
	allocation := protocol.Allocation{
		Hosts: []protocol.AllocatedHost{{Name: hostName, Tasks: 1, Cores: protocol.Core}}, Key: []byte("key"),
	}
	id := m.placeAs(wire.SpecReply{Account: "nobody", Spec: spec, Allocation: &allocation})
	m.pid(id)
	job := slurm.NewJob(1, 0, "nobody", &spec, &allocation)
	job.Hosts[0].Steps = get(m.leader, func() string { return m.attempt(id).Steps })
	m.end(syscall.SIGKILL)

	var stdout, stderr strings.Builder
	s := srun.Step{
		Command: []string{"sh", "-c", "echo $(id -un) $USER $(pwd); test -x $(command -v srun) && exit 9"},
		Stdin:   must(os.Open(os.DevNull)), Stdout: &stdout, Stderr: &stderr,
	}
	defer s.Stdin.Close()
	code, err := s.Attend(must(slurm.NewRequest([]slurm.Option{{Name: "chdir", Value: "/"}}, time.Now())), job)
	if code != 9 || err != nil || stdout.String() != "nobody nobody /\n" {
		t.Errorf("got the code %d, %v, %q and %q", code, err, &stdout, &stderr)
	}
	m.start()
	wantEnd(t, m.finished(id), protocol.Exited, 9, "")
}
