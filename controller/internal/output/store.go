// Package output keeps what tasks print, in files on every controller. Nothing of it passes through Raft.
//
// A stream only grows, and every copy is a prefix of the same bytes. So the longest copy among any majority holds all
// that was acknowledged, and copies are mended by appending. The package does not know who may read or write.
package output

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

// evictedMark is left in the folder of a job whose output had to go, so that it is not taken for silence.
const evictedMark = "evicted"

var errFull = protocol.TooLarge.Errorf("running jobs fill the controllers' retention.output")

// Store is one controller's copies, as JOB/ATTEMPT.STREAM. It is safe for concurrent use.
type Store struct {
	dir   string
	limit protocol.Bytes
	// live reports whether a job may not have ended.
	live func(protocol.JobID) bool

	// streams serialises the appends to each file.
	streams [64]sync.Mutex
	// folders is held for writing to delete.
	folders sync.RWMutex

	mu      sync.Mutex
	total   protocol.Bytes
	used    map[protocol.JobID]protocol.Bytes
	evicted map[protocol.JobID]bool
}

// Copy is the size of one controller's copy of a stream.
type Copy struct {
	core.OutputID
	Size protocol.Bytes `json:"size"`
}

// Open opens or creates a store that holds at most limit.
func Open(dir string, limit protocol.Bytes, live func(protocol.JobID) bool) (*Store, error) {
	s := &Store{
		dir: dir, limit: limit, live: live,
		used: map[protocol.JobID]protocol.Bytes{}, evicted: map[protocol.JobID]bool{},
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("open the output folder: %w", err)
	}
	err := s.walk(func(c Copy) { s.charge(c.Job, c.Size) }, func(job protocol.JobID) { s.evicted[job] = true })
	return s, err
}

func (s *Store) walk(stream func(Copy), evicted func(protocol.JobID)) error {
	s.folders.RLock()
	defer s.folders.RUnlock()
	return filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		var job protocol.JobID
		if err != nil || entry.IsDir() || job.UnmarshalText([]byte(filepath.Base(filepath.Dir(path)))) != nil {
			return err
		}
		if entry.Name() == evictedMark {
			evicted(job)
			return nil
		}
		digits, name, _ := strings.Cut(entry.Name(), ".")
		attempt, foreign := strconv.ParseUint(digits, 10, 64)
		info, err := entry.Info()
		if foreign == nil && err == nil {
			id := core.OutputID{Job: job, Attempt: protocol.AttemptID(attempt), Stream: protocol.Stream(name)}
			stream(Copy{OutputID: id, Size: protocol.Bytes(info.Size())})
		}
		return err
	})
}

// List returns all copies.
func (s *Store) List() (copies []Copy, err error) {
	err = s.walk(func(c Copy) { copies = append(copies, c) }, func(protocol.JobID) {})
	return copies, err
}

func (s *Store) folder(job protocol.JobID) string { return filepath.Join(s.dir, job.String()) }

func (s *Store) path(id core.OutputID) (string, error) {
	if id.Stream != protocol.Stdout && id.Stream != protocol.Stderr {
		return "", protocol.Invalid.Errorf("%q is neither stdout nor stderr", id.Stream)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.evicted[id.Job] {
		return "", protocol.NotFound.Errorf("the output of job %d was removed to keep all output under %v", id.Job, s.limit)
	}
	return filepath.Join(s.folder(id.Job), fmt.Sprintf("%d.%s", id.Attempt, id.Stream)), nil
}

func (s *Store) charge(job protocol.JobID, size protocol.Bytes) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used[job] += size
	s.total += size
}

// Read returns up to limit bytes from offset on, and the size of the copy.
func (s *Store) Read(id core.OutputID, offset, limit protocol.Bytes) ([]byte, protocol.Bytes, error) {
	path, err := s.path(id)
	if err != nil {
		return nil, 0, err
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, 0, err
	}
	data := make([]byte, max(min(limit, protocol.Bytes(size)-offset), 0))
	_, err = file.ReadAt(data, int64(offset))
	return data, protocol.Bytes(size), err
}

// Append adds what is new in data, which belongs at offset, and returns the size of the copy on disk. Data that would
// leave a gap is ignored. It fails with the code TooLarge if running jobs leave no room within the limit.
func (s *Store) Append(id core.OutputID, offset protocol.Bytes, data []byte) (protocol.Bytes, error) {
	return s.add(Piece{OutputID: id, Offset: offset, Data: data}, true)
}

// Mirror is Append for a piece that a leader has accepted. It evicts like Append, but lets running jobs pass the limit,
// so that the leader alone decides where a stream is cut, and can say so in it.
func (s *Store) Mirror(piece Piece) (protocol.Bytes, error) { return s.add(piece, false) }

func (s *Store) add(piece Piece, withinLimit bool) (protocol.Bytes, error) {
	id, offset, data := piece.OutputID, piece.Offset, piece.Data
	lock := &s.streams[int(id.Attempt%protocol.AttemptID(len(s.streams)))]
	lock.Lock()
	defer lock.Unlock()
	_, size, err := s.Read(id, 0, 0)
	if err != nil || offset > size || offset+protocol.Bytes(len(data)) <= size {
		return size, err
	}
	data = data[size-offset:]
	if err := s.makeRoom(protocol.Bytes(len(data))); err != nil {
		return size, err
	}
	if withinLimit && s.free() < protocol.Bytes(len(data)) {
		return size, errFull
	}
	if err := s.Shortage(); err != nil {
		return size, err
	}
	s.folders.RLock()
	defer s.folders.RUnlock()
	path, err := s.path(id)
	if err == nil {
		err = s.extend(path, size, data)
	}
	if err != nil {
		return size, fmt.Errorf("store the output of job %d: %w", id.Job, err)
	}
	s.charge(id.Job, protocol.Bytes(len(data)))
	return size + protocol.Bytes(len(data)), nil
}

func (s *Store) extend(path string, size protocol.Bytes, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync()); err != nil {
		return errors.Join(err, file.Truncate(int64(size)), file.Close())
	}
	if size == 0 {
		err = errors.Join(syncFolder(filepath.Dir(path)), syncFolder(s.dir))
	}
	return errors.Join(err, file.Close())
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
