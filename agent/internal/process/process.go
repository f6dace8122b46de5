// Package process is the platform that runs a task as an ordinary process, in a cgroup and under a shim of its own.
// It owns the attempts' folders within the state folder.
package process

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/cgroup"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

const (
	attemptsDir = "attempts"
	// treesFile lists the cgroup trees that the state folder has used.
	treesFile  = "cgroups.json"
	placesFile = "places.json"
	logFile    = "shim.log"
)

// Options configure the platform.
type Options struct {
	ScratchDir   string
	CgroupParent string
	NoCgroups    bool
	// Devices is set if there are any to keep tasks from.
	Devices bool
	Grace   time.Duration
	// ShimArgs make the running program call shim.Run.
	ShimArgs []string
	// RestartMonitor is the monitor of a job that is Restartable. Its Limits are added to the job's.
	RestartMonitor shim.Monitor
	// StepMonitor is the monitor of a task that serves srun's steps. Its Limits are added too.
	StepMonitor shim.Monitor
}

// Platform implements platform.Platform.
type Platform struct {
	options Options
	dir     string
	tree    cgroup.Group
	limits  string

	// Without cgroups, use is read from the process table. One scan serves all attempts for a short time.
	mu      sync.Mutex
	table   procfs.Table
	scanned time.Time
}

// Open prepares the platform. Where it may not make cgroups it does without, and Limits says why.
func Open(state *statedir.Dir, options Options) (*Platform, error) {
	p := &Platform{options: options, dir: state.Path(attemptsDir), limits: "none: no_cgroups is set"}
	if err := os.MkdirAll(p.dir, 0o700); err != nil || options.NoCgroups {
		return p, err
	}
	// Agents that share a kernel differ in their state folders.
	sum := sha256.Sum256([]byte(p.dir))
	tree, err := cgroup.OpenTree(options.CgroupParent, fmt.Sprintf("hepor-%x", sum[:6]), options.Devices)
	if err != nil {
		p.limits = "none: " + err.Error()
		return p, nil
	}
	p.tree, p.limits = tree, "cgroup-v1"
	if tree.V2 {
		p.limits = "cgroup-v2"
	}
	trees, err := statedir.Read[[]cgroup.Group](state, treesFile)
	if err != nil && !errors.Is(err, statedir.ErrDamaged) || slices.Contains(trees, tree) {
		return p, err
	}
	return p, statedir.Write(state, treesFile, append(trees, tree))
}

// Limits says how tasks are confined.
func (p *Platform) Limits() string { return p.limits }

// Confines reports whether a task can be kept from the devices that it was not given.
func (p *Platform) Confines() bool { return p.tree.Confines() }

func (p *Platform) folder(id protocol.AttemptID) string {
	return filepath.Join(p.dir, strconv.FormatUint(uint64(id), 10))
}

// Detect always succeeds: every host can run processes.
func (p *Platform) Detect() (string, error) { return "", nil }

// Start begins an attempt that has never started.
func (p *Platform) Start(_ context.Context, task platform.Task) (platform.Attempt, error) {
	if task.Spec.Restartable == nil && task.Receive != nil {
		return nil, errors.New("receive the task: its job is not restartable")
	}
	monitor := p.options.RestartMonitor
	if task.Spec.ServesSteps(task.Index) {
		monitor = p.options.StepMonitor
	} else if task.Spec.Restartable == nil {
		return p.StartMonitor(task, nil)
	}
	monitor.Limits.CPU += task.Spec.Cores
	monitor.Limits.Memory += task.Spec.Memory
	if task.Spec.Memory == 0 {
		monitor.Limits.Memory = 0
	}
	return p.StartMonitor(task, &monitor)
}

// StartMonitor begins an attempt of another platform, whose shim runs a monitor in place of the job's command.
func (p *Platform) StartMonitor(task platform.Task, monitor *shim.Monitor) (platform.Attempt, error) {
	dir, name := p.folder(task.Attempt), fmt.Sprintf("task-%d-%s", task.Attempt, strings.ToLower(rand.Text()[:12]))
	plan := shim.Plan{Task: task, Home: p.tree.Child(cgroup.Shims), Grace: p.options.Grace, Places: shim.Places{
		Group: p.tree.Child(name), Scratch: filepath.Join(p.options.ScratchDir, "hepor-"+name), Mark: name,
	}}
	plan.Monitor = monitor
	if monitor != nil {
		plan.Places.Container = monitor.Container
	}
	places, err := json.Marshal(plan.Places)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, placesFile), places, 0o600); err != nil {
		return nil, err
	}
	child, events, err := p.spawnShim(dir, plan)
	if err != nil {
		return nil, fmt.Errorf("start a shim: %w", err)
	}
	a := p.newAttempt(dir, plan.Places, events)
	a.status.Store(&platform.Status{Ancestor: child.Pid})
	go func() {
		a.watch()
		_, _ = child.Wait() // The shim's own record says more than its exit code.
	}()
	return a, nil
}

// spawnShim returns the shim, and the reading end of its event pipe.
func (p *Platform) spawnShim(dir string, plan shim.Plan) (child *os.Process, events *os.File, err error) {
	planReader, planWriter, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer planWriter.Close()
	log, logErr := os.OpenFile(filepath.Join(dir, logFile), os.O_WRONLY|os.O_CREATE, 0o600)
	orders, ordersErr := makePipe(filepath.Join(dir, shim.OrdersPipe))
	eventsWriter, eventsErr := makePipe(filepath.Join(dir, shim.EventsPipe))
	attr := &os.ProcAttr{
		Dir: dir, Env: append([]string{"GOMAXPROCS=2"}, os.Environ()...),
		Files: []*os.File{planReader, log, log, orders, eventsWriter}, Sys: &syscall.SysProcAttr{Setsid: true},
	}
	if err = errors.Join(logErr, ordersErr, eventsErr); err == nil {
		events, err = openEvents(dir)
	}
	if err == nil {
		child, err = p.execute(attr, plan.Home)
	}
	for _, file := range attr.Files {
		_ = file.Close()
	}
	if err != nil {
		_ = events.Close()
		return nil, nil, err
	}
	_ = json.NewEncoder(planWriter).Encode(plan) // If the shim is dead, its event pipe closes.
	return child, events, nil
}

// execute starts the running program again. Unlike its path, /proc/self/exe is the same release after an upgrade.
func (p *Platform) execute(attr *os.ProcAttr, home cgroup.Group) (child *os.Process, err error) {
	fork := func() {
		child, err = os.StartProcess("/proc/self/exe", append([]string{os.Args[0]}, p.options.ShimArgs...), attr)
	}
	// Under v2 a shim leaves the agent's cgroup, so that it survives whatever a service manager does to that.
	if !home.V2 {
		fork()
		return child, err
	}
	if _, gone := os.Stat(home.CPU); gone != nil && p.options.CgroupParent != "" {
		// The unit that owns the parent has been restarted.
		if _, err := cgroup.OpenTree(p.options.CgroupParent, filepath.Base(p.tree.CPU), false); err != nil {
			return nil, err
		}
	}
	if err := home.Spawn(attr.Sys, home, fork); err != nil {
		return nil, err
	}
	return child, err
}

// makePipe opens a new named pipe at both ends, so that its holder never sees the other side come and go.
func makePipe(path string) (*os.File, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, &fs.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func openEvents(dir string) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, shim.EventsPipe), os.O_RDONLY|unix.O_NONBLOCK, 0)
}

func readPlaces(dir string) (places shim.Places) {
	if text, err := os.ReadFile(filepath.Join(dir, placesFile)); err == nil {
		_ = json.Unmarshal(text, &places) // Only a power cut tears the file, and that leaves nothing running.
	}
	return places
}

// Attach finds an attempt of an earlier run of the agent.
func (p *Platform) Attach(id protocol.AttemptID) (platform.Attempt, error) {
	dir := p.folder(id)
	// The order matters: a shim that is found dead can write no status afterwards.
	alive := command(dir, platform.Order{})
	status, err := shim.ReadStatus(dir)
	if !alive && errors.Is(err, fs.ErrNotExist) {
		return nil, platform.ErrNeverStarted
	}
	events, err := openEvents(dir)
	if err != nil && alive {
		return nil, err
	}
	a := p.newAttempt(dir, readPlaces(dir), events)
	a.status.Store(&status)
	go a.watch()
	return a, nil
}

// List returns the attempts that have a folder.
func (p *Platform) List() []protocol.AttemptID {
	entries, _ := os.ReadDir(p.dir)
	var ids []protocol.AttemptID
	for _, entry := range entries {
		if id, err := strconv.ParseUint(entry.Name(), 10, 64); err == nil {
			ids = append(ids, protocol.AttemptID(id))
		}
	}
	return ids
}

// List returns the attempts of all platforms in a state folder, in order.
func List(state *statedir.Dir) []protocol.AttemptID {
	return slices.Sorted(slices.Values((&Platform{dir: state.Path(attemptsDir)}).List()))
}

// Remove ends what is left of an attempt and deletes its files.
func (p *Platform) Remove(id protocol.AttemptID) error {
	dir := p.folder(id)
	return errors.Join(terminate(dir), os.RemoveAll(dir))
}

// KillAll does to a state folder's tasks what a power cut would, and removes its cgroups. Their records stay.
func KillAll(state *statedir.Dir) error {
	p := &Platform{dir: state.Path(attemptsDir)}
	ids := p.List()
	for _, id := range ids {
		command(p.folder(id), platform.Order{Kill: true})
	}
	trees, err := statedir.Read[[]cgroup.Group](state, treesFile)
	errs := []error{err}
	for _, id := range ids {
		errs = append(errs, terminate(p.folder(id)))
	}
	for _, tree := range trees {
		// A shim closes its pipes a moment before it leaves its cgroup.
		if !retryBriefly(func() bool { return tree.Remove() == nil }) {
			errs = append(errs, tree.Remove())
		}
	}
	return errors.Join(errs...)
}

// terminate kills the attempt in dir, waits for its shim and releases its places.
func terminate(dir string) error {
	places := readPlaces(dir)
	ended := retryBriefly(func() bool { return !command(dir, platform.Order{Kill: true}) })
	if status, _ := shim.ReadStatus(dir); status.Result == nil {
		ended = retryBriefly(func() bool { return !killOrphans(places) && !status.Outside.Group.Kill() }) && ended
	}
	if !ended {
		return fmt.Errorf("kill the attempt in %s: its processes do not end", dir)
	}
	// The container goes first, for it has the scratch folder mounted.
	return errors.Join(places.Container.Remove(), places.Release())
}

// retryBriefly calls try until it returns true, for at most 20 seconds.
func retryBriefly(try func() bool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	return backoff.Policy{First: time.Millisecond, Max: 200 * time.Millisecond}.Until(ctx, try)
}
