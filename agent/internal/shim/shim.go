package shim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
)

const (
	ordersFD = 3
	eventsFD = 4
	// linger lets what a task leaves behind, such as a tee, write its last lines.
	linger = 50 * time.Millisecond
)

type shim struct {
	Plan
	status platform.Status
	// ending is the outcome and message if the shim itself has ended the task.
	ending protocol.Result
	// killAt is when to send SIGKILL, or zero.
	killAt time.Duration
	began  time.Duration
	// warnedOf is the time limit of which the task has had its warning.
	warnedOf protocol.Duration
	// first is the process that the shim started.
	first  int
	spools *spools
	// monitor and state are set where there is a monitor.
	monitor *monitorConn
	state   State
}

// Run is the main function of a shim process.
func Run() error {
	// Unlike ignoring them, catching signals leaves the child with their default actions.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	s := shim{status: platform.Status{Ancestor: os.Getpid()}}
	if err := json.NewDecoder(os.Stdin).Decode(&s.Plan); err != nil {
		return fmt.Errorf("read the plan, which only an agent can give: %w", err)
	}
	hideDescriptors()
	s.status.Stdin = s.Task.Stdin
	_ = os.WriteFile("/proc/self/comm", []byte("hepor-shim"), 0) // Only for people who run top.
	// As a subreaper the shim inherits every orphan of the task, so none escapes by turning into a daemon.
	err := errors.Join(unix.SetNonblock(eventsFD, true), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	if err = cmp.Or(err, writeStatus(s.status)); err != nil {
		return err
	}
	result := s.runTask(signals)
	s.status.Result, s.status.Ended = &result, procfs.Uptime()
	_ = s.Places.Release() // The agent tries again and logs what stays.
	for {
		// A full disk delays the result but does not lose it.
		if err := s.publish(); err == nil || errors.Is(err, fs.ErrNotExist) {
			return err
		}
		time.Sleep(time.Second)
	}
}

// hideDescriptors keeps from the task the shim's pipes, and whatever the agent's own parent left open.
func hideDescriptors() {
	open, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd >= ordersFD {
			unix.CloseOnExec(fd)
		}
	}
}

func (s *shim) publish() error {
	defer notifyAgent(NewStatus)
	if s.spools != nil {
		s.spools.pid.Store(int64(s.status.PID))
	}
	return writeStatus(s.status)
}

// notifyAgent drops the event if the pipe is full: an agent that reads a full buffer checks everything.
func notifyAgent(event byte) { _, _ = unix.Write(eventsFD, []byte{event}) }

func (s *shim) runTask(signals <-chan os.Signal) protocol.Result {
	if s.leaseOver(procfs.Uptime()) {
		return protocol.Result{Outcome: protocol.Lost, Message: "its lease ran out before it could start"}
	}
	spools, err := openSpools(&s.Task)
	if err == nil {
		s.spools = spools
		s.monitor, err = newMonitorConn(s.Plan)
	}
	if err != nil {
		return *hostFault(err)
	}
	s.began = procfs.Uptime()
	child := launch(s.Plan, spools, s.monitor)
	exit, failure := s.supervise(child, signals)
	runtime := procfs.Uptime() - s.began
	if failure != nil {
		failure.Streams = spools.drain()
		return *failure
	}
	child.killRemaining(s.kill)
	if s.monitor != nil {
		s.drainStates()
		s.endContainer()
	}
	s.writeSlurmEndNotice(spools)
	streams := spools.drain()
	result := s.result(exit, runtime)
	result.Streams = streams
	return result
}

// supervise waits for the task's first process to end or to fail to start, and ends it if something calls for that.
func (s *shim) supervise(child *child, signals <-chan os.Signal) (syscall.WaitStatus, *protocol.Result) {
	orders := make(chan platform.Order)
	go relay(json.NewDecoder(os.NewFile(ordersFD, OrdersPipe)), orders)
	var states <-chan State
	for {
		deadline := s.enforce()
		select {
		case s.first = <-child.started:
			if s.monitor != nil {
				states = s.monitor.states
			} else {
				s.status.PID = s.first
				_ = s.publish() // The exit record has the PID too.
			}
			if s.ending.Outcome != "" {
				s.terminate()
			}
		case state, open := <-states:
			if open {
				s.applyState(state)
			} else {
				states = nil
			}
		case failure := <-child.failed:
			return 0, failure
		case exit := <-child.exited:
			s.detectHostShutdown(exit, signals)
			return exit, nil
		case order := <-orders:
			s.applyOrder(order)
			s.spools.stdin.notify()
		case err := <-s.spools.stdin.broken:
			s.end(protocol.Stopped, s.Grace, "the rest of its stdin cannot be had: "+err.Error())
		case <-signals:
			s.end(protocol.Lost, s.Grace, shutDown)
		case <-deadline:
			if s.first == 0 && s.killAt != 0 && procfs.Uptime() > s.killAt+time.Second {
				return 0, &s.ending // The start hangs on a mount. The shim's exit ends it.
			}
		}
	}
}

const shutDown = "its shim was told to end, as when the host shuts down"

// detectHostShutdown waits briefly for the shim's own SIGTERM after the task died of one. A host's shutdown may signal
// the task first, and must not count as the task's failure.
func (s *shim) detectHostShutdown(exit syscall.WaitStatus, signals <-chan os.Signal) {
	if s.ending.Outcome == "" && (exit.Signal() == syscall.SIGTERM || exit.ExitStatus() == 128+int(syscall.SIGTERM)) {
		expired := time.After(4 * linger)
		select {
		case <-signals:
			s.end(protocol.Lost, 0, shutDown)
		case <-expired:
		}
	}
}

func (s *shim) applyOrder(order platform.Order) {
	s.Task.LeaseEnd = max(s.Task.LeaseEnd, order.LeaseEnd)
	if order.TimeLimit != nil {
		s.Task.Spec.TimeLimit = *order.TimeLimit
	}
	switch {
	case order.Kill:
		s.end(protocol.Lost, 0, "its host restarted, its lease ran out or the leader gave it up")
	case order.Stop:
		s.end(protocol.Stopped, s.Grace, "")
	case order.Move != nil && s.monitor != nil && s.ending.Outcome == "":
		s.monitor.order(*order.Move)
	case order.Move != nil && order.Move.To != 0 && s.monitor == nil:
		s.status.Progress = platform.Progress{Unsent: order.Move.To, Failure: "its job is not restartable"}
		_ = s.publish() // The leader gives up on a move that has no answer.
	}
}

func (s *shim) leaseOver(now time.Duration) bool {
	return s.Task.LeaseEnd != 0 && now >= s.Task.LeaseEnd
}

// enforce acts on the deadlines that have passed, and returns a channel that receives when it is due again.
func (s *shim) enforce() <-chan time.Time {
	now, wait := procfs.Uptime(), time.Hour
	limit := s.Task.Spec.TimeLimit
	counting := limit > 0 && (s.monitor == nil || s.state.PID != 0 && !s.state.Halted)
	if left := s.began + limit.Std() - s.state.Earlier - now; counting && left <= 0 {
		s.end(protocol.TimedOut, s.Grace, "it passed its time limit of "+limit.String())
	} else if counting {
		wait = min(wait, s.warn(left))
	}
	if s.leaseOver(now) {
		s.end(protocol.Lost, 0, "its lease ran out")
	} else if s.Task.LeaseEnd != 0 {
		wait = min(wait, s.Task.LeaseEnd-now, time.Second) // Timers stand still during suspension; leases do not.
	}
	if s.killAt != 0 && procfs.Uptime() >= s.killAt {
		s.kill()
		wait = min(wait, 100*time.Millisecond)
	} else if s.killAt != 0 {
		wait = min(wait, s.killAt-now)
	}
	return time.After(wait)
}

// end terminates the task, and schedules SIGKILL after grace. The first outcome and the earliest deadline win.
func (s *shim) end(outcome protocol.Outcome, grace time.Duration, message string) {
	deadline := procfs.Uptime() + grace
	if s.ending.Outcome != "" {
		s.killAt = min(s.killAt, deadline)
		return
	}
	s.ending, s.killAt = protocol.Result{Outcome: outcome, Message: message}, deadline
	if grace > 0 && s.first != 0 {
		s.terminate()
	}
}

// terminate asks the task to end. A monitor passes that on in its own way.
func (s *shim) terminate() {
	if s.monitor != nil {
		_ = syscall.Kill(s.first, syscall.SIGTERM) // It may have ended.
	} else {
		signalAll(syscall.SIGTERM)
	}
}

func (s *shim) kill() {
	s.Places.Group.Kill()
	signalAll(syscall.SIGKILL)
}

// signalAll signals every descendant of the shim.
func signalAll(sig syscall.Signal) {
	for pid, shim := range procfs.Real.Scan().Families(os.Getpid()) {
		if pid != shim {
			_ = syscall.Kill(pid, sig) // It may have ended.
		}
	}
}

func (s *shim) result(exit syscall.WaitStatus, runtime time.Duration) protocol.Result {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &used) // It fails only for bad arguments.
	group := s.Places.Group
	result := protocol.Result{
		Outcome: protocol.Exited, ExitCode: exit.ExitStatus(), Runtime: protocol.Duration(runtime),
		CPUTime:    protocol.Duration(cmp.Or(group.CPUTime(), time.Duration(used.Utime.Nano()+used.Stime.Nano()))),
		PeakMemory: cmp.Or(group.PeakMemory(), protocol.Bytes(used.Maxrss)*protocol.KiB),
	}
	result.CPUTime += protocol.Duration(s.status.Outside.CPUTime)
	result.PeakMemory = cmp.Or(s.status.Outside.PeakMemory, result.PeakMemory)
	if exit.Signaled() {
		result.ExitCode, result.Message = 128+int(exit.Signal()), "it was ended by "+unix.SignalName(exit.Signal())
	}
	switch {
	case s.ending.Outcome != "":
		result.Outcome, result.Message = s.ending.Outcome, s.ending.Message
	case group.RanOutOfMemory():
		result.Outcome, result.Message = platform.MemoryKill(result.ExitCode, s.Task.Spec.Memory)
	case s.state.Outcome != "":
		result.Outcome, result.Message = s.state.Outcome, s.state.Message
	case s.monitor != nil && s.state.PID == 0:
		result.Outcome, result.Message = protocol.HostFault, "its monitor ended before the task ran"
	}
	return result
}
