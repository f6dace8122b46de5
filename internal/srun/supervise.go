package srun

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// killWait is how long a rank has between SIGTERM and SIGKILL.
	killWait = 30 * time.Second
	// hostLossWait is how long a step that has lost a host waits to be ended with its job.
	hostLossWait = 5 * time.Minute
)

// supervision is the state of a step whose ranks run.
type supervision struct {
	*Step
	ranks []*rank
	code  int
	kill  <-chan time.Time
	// killed is set once ranks are killed for another's failure, and hostLost once a host has left the job.
	killed, hostLost bool
	// interrupted and terminated say which signals have come.
	interrupted, terminated bool
}

// supervise returns the highest exit code once all ranks have ended.
func (s *Step) supervise(ranks []*rank, ended <-chan *rank, signals <-chan os.Signal) int {
	v := supervision{Step: s, ranks: ranks}
	var expired <-chan time.Time
	if limit := s.asked.File.TimeLimit; limit > 0 && !s.outside {
		expired = time.After(limit.Std())
	}
	for left := len(ranks); left > 0; {
		select {
		case r := <-ended:
			left--
			v.ended(r)
		case <-expired:
			s.printError("step %d.%d has passed its time limit", s.job.ID, s.number)
			v.signalAll(syscall.SIGTERM)
			v.kill = time.After(killWait)
		case <-v.kill:
			v.signalAll(syscall.SIGKILL)
		case received := <-signals:
			if signal, _ := received.(syscall.Signal); !v.forwardSignal(signal) {
				return 128 + int(signal) // Hanging up ends the ranks, even on a host that does not answer.
			}
		}
	}
	if v.hostLost && !v.terminated {
		s.awaitJobEnd(signals)
	}
	return v.code
}

func (v *supervision) signalAll(signal syscall.Signal) {
	for _, r := range v.ranks {
		sendAsync(r, signaled, signal)
	}
}

func (v *supervision) ended(r *rank) {
	if !v.killed || r.exit.Signal != syscall.SIGKILL { // Those must not hide the code for which they were killed.
		v.code = max(v.code, r.exit.Code)
	}
	v.report(r)
	v.hostLost = v.hostLost || r.exit.Stopped
	wait, _ := strconv.Atoi(v.asked.Given["wait"])
	strict := v.asked.Has("kill-on-bad-exit") && v.asked.Given["kill-on-bad-exit"] != "0"
	if !v.killed && (r.failure != nil || strict && r.exit.Code != 0 && !r.exit.Stopped) {
		v.killed = true
		v.signalAll(syscall.SIGKILL)
	} else if wait > 0 && v.kill == nil {
		v.kill = time.After(time.Duration(wait) * time.Second)
	}
}

// forwardSignal reports false for a signal at which the step gives up.
func (v *supervision) forwardSignal(signal syscall.Signal) bool {
	switch {
	case signal == syscall.SIGWINCH:
		sendAsync(v.ranks[0], resized, sizeOf(v.Stdin))
	case signal == syscall.SIGINT && v.interrupted, v.outside && (signal == syscall.SIGHUP || signal == syscall.SIGTERM):
		return false
	default:
		v.interrupted = v.interrupted || signal == syscall.SIGINT
		v.terminated = v.terminated || signal == syscall.SIGTERM
		v.signalAll(signal)
	}
	return true
}

// awaitJobEnd blocks after the loss of a host, until the cluster notices and ends the job. Otherwise the script would
// fail or continue by itself, and the job would not be retried.
func (s *Step) awaitJobEnd(signals <-chan os.Signal) {
	timeUp := time.After(hostLossWait)
	for !s.outside {
		select {
		case <-timeUp:
			return
		case signal := <-signals:
			if signal == syscall.SIGTERM || signal == syscall.SIGINT || signal == syscall.SIGHUP {
				return
			}
		}
	}
}

func (s *Step) report(r *rank) {
	place := fmt.Sprintf("%s: task %d", s.job.Hosts[r.Host].Name, r.Number)
	switch name := r.exit.Signal.String(); {
	case r.failure != nil:
		s.printError("%s: %v", place, r.failure)
	case s.Shell:
	case r.exit.Signal != 0:
		s.printError("%s: %s", place, strings.ToUpper(name[:1])+name[1:])
	case r.exit.Code != 0:
		s.printError("%s: Exited with exit code %d", place, r.exit.Code)
	}
}

func (s *Step) printError(format string, args ...any) {
	program, end := "srun", "\n"
	if s.Shell {
		program = "hepor"
	}
	if s.asked.Has("pty") {
		end = "\r\n"
	}
	s.outputs.mu.Lock()
	defer s.outputs.mu.Unlock()
	fmt.Fprintf(s.Stderr, program+": error: "+format+end, args...)
}
