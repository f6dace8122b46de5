package checkpoint

import (
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// request is what one start of a task has been asked for: to write its checkpoint and exit.
//
// Nothing outside a task can tell whether its folder is whole, so only its own exit says so. The grace therefore bounds
// how long a move waits, and never ends the task.
type request struct {
	// signalled stays set when the move fails, since a signal cannot be taken back.
	signalled bool
	// target is the connection of the move. It stays open after the grace until the leader has called the move off, so
	// that the other host reports no fault of its own.
	target net.Conn
	// grace is set while the move waits for the task.
	grace <-chan time.Time
}

func (r *request) awaited() bool { return r.grace != nil }

// abandon lets go of the move, if there is one.
func (r *request) abandon() {
	if r.target != nil {
		_ = r.target.Close()
	}
	r.target, r.grace = nil, nil
}

// crashSignals end a program wherever it is. None of them can be a job's restart signal.
var crashSignals = []syscall.Signal{
	syscall.SIGKILL, syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGABRT, syscall.SIGILL, syscall.SIGFPE, syscall.SIGTRAP,
	syscall.SIGSYS, syscall.SIGXCPU, syscall.SIGXFSZ,
}

// crashed reports whether a task's end leaves no reason to trust its folder. A shell and Docker both pass on a fatal
// signal as an exit code.
func crashed(result protocol.Result) bool {
	return result.Outcome == protocol.OutOfMemory || slices.Contains(crashSignals, syscall.Signal(result.ExitCode-128))
}
