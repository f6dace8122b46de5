package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/agent/internal/cgroup"
	"github.com/heporcloud/hepor/agent/internal/checkpoint"
	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/protocol"
)

// dockerTimeout bounds a call that a healthy engine answers at once.
const dockerTimeout = 2 * time.Minute

type monitor struct {
	input
	link *shim.Link
	// folder is shown in the container as protocol.TaskFolder.
	folder  string
	sources []source
}

// RunMonitor is the main function of a container's monitor, and returns its exit code.
func RunMonitor() int {
	link, given, err := shim.Connect[input]()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return platform.CannotRun
	}
	m := &monitor{input: *given, link: link}
	m.sources, err = openSources(link.Task.Spec.Mounts, m.Options.Allowed, m.Owner)
	if err != nil {
		return checkpoint.Fail(link, err)
	}
	saved, err := m.makeFolder()
	if err != nil {
		return checkpoint.Fail(link, fmt.Errorf("make the task's folder: %w", err))
	}
	return checkpoint.Supervise(link, saved, m.start)
}

// makeFolder creates the task's folder. The folder itself belongs to the agent, so that the task cannot replace its
// entries with links.
func (m *monitor) makeFolder() (saved *checkpoint.Folder, err error) {
	here, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	m.folder = filepath.Join(here, protocol.TaskFolder)
	spec, work, script := m.link.Task.Spec, filepath.Join(here, workPath), filepath.Join(here, scriptPath)
	give := func(path string) error { return os.Chown(path, int(m.Owner.UID), int(m.Owner.GID)) }
	err = cmp.Or(os.MkdirAll(work, 0o700), os.Chmod(m.folder, 0o755), give(work))
	if err == nil && spec.Script != "" {
		err = cmp.Or(os.WriteFile(script, []byte(spec.Script), 0o500), give(script))
	}
	if err != nil || spec.Restartable == nil {
		return nil, err
	}
	m.link.Env[checkpoint.Variable] = checkpointPath
	return checkpoint.MakeFolder(filepath.Join(here, checkpointPath), m.Owner, m.Options.CheckpointLimit)
}

// start makes a new container each time, so that a task finds the same whether its move succeeded or not.
func (m *monitor) start() (*shim.Running, *protocol.Result) {
	output, err := m.launch()
	if err != nil {
		failure := &protocol.Result{Outcome: protocol.HostFault, ExitCode: platform.CannotRun}
		failure.Message = "start the container: " + err.Error()
		if isJobError(err) {
			failure.Outcome = protocol.NotStarted
		}
		return nil, failure
	}
	ctx, cancel := context.WithTimeout(context.Background(), dockerTimeout)
	defer cancel()
	details, _ := m.Container.Inspect(ctx) // If the engine has gone, the wait says so.
	group := cgroup.Of(details.State.PID, details.ID)
	first, ended := watch(details.State.PID, group), make(chan protocol.Result, 1)
	go func() { ended <- m.await(first, output) }()
	return &shim.Running{
		// A container that has ended already has no process, yet has run.
		PID: cmp.Or(details.State.PID, os.Getpid()), Group: group, Ended: ended,
		Signal: func(signal syscall.Signal) bool {
			// The first process is Docker's init, which passes signals on to the job's program.
			program := procfs.Real.FirstChild(details.State.PID)
			return !first.ended() && !procfs.Real.Ignores(program, signal) && m.signal(signal)
		},
		Terminate: func() { m.signal(syscall.SIGTERM) },
	}, nil
}

// launch returns a channel that closes at the end of the container's output.
func (m *monitor) launch() (<-chan struct{}, error) {
	ctx, cancel := context.WithTimeout(context.Background(), dockerTimeout)
	defer cancel()
	defer func() { _ = m.Container.Unpin() }() // The shim tries again.
	mounts, err := pin(m.sources, m.Container.Pins)
	if err != nil {
		return nil, err
	}
	config := m.config()
	mounts = append(mounts, bind(protocol.Mount{Source: m.folder, Target: protocol.TaskFolder}))
	config.HostConfig.Mounts = mounts
	if err := m.Container.Create(ctx, config); err != nil {
		return nil, err
	}
	output, err := m.Container.Attach(context.Background(), os.Stdout, os.Stderr)
	if err == nil && m.link.Task.Stdin {
		err = m.Container.Feed(ctx, os.Stdin)
	}
	if err != nil {
		return nil, err
	}
	return output, m.Container.Start(ctx)
}

// isJobError has to match Docker's messages, since Docker gives a port in use the same status as a broken disk.
func isJobError(err error) bool {
	refusal, answered := errors.AsType[*docker.Refusal](err)
	says := func(words string) bool { return strings.Contains(refusal.Message, words) }
	return answered && !says("no space left") && (refusal.Status < http.StatusInternalServerError ||
		slices.ContainsFunc([]string{"already allocated", "already in use", "not a directory", "OCI runtime"}, says))
}

func (m *monitor) signal(signal syscall.Signal) bool {
	ctx, cancel := context.WithTimeout(context.Background(), dockerTimeout)
	defer cancel()
	return m.Container.Signal(ctx, signal) == nil
}

// await returns how the container ended, once it is gone.
func (m *monitor) await(first *watcher, output <-chan struct{}) protocol.Result {
	code, err := m.Container.Wait(context.Background())
	if err != nil {
		return protocol.Result{Outcome: protocol.Lost, ExitCode: platform.CannotRun, Message: "Docker went away under it"}
	}
	ctx, cancel := context.WithTimeout(context.Background(), dockerTimeout)
	defer cancel()
	select {
	case <-output:
	case <-ctx.Done():
	}
	used := first.use()
	details, _ := m.Container.Inspect(ctx) // The cgroup has mostly told the same.
	_ = m.Container.Remove()               // The shim tries again.
	result := protocol.Result{
		Outcome: protocol.Exited, ExitCode: code, CPUTime: protocol.Duration(used.cpu), PeakMemory: used.peak,
	}
	if used.outOfMemory || details.State.OOMKilled {
		result.Outcome, result.Message = platform.MemoryKill(code, m.link.Task.Spec.Memory)
	}
	return result
}
