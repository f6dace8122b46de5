package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// keptStdin is how much a job of one task keeps in memory, for a new leader or a new attempt that asks again.
	keptStdin = 16 * protocol.MiB
	readAhead = 4 * protocol.MaxChunk
)

// stdinReader reads the client's stdin on demand, at most readAhead beyond what tasks have asked for. A nil stdinReader
// is an empty stdin.
type stdinReader struct {
	terminal bool
	// grown is signalled after each read, and asked whenever wanted has risen.
	grown, asked chan struct{}

	mu           sync.Mutex
	log          stdinLog
	size, wanted protocol.Bytes
	ended        bool
	err          error
}

// stdinLog keeps what has been read.
type stdinLog interface {
	io.WriteCloser
	io.ReaderAt
}

func readStdin(ctx context.Context, from io.Reader, spec *protocol.JobSpec) *stdinReader {
	s := &stdinReader{
		terminal: spec.Attach != nil && spec.Attach.Terminal, log: new(tailLog),
		grown: make(chan struct{}, 1), asked: make(chan struct{}, 1),
	}
	if spec.Tasks > 1 {
		s.log = new(fileLog)
	}
	if !s.terminal {
		s.wanted = 1 // whether there is any data matters even if no task asks
	}
	go s.read(ctx, from)
	return s
}

func notify(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (s *stdinReader) read(ctx context.Context, from io.Reader) {
	buffer := make([]byte, protocol.MaxChunk)
	for err := error(nil); err == nil; notify(s.grown) {
		for !s.wantsMore() {
			select {
			case <-s.asked:
			case <-ctx.Done():
				return
			}
		}
		var n int
		n, err = from.Read(buffer)
		s.mu.Lock()
		if n > 0 && ctx.Err() == nil {
			var failure error
			n, failure = s.log.Write(buffer[:n])
			if failure != nil {
				err = failure
			}
			s.size += protocol.Bytes(n)
		}
		// A terminal fails when it hangs up, and for a reader in the background.
		s.ended = errors.Is(err, io.EOF) || err != nil && n == 0 && s.terminal
		if err != nil && !s.ended {
			s.err = fmt.Errorf("read stdin: %w", err)
		}
		s.mu.Unlock()
	}
}

func (s *stdinReader) wantsMore() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size < s.wanted
}

func (s *stdinReader) progress() (size protocol.Bytes, ended bool, err error) {
	if s == nil {
		return 0, true, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size, s.ended, s.err
}

// chunk returns what there is at a position, which may be nothing yet.
func (s *stdinReader) chunk(at protocol.InputPosition) (protocol.InputChunk, error) {
	chunk := protocol.InputChunk{InputPosition: at, End: true}
	if s == nil {
		return chunk, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if at.Offset < 0 || at.Offset > s.size {
		return chunk, fmt.Errorf("a task asks for stdin at byte %d of %d; another client is attached", at.Offset, s.size)
	}
	s.wanted = max(s.wanted, at.Offset+readAhead)
	notify(s.asked)
	chunk.Data = make([]byte, min(s.size-at.Offset, protocol.MaxChunk))
	chunk.End = s.ended && s.size-at.Offset <= protocol.MaxChunk
	if len(chunk.Data) == 0 {
		return chunk, nil
	}
	_, err := s.log.ReadAt(chunk.Data, int64(at.Offset))
	return chunk, err
}

// close must be called after the reader's context has ended.
func (s *stdinReader) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.log.Close() // its content is no longer needed
}

// tailLog keeps the last keptStdin bytes in memory.
type tailLog struct {
	start int64
	data  []byte
}

func (t *tailLog) Write(data []byte) (int, error) {
	t.data = append(t.data, data...)
	excess := max(len(t.data)-int(keptStdin), 0)
	t.start, t.data = t.start+int64(excess), t.data[excess:]
	return len(data), nil
}

func (t *tailLog) ReadAt(data []byte, offset int64) (int, error) {
	if offset < t.start {
		return 0, ErrStdinGone
	}
	return copy(data, t.data[offset-t.start:]), nil
}

func (t *tailLog) Close() error { return nil }

// fileLog keeps everything, for tasks that start late or read slowly. The first Write makes its temporary file.
type fileLog struct{ *os.File }

func (f *fileLog) Write(data []byte) (n int, err error) {
	if f.File == nil {
		f.File, err = tempFile()
		if err != nil {
			return 0, err
		}
	}
	return f.File.Write(data)
}
