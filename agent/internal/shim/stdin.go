package shim

import (
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/segment"
	"github.com/heporcloud/hepor/protocol"
)

// stdin copies the client's stdin from the agent's spool to the task.
type stdin struct {
	// reader is the task's: the other end of writer, or else the null device.
	reader, writer *os.File
	// grown is signalled when the agent may have added data.
	grown chan struct{}
	// broken receives if the rest cannot be had.
	broken chan error
	// intact is set unless the task has been given an end of input that did not come from the client.
	intact atomic.Bool
}

func openStdin(task *platform.Task) (in *stdin, err error) {
	in = &stdin{grown: make(chan struct{}, 1), broken: make(chan error, 1)}
	if !task.Stdin {
		in.reader, err = os.Open(os.DevNull)
		return in, err
	}
	in.reader, in.writer, err = os.Pipe()
	if err != nil {
		return nil, err
	}
	// Only a pipe's owner may open it anew, as "cat /dev/stdin" does.
	if err := in.writer.Chown(int(task.Account.UID), -1); err != nil {
		return nil, err
	}
	in.intact.Store(true)
	go func() {
		if err := in.feed(task.Spec.Attach.Terminal); err != nil {
			in.broken <- err
		} else {
			_ = in.writer.Close()
		}
	}()
	return in, nil
}

func (in *stdin) notify() {
	select {
	case in.grown <- struct{}{}:
	default:
	}
}

// feed returns nil if the pipe is to be closed.
func (in *stdin) feed(terminal bool) error {
	spool := segment.Stream(platform.Stdin)
	for offset := protocol.Bytes(0); ; {
		// A mark follows the last data, so it is looked for first.
		ended, abandoned := spool.Marked(platform.StdinEnded), spool.Marked(platform.StdinAbandoned)
		data, err := spool.Read(offset)
		switch {
		case err != nil:
			return err
		case len(data) > 0:
			if _, closed := in.writer.Write(data); closed != nil {
				return nil //nolint:nilerr // The task wants no more.
			}
			offset += protocol.Bytes(len(data))
		case ended:
			return nil
		case abandoned && !terminal:
			return errors.New("its client has gone")
		case abandoned:
			in.intact.Store(false)
			return nil
		default:
			poll := time.After(5 * time.Second) // An agent may have died between its write and its order.
			select {
			case <-in.grown:
			case <-poll:
			}
		}
	}
}
