package integration

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// slurmLab is a cluster of the hosts n-1 and n-2, and a user's folder with Slurm's commands on the PATH.
type slurmLab struct {
	*cluster
	home, commands string
}

func newSlurmLab(t *testing.T, flags ...string) *slurmLab {
	c := startDev(t, append(flags, "--fleet", fleetOf(t, "name: n, count: 2, gpus: 2"))...)
	l := &slurmLab{cluster: c, home: t.TempDir(), commands: t.TempDir()}
	c.hepor("slurm", "install", l.commands)
	return l
}

// sh returns a shell's command in the user's folder.
func (l *slurmLab) sh(line string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(l.Context(), commandPatience)
	l.Cleanup(cancel)
	command := exec.CommandContext(ctx, "sh", "-c", line)
	command.Dir, command.Env = l.home, append(os.Environ(), client.ConfigVariable+"="+l.clientFile,
		"XDG_CACHE_HOME="+binDir+"/cache", "PATH="+l.commands+":"+binDir+":"+os.Getenv("PATH"))
	return command
}

// prints requires what a line prints on stdout.
func (l *slurmLab) prints(want, line string) {
	l.Helper()
	var stderr bytes.Buffer
	command := l.sh(line)
	command.Stderr = &stderr
	if got, _ := command.Output(); strings.TrimSpace(string(got)) != want {
		l.Errorf("%s\nprints\n%s%s\nwant\n%s", line, got, &stderr, want)
	}
}

// batch runs a script to its end, and requires what it prints.
func (l *slurmLab) batch(want, options, script string) {
	l.Helper()
	must(l, os.WriteFile(filepath.Join(l.home, "job.sh"), []byte("#!/bin/bash\n"+script), 0o600))
	l.prints(want, "sbatch -Q -W -o out "+options+" job.sh; cat out")
}

// slurmSession puts the session's scripts in a folder, and returns a function that checks what it has left there.
func slurmSession(t *testing.T, dir string, crlf bool) (check func()) {
	archive, err := txtar.ParseFile("testdata/slurm.txtar")
	must(t, err)
	want := map[string]string{}
	for _, file := range archive.Files {
		name, left := strings.CutPrefix(file.Name, "want/")
		if crlf && name == "windows.sh" {
			file.Data = bytes.ReplaceAll(file.Data, []byte("\n"), []byte("\r\n"))
		}
		want[name] = string(file.Data)
		if !left {
			must(t, os.WriteFile(filepath.Join(dir, name), file.Data, 0o600))
		}
	}
	return func() {
		must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := os.ReadFile(filepath.Join(dir, name))
			if wanted, known := want[name]; !known || string(text) != wanted {
				t.Errorf("%s holds\n%s\nwant\n%s", name, text, wanted)
			}
			delete(want, name)
			return err
		}))
		for name := range want {
			t.Errorf("there is no %s", name)
		}
	}
}

// This proves what the next test expects. Slurm itself refuses a script with CRLF line ends.
func TestSlurmLeavesTheSessionsFiles(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	for _, program := range []string{"sbatch", "slurmctld", "slurmd", "munged", "ip", "unshare"} {
		testenv.Program(t, program)
	}
	home, state := t.TempDir(), t.TempDir()
	check := slurmSession(t, home, false)
	ctx, cancel := context.WithTimeout(t.Context(), commandPatience)
	defer cancel()
	session := exec.CommandContext(ctx, "unshare", "--net", "--pid", "--uts", "--mount-proc", "--fork", "--kill-child",
		"sh", filepath.Join(testenv.Checkout(), "integration/testdata/realslurm.sh"), state, "sh", "session")
	session.Dir = home
	if output, err := session.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(state, "slurmctld.log"))
		t.Fatalf("%v\n%s\n%s", err, output, log)
	}
	check()
}

func TestHeporLeavesTheFilesThatSlurmWould(t *testing.T) {
	t.Parallel()
	l := newSlurmLab(t, wakeful)
	check := slurmSession(t, l.home, true)
	if output, err := l.sh("sh session").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	check()
	l.prints("2 two words: 2 2 50 unset\ntrouble", "hepor logs 2 2>&1")
	l.prints("out 1\nerror\nout again", "hepor wait $(hepor submit windows.sh) && cat script.*.txt")
	if job := l.explain("1"); job.State != protocol.Succeeded || len(job.Hosts) != 2 {
		t.Errorf("the job for two hosts is %+v", job)
	}
}

func TestStepsRunInsideTheirJob(t *testing.T) {
	t.Parallel()
	l := newSlurmLab(t, wakeful)

	// A rank shares the cgroup of its host's task, and its work is on that task's account.
	l.batch("4 same", "-N2 -n4", `srun sh -c '[ "$(cat /proc/$$/cgroup)" = "$(cat /proc/$PPID/cgroup)" ] && echo same
		i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done' | uniq -c | xargs`)
	for _, attempt := range l.explain("1").Attempts {
		if attempt.Result.CPUTime.Std() < 50*time.Millisecond {
			t.Errorf("task %d has used %v", attempt.Task, attempt.Result.CPUTime)
		}
	}

	// Steps that run at once get cores and GPUs of their own, and wait for them.
	l.batch("4\n4", "-N2 -n4 --gres=gpu:2", `for i in 1 2 3 4 5 6; do
		srun -Q -n1 --gres=gpu:1 sh -c 'seat=$HEPOR_HOST-$CUDA_VISIBLE_DEVICES; mkdir $seat; touch used-$seat
			until [ $(ls used-* | wc -l) = 4 ]; do sleep 0.05; done; rmdir $seat' &
		done; wait; ls used-* | wc -l
		srun --gpus-per-task=1 sh -c 'echo $HEPOR_HOST $CUDA_VISIBLE_DEVICES' | sort -u | wc -l`)

	l.batch("6888896\n6888896\ncode 3\ncode 2\ncode 1", "-N2 -e errors", `seq 1000000 | srun wc -c
		srun -K sh -c '[ $SLURM_PROCID = 1 ] && exit 3; sleep 600'; echo code $?
		srun no-such-program; echo code $?
		srun -n3 true; echo code $?`)
	l.prints("3", "grep -c -e 'no-such-program: no such file' -e 'do not fit' errors")

	// On a real host the commands are the agent's, which hands over to hepor what needs the cluster.
	l.batch("n-1\nn-2\nn-1\nn-2\nRUNNING", "-N2", `mkdir agent; PATH=$PWD/agent:$PATH
		for name in srun scontrol squeue; do ln -s $(command -v hepor-agent) agent/$name; done
		srun printenv HEPOR_HOST | sort; scontrol show hostnames | sort; squeue -h -j $SLURM_JOB_ID -o %T`)

	// A rank does not outlive its srun.
	l.batch("gone", "-N2", `srun -n1 -r1 sh -c 'echo $$ >pid; exec sleep 600' & disown
		until [ -s pid ]; do sleep 0.05; done; kill -9 $!
		while kill -0 $(cat pid) 2>/dev/null; do sleep 0.05; done; echo gone`)

	// Ranks that one host cannot hold are divided, and an exclusive job has all cores.
	l.batch("3(x2) 6", "-n6", `echo $SLURM_TASKS_PER_NODE $(srun echo | wc -l)`)
	l.batch("n-2 4", "--exclusive -x n-1", `echo $SLURMD_NODENAME $SLURM_CPUS_ON_NODE`)

	// A task of an array can queue a job that follows it alone.
	l.prints("followed 5", `sbatch -Q -W -a 4-5 --wrap '[ $SLURM_ARRAY_TASK_ID = 4 ] && exit 1
		sbatch --parsable -d afterok:$SLURM_JOB_ID -o next --wrap "echo followed $SLURM_ARRAY_TASK_ID" >id'
		hepor wait $(cat id) && cat next`)

	// The warning goes to the ranks, or with B: to the script.
	const warned = `trap 'echo script; touch over' USR1; rm -f ready-* over
		srun sh -c 'trap "echo rank; exit" USR1; touch ready-$SLURM_PROCID
			until [ -e over ]; do sleep 0.05 & wait; done' 2>/dev/null &
		until [ -e ready-0 -a -e ready-1 ]; do sleep 0.05; done
		hepor update $SLURM_JOB_ID --time-limit 10m; wait; wait`
	l.batch("rank\nrank", "-N2 -t60 --signal=USR1@600", warned)
	l.batch("script", "-N2 -t60 --signal=B:USR1@600", warned)

	l.prints("0 0 1,1 here\n1 0 1,1 here", `hepor run --gang --spread --tasks 2 -- sh -c '
		[ $(echo $HEPOR_HOSTS | cut -d, -f$((HEPOR_TASK+1))) = $HEPOR_HOST ] &&
		echo $HEPOR_TASK $HEPOR_HOST_TASK $HEPOR_HOST_TASKS here'`)
	l.prints("0: in\n1: in\ncode 4", `echo in | srun -N2 -l sh -c 'cat; exit $((SLURM_PROCID*4))' >ranks
		code=$?; sort ranks; echo code $code`)
}

func TestAJobWhoseOtherHostFailsRunsAgain(t *testing.T) {
	t.Parallel()
	l := newSlurmLab(t, wakeful)
	l.prints("1", `sbatch --parsable -N2 --wrap 'srun sh -c "[ \$SLURM_RESTART_COUNT ] && echo again ||
		{ echo \$\$ >started-\$SLURM_PROCID; sleep 600; }"'`)
	readPID(t, l.home, "started-0")
	readPID(t, l.home, "started-1")
	second := string(l.explain("1").Attempts[1].Host)
	l.fault("inject", "crash", second)
	l.prints("again\nagain", "hepor wait 1 && cat slurm-1.out")
}

func TestOpenMPIRunsOverTwoHosts(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "mpicc")
	testenv.Program(t, "mpirun")
	l := newSlurmLab(t, wakeful)
	must(t, os.CopyFS(l.home, os.DirFS(filepath.Join(testenv.Checkout(), "examples/mpi"))))
	l.prints("4 ranks on 2 hosts: pi is about 3.141593", `
		export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
		OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_btl=tcp,self OMPI_MCA_pml=ob1
		hepor wait $(hepor submit pi.sh); cat pi-1.out`)
}
