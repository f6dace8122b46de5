package checkpoint

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"time"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/protocol"
)

// Variable names the folder in a task's environment.
const Variable = "HEPOR_CHECKPOINT"

// The sender writes the task's runtime so far, the archive and completeMark. The receiver answers with completeMark, or
// an error message.
const (
	completeMark = "whole\n"
	stallTimeout = time.Minute
)

// Folder holds a task's checkpoint. It is read and written only with its owner's rights.
type Folder struct {
	root  *os.Root
	owner account.Account
	limit protocol.Bytes
}

// MakeFolder creates an empty one that may grow to limit.
func MakeFolder(path string, owner account.Account, limit protocol.Bytes) (*Folder, error) {
	if err := os.Mkdir(path, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &Folder{root, owner, limit}, os.Chown(path, int(owner.UID), int(owner.GID))
}

// send returns nil only if the other host has all of the folder. It closes conn.
func (f *Folder) send(conn net.Conn, ran time.Duration) error {
	defer conn.Close()
	out := bufio.NewWriterSize(deadlineConn{conn}, 64<<10)
	_ = binary.Write(out, binary.BigEndian, ran) // Flush reports what fails.
	err := shim.As(f.owner, func() error { return pack(f.root, out, f.limit) })
	if _, broken := errors.AsType[*net.OpError](err); err != nil && !broken {
		return withoutName(err)
	}
	if err == nil {
		_, _ = out.WriteString(completeMark)
		err = out.Flush()
	}
	// A receiver that has hung up early has said why.
	answer, silent := bufio.NewReader(io.LimitReader(deadlineConn{conn}, 512)).ReadString('\n')
	switch {
	case silent != nil:
		return errors.Join(err, silent)
	case answer != completeMark:
		return fmt.Errorf("the other host refused it: %q", strings.TrimSpace(answer))
	}
	return nil
}

// receive returns the task's runtime on other hosts. It closes conn.
func (f *Folder) receive(conn net.Conn) (ran time.Duration, err error) {
	defer conn.Close()
	// The first bytes have no deadline, since the task may take all of its grace.
	err = binary.Read(conn, binary.BigEndian, &ran)
	in := bufio.NewReaderSize(deadlineConn{conn}, 64<<10)
	if err == nil {
		err = withoutName(shim.As(f.owner, func() error { return unpack(f.root, in, f.limit) }))
	}
	if err == nil {
		// An archive that is cut between two files looks complete.
		if end, _ := in.Peek(len(completeMark)); string(end) != completeMark {
			err = io.ErrUnexpectedEOF
		}
	}
	answer := completeMark
	if err != nil {
		answer = err.Error() + "\n"
	}
	_, _ = io.WriteString(deadlineConn{conn}, answer) // A sender that does not hear it calls the move off.
	return max(ran, 0), err
}

// withoutName keeps the names of a user's files out of messages that every user sees.
func withoutName(err error) error {
	if failure, named := errors.AsType[*fs.PathError](err); named {
		return fmt.Errorf("%s a file: %w", failure.Op, failure.Err)
	}
	if failure, named := errors.AsType[*os.LinkError](err); named {
		return fmt.Errorf("make a link: %w", failure.Err)
	}
	return err
}

// deadlineConn is a connection that fails when it stalls.
type deadlineConn struct{ conn net.Conn }

func (c deadlineConn) Read(data []byte) (int, error) {
	_ = c.conn.SetReadDeadline(time.Now().Add(stallTimeout)) // It fails only where the read does.
	return c.conn.Read(data)
}

func (c deadlineConn) Write(data []byte) (int, error) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(stallTimeout))
	return c.conn.Write(data)
}
