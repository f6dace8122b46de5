// Package segment passes a stream of any length from one process to another through a bounded amount of disk.
//
// The stream is a series of files: PATH, and then PATH.OFFSET for each later part. The writer adds them and the reader
// deletes them, so the files alone say how far each has got, and either can be restarted.
package segment

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// Size is the size at which a Writer begins another file.
const Size = 4 * protocol.MiB

// Stream is the path of a stream's first file.
type Stream string

func (s Stream) file(start protocol.Bytes) string {
	if start == 0 {
		return string(s)
	}
	return fmt.Sprintf("%s.%d", s, int64(start))
}

// starts returns the offsets of the files, in order.
func (s Stream) starts() (all []protocol.Bytes, err error) {
	entries, err := os.ReadDir(filepath.Dir(string(s)))
	for _, entry := range entries {
		rest, own := strings.CutPrefix(entry.Name(), filepath.Base(string(s)))
		if start, notOne := strconv.ParseInt(strings.TrimPrefix(rest, "."), 10, 64); own && (rest == "" || notOne == nil) {
			all = append(all, protocol.Bytes(start))
		}
	}
	slices.Sort(all)
	return all, err
}

// First returns the lowest offset that can be read.
func (s Stream) First() protocol.Bytes {
	if starts, _ := s.starts(); len(starts) > 0 { // Read reports a failure.
		return starts[0]
	}
	return 0
}

// Release deletes the files before the one that holds offset, and returns where that one starts. The last file stays.
func (s Stream) Release(offset protocol.Bytes) (protocol.Bytes, error) {
	starts, err := s.starts()
	if err != nil || len(starts) == 0 {
		return 0, err
	}
	for ; len(starts) > 1 && starts[1] <= offset; starts = starts[1:] {
		if err := os.Remove(s.file(starts[0])); err != nil {
			return 0, err
		}
	}
	return starts[0], nil
}

// Read releases what is before offset, and returns up to protocol.MaxChunk bytes from there on, or none at the stream's
// present end.
func (s Stream) Read(offset protocol.Bytes) ([]byte, error) {
	start, err := s.Release(offset)
	if err != nil {
		return nil, err
	}
	if offset < start {
		return nil, fmt.Errorf("read %s at %d: all before %d has been released", s, offset, start)
	}
	file, err := os.Open(s.file(start))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // The writer has not begun.
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, int64(offset-start), int64(protocol.MaxChunk)))
}

// Mark sets a flag on the stream, as an empty file, which works even on a full disk.
func (s Stream) Mark(word string) error { return os.WriteFile(string(s)+"."+word, nil, 0o600) }

// Marked reports whether Mark has set the flag.
func (s Stream) Marked(word string) bool {
	_, err := os.Stat(string(s) + "." + word)
	return err == nil
}

// Writer appends to a stream.
type Writer struct {
	stream     Stream
	file       *os.File
	start, end protocol.Bytes
}

// Append begins the stream, or goes on at its end.
func (s Stream) Append() (*Writer, error) {
	starts, err := s.starts()
	if err != nil {
		return nil, err
	}
	w := &Writer{stream: s}
	return w, w.open(slices.Max(append(starts, 0)))
}

func (w *Writer) open(start protocol.Bytes) error {
	file, err := os.OpenFile(w.stream.file(start), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	_ = w.Close() // Its writes have reported their errors.
	w.file, w.start, w.end = file, start, start+protocol.Bytes(size)
	return nil
}

// Offset returns the length of the stream.
func (w *Writer) Offset() protocol.Bytes { return w.end }

// Full reports whether the next Write would begin a third file. The caller must then wait for the reader.
func (w *Writer) Full() bool { return w.end-w.start >= Size && w.stream.First() < w.start }

func (w *Writer) Write(data []byte) (int, error) {
	if w.end-w.start >= Size {
		if err := w.open(w.end); err != nil {
			return 0, err
		}
	}
	n, err := w.file.Write(data)
	w.end += protocol.Bytes(n)
	return n, err
}

// Close leaves the files in place.
func (w *Writer) Close() error { return w.file.Close() }
