package shim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

// child is the task's first process. Either failed receives, or started and then exited do, and allGone closes.
type child struct {
	failed  chan *protocol.Result
	started chan int
	exited  chan syscall.WaitStatus
	allGone chan struct{}
}

// command is what the child executes.
type command struct {
	program, dir string
	args         []string
	env          map[string]string
}

func hostFault(err error) *protocol.Result {
	return &protocol.Result{Outcome: protocol.HostFault, ExitCode: platform.CannotRun, Message: err.Error()}
}

func jobFault(code int, format string, args ...any) *protocol.Result {
	return &protocol.Result{Outcome: protocol.NotStarted, ExitCode: code, Message: fmt.Sprintf(format, args...)}
}

// launch starts the task in the background, since the user's folders may be on a mount that hangs.
func launch(plan Plan, spools *spools, monitor *monitorConn) *child {
	c := &child{make(chan *protocol.Result), make(chan int), make(chan syscall.WaitStatus), make(chan struct{})}
	// The thread lives as long as the child, which the kernel kills when the thread that forked it ends.
	onOwnThread(func() {
		pid, failure := start(plan, spools, monitor)
		if failure != nil {
			c.failed <- failure
			return
		}
		c.started <- pid
		c.reap(pid)
	})
	return c
}

// onOwnThread runs f in the background, on a thread that is not the process's first and that ends with f.
func onOwnThread(f func()) {
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			f()
			return
		}
		defer runtime.UnlockOSThread()
		moved := make(chan struct{})
		onOwnThread(func() {
			close(moved)
			f()
		})
		<-moved
	}()
}

// killRemaining calls kill until every descendant has been reaped, after a short wait in which they may end by
// themselves. It has no deadline, since a result promises that nothing of the attempt is alive.
func (c *child) killRemaining(kill func()) {
	for delay := range (backoff.Policy{First: linger, Max: time.Second}).Delays() {
		expired := time.After(delay)
		select {
		case <-c.allGone:
			return
		case <-expired:
			kill()
		}
	}
}

func (c *child) reap(first int) {
	defer close(c.allGone)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil)
		if pid == first {
			first = 0
			c.exited <- status
		} else if errors.Is(err, syscall.ECHILD) {
			return
		}
	}
}

func start(plan Plan, spools *spools, monitor *monitorConn) (pid int, failure *protocol.Result) {
	owner, group := plan.Task.Account, plan.Places.Group
	cmd, err := prepare(plan)
	if err != nil {
		return 0, hostFault(fmt.Errorf("make the task's folder: %w", err))
	}
	limits := plan.Task.Spec.Each()
	if monitor != nil {
		cmd.program, limits = "/proc/self/exe", plan.Monitor.Limits
		if device := plan.Monitor.Device; device != "" {
			if err := grant(device, owner.UID); err != nil {
				return 0, hostFault(err)
			}
		}
	} else {
		resolved := make(chan *protocol.Result)
		onOwnThread(func() { resolved <- cmd.resolve(owner) })
		if failure := <-resolved; failure != nil {
			return 0, failure
		}
	}
	if err := cmp.Or(group.Make(), group.Limit(limits), group.Deny(plan.Task.Devices.Denied)); err != nil {
		return 0, hostFault(fmt.Errorf("make the task's cgroup: %w", err))
	}
	defer deprioritise(plan)()
	defer spools.stdin.reader.Close()
	attr := &syscall.ProcAttr{
		Dir: cmd.dir, Files: []uintptr{spools.stdin.reader.Fd(), spools.writers[0].Fd(), spools.writers[1].Fd()},
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
	}
	if monitor != nil {
		for _, file := range monitor.files {
			defer file.Close()
			attr.Files = append(attr.Files, file.Fd())
		}
	}
	if failure := prepareSlurmScript(&plan, cmd, spools, attr.Files); failure != nil {
		return 0, failure
	}
	if int(owner.UID) != os.Geteuid() {
		attr.Sys.Credential = &syscall.Credential{Uid: owner.UID, Gid: owner.GID, Groups: owner.Groups}
	}
	attr.Env = platform.Environ(cmd.env)
	if err := group.Spawn(attr.Sys, plan.Home, func() { pid, failure = cmd.fork(attr) }); err != nil {
		return 0, hostFault(fmt.Errorf("enter the task's cgroup: %w", err))
	}
	return pid, failure
}

func (c *command) fork(attr *syscall.ProcAttr) (int, *protocol.Result) {
	pid, err := syscall.ForkExec(c.program, c.args, attr)
	switch {
	case err == nil:
		return pid, nil
	case errors.Is(err, syscall.ENOENT):
		return 0, jobFault(platform.NotFound, "start %q: its interpreter does not exist on this host", c.args[0])
	case errors.Is(err, syscall.ENOEXEC):
		return 0, jobFault(platform.CannotRun, "start %q: it has no #! line, or is for another architecture", c.args[0])
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENOMEM), errors.Is(err, syscall.ENFILE),
		errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.EIO):
		return 0, hostFault(fmt.Errorf("start %q: %w", c.args[0], err))
	default:
		return 0, jobFault(platform.CannotRun, "start %q: %v", c.args[0], err)
	}
}

// prepare makes the task's scratch folder and works out its command. The folder itself stays the agent's, so that the
// task cannot swap what is in it for links.
func prepare(plan Plan) (*command, error) {
	task, scratch := plan.Task, plan.Places.Scratch
	if plan.Monitor != nil {
		// The job's variables are for the task: they must not steer a monitor, which may run as another account.
		task.Allocation = nil
		task.Spec = protocol.JobSpec{Command: plan.Monitor.Args, Env: map[string]string{"GOMAXPROCS": "2"}}
	}
	cmd := &command{dir: task.Spec.Workdir, args: task.Spec.Command}
	give := func(path string) error { return os.Chown(path, int(task.Account.UID), int(task.Account.GID)) }
	err := os.Mkdir(scratch, 0o700)
	if err == nil && cmd.dir == "" {
		cmd.dir = filepath.Join(scratch, "work")
		err = cmp.Or(os.Mkdir(cmd.dir, 0o700), give(cmd.dir))
	}
	if err == nil && task.Spec.Script != "" {
		script := filepath.Join(scratch, "script")
		cmd.args = slices.Concat(Interpreter(task.Spec.Script), []string{script}, cmd.args)
		err = cmp.Or(os.WriteFile(script, []byte(task.Spec.Script), 0o500), give(script))
	}
	if err != nil {
		return nil, err
	}
	cmd.env = map[string]string{
		"PATH": platform.DefaultPath, "HOME": cmp.Or(task.Account.Home, cmd.dir),
		"USER": cmp.Or(task.Account.Name, strconv.Itoa(int(task.Account.UID))),
	}
	cmd.env["LOGNAME"] = cmd.env["USER"]
	maps.Copy(cmd.env, taskEnv(task, plan.Places.Mark))
	cmd.env["PWD"] = cmd.dir
	return cmd, os.Chmod(scratch, 0o711)
}

// taskEnv returns the variables that a task has on every platform.
func taskEnv(task platform.Task, mark string) map[string]string {
	env := map[string]string{}
	maps.Copy(env, task.Spec.Env)
	maps.Copy(env, map[string]string{
		"HEPOR_JOB_ID": task.Job.String(), "HEPOR_TASK": strconv.Itoa(task.Index), "HEPOR_HOST": string(task.Host),
		"HEPOR_TASKS": strconv.Itoa(task.Spec.Tasks), "HEPOR_CORES": task.Spec.Cores.String(), MarkVariable: mark,
		"HEPOR_INDEX": strconv.Itoa(task.Spec.Array.Index(task.Index)),
	})
	addAllocationEnv(env, &task)
	return env
}

// Interpreter reads a script's #! line as the kernel would. Doing it here lets scripts run from a noexec mount.
func Interpreter(script string) []string {
	line, _, _ := strings.Cut(script, "\n")
	line, found := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	if !found || len(words) == 0 {
		return []string{"/bin/sh"}
	}
	if len(words) == 1 {
		return words
	}
	return []string{words[0], strings.TrimSpace(strings.TrimSpace(line)[len(words[0]):])}
}

// resolve checks the working folder and finds the program with the owner's rights, which on a root-squashed mount are
// more than root's. It changes the rights of its thread for good.
func (c *command) resolve(owner account.Account) *protocol.Result {
	if len(c.args) == 0 {
		return jobFault(platform.NotFound, "the job has nothing to run")
	}
	if err := setFileCredentials(owner); err != nil {
		return hostFault(fmt.Errorf("take the rights of %s: %w", owner.Name, err))
	}
	if _, err := os.Stat(c.dir + "/."); err != nil {
		return jobFault(platform.CannotRun, "enter the folder %q: %v", c.dir, errors.Unwrap(err))
	}
	name, folders := c.args[0], filepath.SplitList(c.env["PATH"])
	if strings.Contains(name, "/") {
		folders = []string{""}
	}
	failure := jobFault(platform.NotFound, "start %q: no such program on this host", name)
	for _, folder := range folders {
		c.program = name
		if folder != "" {
			c.program = folder + "/" + name
		}
		if !filepath.IsAbs(c.program) {
			c.program = c.dir + "/" + c.program
		}
		info, err := os.Stat(c.program)
		if err == nil && !info.IsDir() && unix.Faccessat(unix.AT_FDCWD, c.program, unix.X_OK, unix.AT_EACCESS) == nil {
			return nil
		}
		if err == nil || folder == "" && errors.Is(err, os.ErrPermission) {
			failure = jobFault(platform.CannotRun, "start %q: permission denied", name)
		}
	}
	return failure
}

// setFileCredentials gives this thread alone an account's rights to files.
func setFileCredentials(owner account.Account) error {
	if int(owner.UID) == os.Geteuid() {
		return nil
	}
	groups := make([]int, len(owner.Groups))
	for i, gid := range owner.Groups {
		groups[i] = int(gid)
	}
	return errors.Join(unix.Setgroups(groups), unix.Setfsgid(int(owner.GID)), unix.Setfsuid(int(owner.UID)))
}
