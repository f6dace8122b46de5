package shim

import (
	"fmt"
	"os"
	"sync"
	"time"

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
			s.files[i].copy(&spool{file: file, room: int(protocol.MaxOutput) - len(cutNotice)}, s.readers[i])
			_ = file.Close()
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

// spool never fails a write, so that neither the cap nor a full disk blocks or kills the task.
type spool struct {
	file *os.File
	// room is negative once the stream has been cut.
	room int
	// lost counts the bytes that the disk has refused since it last took any.
	lost int
}

func (s *spool) Write(data []byte) (int, error) {
	if s.room < 0 {
		return len(data), nil
	}
	if s.lost > 0 && s.put(fmt.Appendf(nil, "\n[hepor: the host's disk refused %d bytes here]\n", s.lost)) == 0 {
		s.lost = 0
	}
	s.lost += s.put(data)
	announce(NewOutput)
	return len(data), nil
}

// put writes what there is room for, and returns how much of that the disk refused.
func (s *spool) put(data []byte) (refused int) {
	if s.room < 0 {
		return 0
	}
	fits := data[:min(len(data), s.room)]
	written, _ := s.file.Write(fits)
	if s.room -= written; s.room == 0 && written < len(data) {
		_, _ = s.file.WriteString(cutNotice)
		s.room = -1
	}
	return len(fits) - written
}
