package shim

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/segment"
	"github.com/heporcloud/hepor/protocol"
)

// spools copy a task's two streams from pipes to files, and its stdin the other way.
type spools struct {
	stdin            *stdin
	readers, writers [2]*os.File
	copying          sync.WaitGroup
	// printed is set by the end of copying.
	printed [2]protocol.Bytes
	// pid is that of the task's program, if it has begun, and draining is set once nothing of the task is left.
	pid      atomic.Int64
	draining atomic.Bool
	// files and errors, the writer that is the task's stderr, are set for a Slurm script.
	files  [2]userFile
	errors *os.File
}

// sink keeps a stream. It never fails a write, and close returns how much was written to it.
type sink interface {
	io.Writer
	close() protocol.Bytes
}

func openSpools(task *platform.Task) (s *spools, err error) {
	s = new(spools)
	for i, stream := range []protocol.Stream{protocol.Stdout, protocol.Stderr} {
		to, err := s.openSink(segment.Stream(stream), task.Spec.Attach != nil)
		if err != nil {
			return nil, err
		}
		s.readers[i], s.writers[i], err = os.Pipe()
		if err != nil {
			return nil, err
		}
		// Only a pipe's owner may open it anew, as "echo > /dev/stderr" does.
		if err := s.writers[i].Chown(int(task.Account.UID), -1); err != nil {
			return nil, err
		}
		s.copying.Go(func() {
			s.files[i].copy(to, io.MultiReader(untilDeadline{s.readers[i]}, &leftover{pipe: s.readers[i]}))
			s.printed[i] = to.close()
		})
	}
	s.stdin, err = openStdin(task)
	return s, err
}

func (s *spools) openSink(stream segment.Stream, attached bool) (sink, error) {
	file, err := os.OpenFile(string(stream), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if !attached {
		return &spool{file: file, room: int(protocol.MaxOutput)}, nil
	}
	to, err := stream.Append()
	return &attachedSpool{to: to, ended: s.ended}, errors.Join(err, file.Close())
}

func (s *spools) ended() bool {
	pid := int(s.pid.Load())
	return s.draining.Load() || pid > 0 && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

// untilDeadline ends at its pipe's read deadline.
type untilDeadline struct{ pipe *os.File }

func (u untilDeadline) Read(data []byte) (int, error) {
	n, err := u.pipe.Read(data)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}

// leftover reads what a pipe holds at the first Read, which a slow disk may have kept there past the deadline.
type leftover struct {
	pipe *os.File
	rest io.Reader
}

func (l *leftover) Read(data []byte) (int, error) {
	if l.rest == nil {
		raw, err := l.pipe.SyscallConn()
		if err != nil {
			return 0, err
		}
		var count int
		_ = raw.Control(func(fd uintptr) { count, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) }) // Then it has none.
		_ = l.pipe.SetReadDeadline(time.Time{})
		l.rest = io.LimitReader(l.pipe, int64(count))
	}
	return l.rest.Read(data)
}

// drain returns once the spools are complete. The deadline is for a pipe that the task passed to an outside process.
func (s *spools) drain() *protocol.Streams {
	s.draining.Store(true)
	for i := range s.writers {
		_ = s.writers[i].Close()
		_ = s.readers[i].SetReadDeadline(time.Now().Add(10 * time.Second))
	}
	s.copying.Wait()
	return &protocol.Streams{Stdout: s.printed[0], Stderr: s.printed[1], Stdin: s.stdin.intact.Load()}
}

// A spool leaves diskReserve free, so that the agent can still record the task's end. Up to maxHeld bytes wait in
// memory meanwhile.
const diskReserve, maxHeld = 4 * protocol.MiB, int(256 * protocol.KiB)

// spool drops what it cannot keep, so that neither the cap nor a full disk blocks or kills the task.
type spool struct {
	file    *os.File
	printed protocol.Bytes
	// room is what the cap leaves.
	room int
	// held is what the disk has yet to take.
	held []byte
	// marked is the last loss that the agent has been told of.
	marked protocol.LossCause
}

func (s *spool) Write(data []byte) (int, error) {
	s.printed += protocol.Bytes(len(data))
	s.flush(diskReserve)
	kept := data[:min(len(data), s.room)]
	if len(s.held)+len(kept) > maxHeld {
		s.mark(protocol.LossHostDisk)
		return len(data), nil
	}
	s.held, s.room = append(s.held, kept...), s.room-len(kept)
	s.flush(diskReserve)
	if len(kept) < len(data) {
		s.mark(protocol.LossLimit)
	}
	return len(data), nil
}

// mark may fail, for the count of what was printed shows the loss as well, though not its cause.
func (s *spool) mark(cause protocol.LossCause) {
	if s.marked != cause && segment.Stream(s.file.Name()).Mark(string(cause)) == nil {
		s.marked = cause
		notifyAgent(NewOutput)
	}
}

// flush writes what is held, unless the disk has less than reserve.
func (s *spool) flush(reserve protocol.Bytes) (err error) {
	if len(s.held) > 0 && diskHas(reserve) {
		var written int
		written, err = s.file.Write(s.held)
		s.held = s.held[:copy(s.held, s.held[written:])]
		notifyAgent(NewOutput)
	}
	return err
}

// diskHas asks about the attempt's folder, in which the shim runs.
func diskHas(room protocol.Bytes) bool {
	var disk unix.Statfs_t
	if unix.Statfs(".", &disk) != nil || disk.Blocks == 0 {
		return true
	}
	if os.Geteuid() == 0 {
		disk.Bavail = disk.Bfree
	}
	return protocol.Bytes(disk.Bavail)*protocol.Bytes(disk.Bsize) >= room
}

// shouldRetryWrite reports whether a write failed because the disk is full, and the attempt's folder still exists.
func shouldRetryWrite(err error) bool {
	if !errors.Is(err, unix.ENOSPC) && !errors.Is(err, unix.EDQUOT) {
		return false
	}
	_, gone := os.Stat(statusFile)
	return gone == nil
}

// close waits until the disk takes the rest. The task's result would need disk space too.
func (s *spool) close() protocol.Bytes {
	for shouldRetryWrite(s.flush(0)) {
		time.Sleep(time.Second)
	}
	_ = s.file.Close()
	return s.printed
}
