package checkpoint

import (
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// request is the state of asking one run of a task to write its checkpoint and exit.
//
// Only the task's own exit shows that its checkpoint is complete. So the grace period limits how long a move waits, and
// never kills the task.
type request struct {
	// signalled stays set when the move fails, since a signal cannot be taken back.
	signalled bool
	// target is the connection of the move. After the grace period it stays open until the leader cancels the move, so
	// that the other host does not report a fault of its own.
	target net.Conn
	// grace is set while the move waits for the task.
	grace <-chan time.Time
}

func (r *request) awaited() bool { return r.grace != nil }

// abandon closes the move's connection, if there is one.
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
