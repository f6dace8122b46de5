// Package checkpoint moves a process or a container by restarting it, as wire.Move describes. It runs in the
// attempt's monitor, so a move goes on while the agent is down. It knows nothing of how a task is started.
package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/cgroup"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/internal/peer"
	"github.com/heporcloud/hepor/protocol"
)

var (
	stopped           = protocol.Result{Outcome: protocol.Stopped}
	errNotRestartable = errors.New("its job is not restartable")
)

// maxLateCheckpoints bounds the restarts caused by moves for which the task was too slow. Without it, a task that
// ignores the signal would be restarted every time it finished.
const maxLateCheckpoints = 3

type supervisor struct {
	link   *shim.Link
	folder *Folder
	state  shim.State
	// wanted is the agent's last order, and tried the last attempt to which a move was begun.
	wanted platform.Move
	tried  protocol.AttemptID
	// began is when the task first ran here.
	began time.Duration
	// lateCheckpoints counts the times that the task exited only after its move had been given up.
	lateCheckpoints int
}

// Supervise runs the task, moves it when ordered, and returns the monitor's exit code. folder is nil unless the job is
// Restartable.
func Supervise(link *shim.Link, folder *Folder, start shim.Starter) int {
	s := &supervisor{link: link, folder: folder}
	result := s.run(start)
	s.state.Outcome, s.state.Message = result.Outcome, result.Message
	link.Report(s.state)
	return result.ExitCode
}

// Fail ends a monitor that could not prepare its task, and returns its exit code.
func Fail(link *shim.Link, err error) int {
	state := shim.State{Outcome: protocol.HostFault, Message: err.Error()}
	if errors.As(err, new(platform.JobError)) {
		state.Outcome = protocol.NotStarted
	}
	link.Report(state)
	return platform.CannotRun
}

func (s *supervisor) run(start shim.Starter) protocol.Result {
	if s.link.Task.Receive != nil {
		if err := s.receive(); err != nil {
			return protocol.Result{
				Outcome: protocol.HostFault, ExitCode: platform.CannotRun, Message: "receive the task: " + err.Error(),
			}
		}
	}
	for len(s.link.Stop) == 0 {
		task, failure := start()
		if failure != nil {
			return s.failedStart(*failure)
		}
		s.began = cmp.Or(s.began, procfs.Uptime())
		s.state.PID, s.state.Halted, s.state.Outside.Group = task.PID, false, task.Group
		s.link.Report(s.state)
		result, asked := s.superviseRun(task)
		if result.Outcome == protocol.Lost {
			return result // The task may be alive in its group, which is how the shim finds it.
		}
		outside := &s.state.Outside
		outside.Group, outside.CPUTime = cgroup.Group{}, outside.CPUTime+result.CPUTime.Std()
		outside.PeakMemory = max(outside.PeakMemory, result.PeakMemory)
		switch {
		case !asked.signalled:
			return result
		case crashed(result):
			return afterCrash(result)
		case !asked.awaited():
			s.lateCheckpoints++
			asked.abandon()
		case !s.sendCheckpoint(asked.target):
			return stopped
		}
	}
	return stopped
}

// afterCrash marks as Lost, and so to be retried, a task that may have died while writing its checkpoint. One that
// exceeded its memory limit keeps that outcome.
func afterCrash(result protocol.Result) protocol.Result {
	if result.Outcome != protocol.OutOfMemory {
		result.Outcome = protocol.Lost
		result.Message = fmt.Sprintf("it was ended by %s while it wrote its checkpoint, which was discarded",
			unix.SignalName(unix.Signal(result.ExitCode-128)))
	}
	return result
}

// failedStart makes a failed restart the host's fault, since the task has run before. The reason goes to the task's own
// stderr, because it may quote the job and every user sees a host's faults.
func (s *supervisor) failedStart(failure protocol.Result) protocol.Result {
	if s.began == 0 && s.link.Task.Receive == nil {
		return failure
	}
	fmt.Fprintf(os.Stderr, "[hepor: %s]\n", failure.Message)
	failure.Outcome, failure.Message = protocol.HostFault, "it could not be started again; its stderr says why"
	if s.began != 0 {
		failure.Outcome = protocol.Lost
	}
	return failure
}

// receive returns nil once the checkpoint has arrived and the agent has ordered the task to resume.
func (s *supervisor) receive() error {
	reception := s.link.Task.Receive
	if s.folder == nil || reception.Live {
		return errors.New("only a restartable job can come to a process or container, and not live")
	}
	listener, err := peer.Listen(reception.Address, reception.Key)
	if err != nil {
		return err
	}
	defer listener.Close()
	s.state.Progress.Listening = listener.Address()
	s.link.Report(s.state)
	var earlier time.Duration
	var arrival chan error
	peers, resume, arrived := listener.Peer, false, false
	for !resume || !arrived {
		select {
		case conn := <-peers:
			peers, arrival = nil, make(chan error, 1)
			go func() {
				var err error
				earlier, err = s.folder.receive(conn)
				arrival <- err
			}()
		case err := <-arrival:
			if err != nil {
				return err
			}
			arrived = true
		case s.wanted = <-s.link.Moves:
			resume = !s.wanted.Receive
			if resume && arrival == nil {
				return errors.New("it was told to go on, but its checkpoint has not come")
			}
		case <-s.link.Stop:
			return errors.New("it was stopped")
		}
	}
	s.state.Earlier = earlier
	return nil
}

// dialResult is the outcome of connecting to the host that is to receive the task.
type dialResult struct {
	conn net.Conn
	err  error
}

// superviseRun waits for one run of the task to end, and returns its result and the checkpoint request in force. It
// connects to a move's target before it signals the task, so an unreachable target does not interrupt the task.
func (s *supervisor) superviseRun(task *shim.Running) (result protocol.Result, asked request) {
	var dialling <-chan dialResult
	for stopping := false; ; {
		move := s.wanted
		if move.To != s.tried {
			asked.abandon()
		}
		if dialling == nil && !stopping && move.To != 0 && move.To != s.tried && len(move.Key) > 0 {
			s.tried, dialling = move.To, s.dial(move)
		}
		select {
		case result = <-task.Ended:
			if stopping {
				return result, request{}
			}
			if dialling != nil && asked.signalled {
				// The task has answered an earlier move, and its checkpoint serves this one.
				s.requestCheckpoint(task, <-dialling, &asked, false)
			}
			return result, asked
		case <-s.link.Stop:
			stopping = true
			task.Terminate()
		case s.wanted = <-s.link.Moves:
		case call := <-dialling:
			dialling = nil
			s.requestCheckpoint(task, call, &asked, stopping)
		case <-asked.grace:
			asked.grace = nil
			s.reportUnsent(fmt.Errorf("it had not finished its checkpoint after its grace of %v; raise restartable.grace",
				s.link.Task.Spec.Restartable.Grace))
		}
	}
}

// requestCheckpoint starts the grace period of a move once its target is connected. It signals each run of a task only
// once, since a second signal could interrupt the writing.
func (s *supervisor) requestCheckpoint(task *shim.Running, call dialResult, asked *request, stopping bool) {
	restart := s.link.Task.Spec.Restartable
	switch {
	case call.err != nil:
		s.reportUnsent(call.err)
	case s.wanted.To == s.tried && !stopping && (asked.signalled || task.Signal(unix.SignalNum("SIG"+restart.Signal))):
		*asked = request{signalled: true, target: call.conn, grace: time.After(restart.Grace.Std())}
	default:
		asked.target = call.conn
		s.reportUnsent(errors.New("the task was ending, or ignores its signal"))
	}
}

func (s *supervisor) dial(move platform.Move) <-chan dialResult {
	outcome := make(chan dialResult, 1)
	switch {
	case s.folder == nil:
		outcome <- dialResult{err: errNotRestartable}
	case s.lateCheckpoints >= maxLateCheckpoints:
		outcome <- dialResult{err: fmt.Errorf("it has been too late for %d moves, and stays; raise restartable.grace",
			s.lateCheckpoints)}
	case move.Live:
		outcome <- dialResult{err: errors.New("only a VM can move live")}
	default:
		go func() {
			conn, err := peer.Dial(context.Background(), move.Address, move.Key)
			if err != nil {
				err = fmt.Errorf("reach the other host: %w", err)
			}
			outcome <- dialResult{conn, err}
		}()
	}
	return outcome
}

func (s *supervisor) reportUnsent(err error) {
	s.state.Progress.Unsent, s.state.Progress.Failure = s.tried, err.Error()
	s.link.Report(s.state)
}

// sendCheckpoint sends the checkpoint of a task that has ended, and reports whether the task is to start again here.
func (s *supervisor) sendCheckpoint(target net.Conn) (again bool) {
	halted := procfs.Uptime()
	s.state.Halted = true
	s.link.Report(s.state)
	// The time limit does not count the wait.
	defer func() { s.state.Earlier -= procfs.Uptime() - halted }()
	if s.wanted.To != s.tried {
		_ = target.Close()
		return true
	}
	sending, ran := make(chan error, 1), s.state.Earlier+halted-s.began
	go func(outcome chan<- error) { outcome <- s.folder.send(target, ran) }(sending)
	for s.wanted.To == s.tried {
		select {
		case err := <-sending:
			sending = nil
			if err != nil {
				s.reportUnsent(fmt.Errorf("send the checkpoint: %w", err))
				return true
			}
			s.state.Progress.Sent = s.tried
			s.link.Report(s.state)
		case s.wanted = <-s.link.Moves:
		case <-s.link.Stop:
			return false
		}
	}
	if sending != nil {
		_ = target.Close()
		<-sending //nolint:errcheck // The move is off, however far it got.
	}
	return true
}
