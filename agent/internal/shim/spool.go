package shim

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/protocol"
)

var cutNotice = fmt.Sprintf("\n[hepor: this stream has reached %v; the rest is dropped]\n", protocol.MaxOutput)

// spools copy a task's two streams from pipes to files.
type spools struct {
	readers, writers [2]*os.File
	copying          sync.WaitGroup
	// files and errors, the writer that is the task's stderr, are set for a Slurm script.
	files  [2]userFile
	errors *os.File
}

func openSpools(owner account.Account) (*spools, error) {
	s := new(spools)
	for i, stream := range []protocol.Stream{protocol.Stdout, protocol.Stderr} {
		file, err := os.OpenFile(string(stream), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return nil, err
		}
		if s.readers[i], s.writers[i], err = os.Pipe(); err != nil {
			return nil, err
		}
		// Only a pipe's owner may open it anew, as "echo > /dev/stderr" does.
		if err := s.writers[i].Chown(int(owner.UID), -1); err != nil {
			return nil, err
		}
		s.copying.Go(func() {
			to := &spool{file: file, room: int(protocol.MaxOutput) - len(cutNotice)}
			s.files[i].copy(to, s.readers[i])
			to.close()
		})
	}
	return s, nil
}

// drain returns once the spools are complete. The deadline is for a pipe that the task passed to an outside process.
func (s *spools) drain() {
	for i := range s.writers {
		_ = s.writers[i].Close()
		_ = s.readers[i].SetReadDeadline(time.Now().Add(10 * time.Second))
	}
	s.copying.Wait()
}

// A spool leaves diskReserve free, so that the agent can still record the task's end. Meanwhile up to maxHeld waits in
// memory.
const diskReserve, maxHeld = 4 * protocol.MiB, int(256 * protocol.KiB)

// spool never fails a write, so that neither the cap nor a full disk blocks or kills the task.
type spool struct {
	file *os.File
	// room is negative once the stream has been cut.
	room int
	// held is what the disk has yet to take, and lost counts the bytes after it that found no place.
	held []byte
	lost int
}

func (s *spool) Write(data []byte) (int, error) {
	if s.room < 0 && len(s.held) == 0 {
		return len(data), nil
	}
	s.flush(diskReserve)
	if s.lost > 0 || len(s.held)+len(data) > maxHeld {
		s.lost += len(data)
	} else {
		s.hold(data)
		s.flush(diskReserve)
	}
	return len(data), nil
}

// hold takes what is under the cap.
func (s *spool) hold(data []byte) {
	if len(data) <= s.room {
		s.held, s.room = append(s.held, data...), s.room-len(data)
	} else if s.room >= 0 {
		s.held, s.room = append(append(s.held, data[:s.room]...), cutNotice...), -1
	}
}

// flush writes what is held, and then says what was lost, unless the disk has less than reserve.
func (s *spool) flush(reserve protocol.Bytes) (err error) {
	for len(s.held) > 0 && err == nil && s.diskHas(reserve) {
		var written int
		written, err = s.file.Write(s.held)
		if s.held = s.held[:copy(s.held, s.held[written:])]; err == nil && s.lost > 0 {
			s.hold(fmt.Appendf(nil, "\n[hepor: the host's disk was full; %d bytes are missing here]\n", s.lost))
			s.lost = 0
		}
		announce(NewOutput)
	}
	return err
}

func (s *spool) diskHas(room protocol.Bytes) bool {
	var disk unix.Statfs_t
	if unix.Fstatfs(int(s.file.Fd()), &disk) != nil || disk.Blocks == 0 {
		return true
	}
	if os.Geteuid() == 0 {
		disk.Bavail = disk.Bfree
	}
	return protocol.Bytes(disk.Bavail)*protocol.Bytes(disk.Bsize) >= room
}

// close waits for room, as the task's result would have to, for as long as anybody could read the spool.
func (s *spool) close() {
	for err := s.flush(0); errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT); err = s.flush(0) {
		if _, gone := os.Stat(s.file.Name()); gone != nil {
			break
		}
		time.Sleep(time.Second)
	}
	_ = s.file.Close()
}
