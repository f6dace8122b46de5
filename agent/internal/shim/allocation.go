package shim

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/internal/slurm"
	"github.com/heporcloud/hepor/internal/srun"
	"github.com/heporcloud/hepor/protocol"
)

// maxValueBytes keeps a variable under the size at which the kernel refuses to start a program.
const maxValueBytes = 120 << 10

// addAllocationEnv adds the variables that say where a task of a gang or a Slurm job runs.
func addAllocationEnv(env map[string]string, task *platform.Task) {
	if task.Allocation == nil {
		return
	}
	var names, counts []string
	here, before := 0, 0
	for i, host := range task.Allocation.Hosts {
		names, counts = append(names, string(host.Name)), append(counts, strconv.Itoa(host.Tasks))
		if host.Name == task.Host && task.Spec.Gang {
			here, env["HEPOR_HOST_TASK"] = i, strconv.Itoa(task.Index-before)
		}
		before += host.Tasks
	}
	if list := strings.Join(names, ","); task.Spec.Gang && len(list) < maxValueBytes {
		env["HEPOR_HOSTS"], env["HEPOR_HOST_TASKS"] = list, strings.Join(counts, ",")
	}
	if task.Spec.Slurm == nil {
		return
	}
	maps.Copy(env, slurm.Variables(slurmJob(task), here, &task.Spec, task.Allocation.Restarts))
	env["SLURM_JOB_UID"] = strconv.Itoa(int(task.Account.UID))
	env["SLURM_JOB_GID"] = strconv.Itoa(int(task.Account.GID))
	env["SLURM_JOB_PARTITION"] = cmp.Or(env["SLURM_JOB_PARTITION"], slurm.NoPartition)
	env["HOSTNAME"] = string(task.Host)
	if task.Spec.GPUs > 0 {
		env["SLURM_JOB_GPUS"] = env["HEPOR_GPUS"]
	}
}

func slurmJob(task *platform.Task) slurm.Job {
	user := cmp.Or(task.Account.Name, task.Spec.Env["USER"], strconv.Itoa(int(task.Account.UID)))
	return slurm.NewJob(task.Job, task.Index, user, &task.Spec, task.Allocation)
}

// OwnEnv is Env without the job's variables.
func (l *Link) OwnEnv() map[string]string {
	task := l.Task
	task.Spec.Env = task.Devices.Env(nil, false)
	for name := range task.Spec.Env {
		task.Spec.Env[name] = l.Env[name]
	}
	return taskEnv(task, l.Env[MarkVariable])
}

// ApplyUmask gives this process a Slurm job's umask, as far as that leaves the process its own files.
func ApplyUmask(task *platform.Task) { syscall.Umask(int(task.Spec.Slurm.Umask & 0o077)) }

// runsScript reports whether the plan is that of a Slurm job's script.
func (p *Plan) runsScript() bool { return p.Task.Spec.Slurm != nil && p.Monitor == nil }

// prepareSlurmScript gives a Slurm script its commands, its umask and its files. It replaces streams where need be.
func prepareSlurmScript(plan *Plan, cmd *command, spools *spools, streams []uintptr) *protocol.Result {
	if !plan.runsScript() {
		return nil
	}
	task, job := &plan.Task, slurmJob(&plan.Task)
	theirs, err := srun.PrepareFolder(plan.Places.Scratch, job)
	for _, path := range theirs {
		err = cmp.Or(err, os.Chown(path, int(task.Account.UID), int(task.Account.GID)))
	}
	if err != nil {
		return hostFault(fmt.Errorf("set up srun: %w", err))
	}
	srun.Enter(cmd.env, plan.Places.Scratch)
	if task.Spec.Script != "" {
		cmd.args = srun.AfterProfile(Interpreter(task.Spec.Script), cmd.args)
	}
	cmd.env["ENVIRONMENT"], cmd.env["TMPDIR"] = "BATCH", cmp.Or(cmd.env["TMPDIR"], "/tmp")
	ApplyUmask(task)

	inFolder := func(name string) string {
		if strings.HasPrefix(name, "/") {
			return name
		}
		return cmd.dir + "/" + name
	}
	output, errors := job.Files(task.Spec.Slurm)
	names := []string{inFolder(output), inFolder(errors)}
	if names[0] == names[1] { // One pipe keeps the order of the lines.
		names, streams[2] = names[:1], streams[1]
	}
	spools.errors = spools.writers[len(names)-1]
	for i, name := range names {
		if err := spools.files[i].open(task.Account, name, task.Spec.Slurm.Append); err != nil {
			return jobFault(1, "%v", err)
		}
	}
	if pattern := task.Spec.Slurm.Input; pattern != "" {
		input, err := openAs(task.Account, inFolder(job.FileName(pattern, slurm.Script)), syscall.O_RDONLY, nil)
		if err != nil {
			return jobFault(1, "%v", err)
		}
		streams[0] = uintptr(input)
	}
	return nil
}

// writeSlurmEndNotice says in a Slurm script's error file why it was ended, in the words that people search such files
// for.
func (s *shim) writeSlurmEndNotice(spools *spools) {
	if !s.runsScript() || spools.errors == nil {
		return
	}
	cause := map[protocol.Outcome]string{
		protocol.TimedOut: " DUE TO TIME LIMIT", protocol.Lost: " DUE TO NODE FAILURE",
	}[s.ending.Outcome]
	if s.Places.Group.RanOutOfMemory() {
		fmt.Fprintln(spools.errors, "hepor: error: oom-kill: a process of this job was killed for want of memory")
	}
	if s.ending.Outcome != "" {
		fmt.Fprintf(spools.errors, "hepor: error: *** JOB %d ON %s CANCELLED AT %s%s ***\n", slurmJob(&s.Task).ID,
			s.Task.Host, time.Now().Format("2006-01-02T15:04:05"), cause)
	}
}

// warnSlurm sends a Slurm job's warning: to its script alone if it has asked for that, and otherwise to its ranks.
func (s *shim) warnSlurm(signal syscall.Signal) {
	if s.Task.Spec.Warning.FirstOnly {
		if s.runsScript() {
			_ = syscall.Kill(s.first, signal) // It may have ended.
		}
		return
	}
	isStep := func(setting string) bool { return strings.HasPrefix(setting, "SLURM_STEP_ID=") }
	for pid, shim := range procfs.Real.Scan().Families(os.Getpid()) {
		if session, _ := unix.Getsid(pid); pid != shim && session == pid &&
			slices.ContainsFunc(procfs.Real.Environment(pid), isStep) {
			_ = syscall.Kill(-pid, signal)
		}
	}
}
