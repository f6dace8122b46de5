package step

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/internal/slurm"
)

// rank is the client's side of one.
type rank struct {
	slurm.Rank
	wire    *wire
	outlets [2]*outlet
	// launched closes once other frames may be sent, and done once exit and failure are set.
	launched, done chan struct{}
	taken          chan struct{}
	exit           exit
	failure        error
}

func newRank(place slurm.Rank) *rank {
	return &rank{Rank: place, launched: make(chan struct{}), done: make(chan struct{}), taken: make(chan struct{}, 1)}
}

func (r *rank) hangUp() {
	if r.wire != nil {
		_ = r.wire.Close()
	}
}

func (r *rank) run(l launch, reads bool) {
	defer close(r.done)
	defer r.hangUp()
	r.failure = sendValue(r.wire, start, l)
	close(r.launched)
	if !reads {
		go r.wire.send(input, nil) //nolint:errcheck // A failure shows in what is received.
	}
	for over := false; r.failure == nil && !over; {
		switch k, data, err := r.wire.receive(); {
		case err != nil:
			r.exit.Stopped = true
			r.failure = fmt.Errorf("the connection was lost, as when the job is killed or the host fails (%w)", err)
		case k == stdout:
			r.failure = r.outlets[0].write(data)
		case k == stderr:
			r.failure = r.outlets[1].write(data)
		case k == taken && reads:
			r.taken <- struct{}{}
		case k == exited:
			r.exit, over = decoded[exit](data), true
		}
	}
	if r.failure = cmp.Or(r.failure, r.outlets[0].write(nil), r.outlets[1].write(nil)); r.failure != nil {
		r.exit.Code = max(r.exit.Code, 1)
	}
}

// tell never waits, for a host may hang.
func tell[T any](r *rank, k kind, value T) {
	go func() {
		<-r.launched
		_ = sendValue(r.wire, k, value) // It may have ended.
	}()
}

// feed copies the source to each rank, at the pace of the slowest that still runs.
func feed(source io.Reader, ranks []*rank) {
	chunk := make([]byte, chunkBytes)
	for alive := len(ranks); alive > 0; {
		n, err := source.Read(chunk)
		if n == 0 && err == nil {
			continue
		}
		for _, r := range ranks {
			<-r.launched
			_ = r.wire.send(input, chunk[:n]) // It may have ended.
		}
		if alive = 0; n == 0 {
			return
		}
		for _, r := range ranks {
			select {
			case <-r.taken:
				alive++
			case <-r.done:
			}
		}
	}
}

const (
	// killWait is how long a rank has between SIGTERM and SIGKILL.
	killWait = 30 * time.Second
	// verdictWait is how long a step that has lost a host waits to be ended with its job.
	verdictWait = 5 * time.Minute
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
			s.complain("step %d.%d has passed its time limit", s.job.ID, s.number)
			v.signalAll(syscall.SIGTERM)
			v.kill = time.After(killWait)
		case <-v.kill:
			v.signalAll(syscall.SIGKILL)
		case received := <-signals:
			if signal, _ := received.(syscall.Signal); !v.passOn(signal) {
				return 128 + int(signal) // Hanging up ends the ranks, even on a host that does not answer.
			}
		}
	}
	if v.hostLost && !v.terminated {
		s.awaitVerdict(signals)
	}
	return v.code
}

func (v *supervision) signalAll(signal syscall.Signal) {
	for _, r := range v.ranks {
		tell(r, signaled, signal)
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

// passOn reports false for a signal at which the step gives up.
func (v *supervision) passOn(signal syscall.Signal) bool {
	switch {
	case signal == syscall.SIGWINCH:
		tell(v.ranks[0], resized, sizeOf(v.Stdin))
	case signal == syscall.SIGINT && v.interrupted, v.outside && (signal == syscall.SIGHUP || signal == syscall.SIGTERM):
		return false
	default:
		v.interrupted = v.interrupted || signal == syscall.SIGINT
		v.terminated = v.terminated || signal == syscall.SIGTERM
		v.signalAll(signal)
	}
	return true
}

// awaitVerdict keeps a script from failing, or going on, before the cluster has noticed the loss of a host. The job
// would otherwise end by its own doing, and not be run again.
func (s *Step) awaitVerdict(signals <-chan os.Signal) {
	for timeUp := time.After(verdictWait); !s.outside; {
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
		s.complain("%s: %v", place, r.failure)
	case s.Shell:
	case r.exit.Signal != 0:
		s.complain("%s: %s", place, strings.ToUpper(name[:1])+name[1:])
	case r.exit.Code != 0:
		s.complain("%s: Exited with exit code %d", place, r.exit.Code)
	}
}

func (s *Step) complain(format string, args ...any) {
	program, end := "srun", "\n"
	if s.Shell {
		program = "hepor"
	}
	if s.asked.Has("pty") {
		end = "\r\n"
	}
	s.outlets.mu.Lock()
	defer s.outlets.mu.Unlock()
	fmt.Fprintf(s.Stderr, program+": error: "+format+end, args...)
}
