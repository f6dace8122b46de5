// Package output keeps what tasks print, in files on every controller. Nothing of it passes through Raft.
//
// A stream only grows, and every copy is a prefix of the same bytes. So the longest copy among any majority holds all
// that was acknowledged, and a short copy is repaired by appending. Each block has a checksum, and a damaged one is
// replaced by another controller's. The package does not know who may read or write.
package output

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

// evictedMark is left in the folder of a job whose output was evicted, so that it does not look as if it printed
// nothing.
const evictedMark = "evicted"

var (
	errFull    = protocol.TooLarge.Errorf("running jobs fill the controllers' retention.output")
	errDamaged = core.OutputDamaged.Errorf("the stored output does not match its checksum")
)

// Store is one controller's copies, as JOB/ATTEMPT.STREAM, with its checksums and losses in files beside it. It is
// safe for concurrent use.
type Store struct {
	dir   string
	limit protocol.Bytes
	// live reports whether a job may not have ended.
	live func(protocol.JobID) bool

	// streams serialises the use of each copy.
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
	Size protocol.Bytes     `json:"size"`
	Loss protocol.LossCause `json:"loss,omitempty"`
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
	err := s.walk(func(c Copy) { s.addUsage(c.Job, c.Size) }, func(job protocol.JobID) { s.evicted[job] = true })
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
		id, isCopy := parseName(job, entry.Name())
		if !isCopy {
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			stream(Copy{OutputID: id, Size: protocol.Bytes(info.Size()), Loss: readLoss(path)})
		}
		return err
	})
}

// parseName returns the attempt that a file belongs to, or zero, and whether the file is the copy of a stream.
func parseName(job protocol.JobID, name string) (id core.OutputID, isCopy bool) {
	digits, rest, _ := strings.Cut(name, ".")
	attempt, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		return id, false
	}
	id = core.OutputID{Job: job, Attempt: protocol.AttemptID(attempt), Stream: protocol.Stream(rest)}
	return id, id.Stream == protocol.Stdout || id.Stream == protocol.Stderr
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
		return "", core.OutputExpired.Errorf("the output of job %d was removed to keep all output under %v",
			id.Job, s.limit)
	}
	return filepath.Join(s.folder(id.Job), fmt.Sprintf("%d.%s", id.Attempt, id.Stream)), nil
}

func (s *Store) addUsage(job protocol.JobID, size protocol.Bytes) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used[job] += size
	s.total += size
}

// with runs use with exclusive access to the copy of a stream, and accounts for its growth.
func (s *Store) with(id core.OutputID, use func(*file) error) error {
	lock := &s.streams[int(id.Attempt%protocol.AttemptID(len(s.streams)))]
	lock.Lock()
	defer lock.Unlock()
	s.folders.RLock()
	defer s.folders.RUnlock()
	path, err := s.path(id)
	if err != nil {
		return err
	}
	f, err := openFile(path)
	if err != nil {
		return err
	}
	before := f.onDisk
	err = use(f)
	if f.data != nil {
		s.addUsage(id.Job, f.onDisk-before)
	}
	return errors.Join(err, f.close())
}

// Read returns up to limit verified bytes from offset on, and the size of the copy. It stops before a damaged block,
// and fails with the code core.OutputDamaged at one.
func (s *Store) Read(id core.OutputID, offset, limit protocol.Bytes) (data []byte, size protocol.Bytes, err error) {
	if offset < 0 {
		return nil, 0, protocol.Invalid.Errorf("an offset into output cannot be negative")
	}
	err = s.with(id, func(f *file) error {
		var damaged bool
		size = f.size()
		data, damaged = f.read(offset, limit)
		if damaged {
			return errDamaged
		}
		return nil
	})
	return data, size, err
}

// Serve is Read for another controller.
func (s *Store) Serve(from Copy) (Piece, protocol.Bytes, error) {
	data, size, err := s.Read(from.OutputID, from.Size, protocol.MaxChunk)
	piece := Piece{OutputID: from.OutputID, Offset: from.Size, Data: data, Loss: s.Loss(from.OutputID), Verified: true}
	return piece, size, err
}

// Append adds what is new in data, which belongs at offset, and returns the size of the copy on disk. Data that would
// leave a gap is ignored. It fails with the code TooLarge if running jobs leave no room within the limit.
func (s *Store) Append(id core.OutputID, offset protocol.Bytes, data []byte) (protocol.Bytes, error) {
	return s.add(Piece{OutputID: id, Offset: offset, Data: data}, true)
}

// Mirror is Append for a piece that a leader has accepted. It evicts like Append, but lets running jobs pass the limit,
// so that the leader alone decides where a stream is cut.
func (s *Store) Mirror(piece Piece) (protocol.Bytes, error) { return s.add(piece, false) }

func (s *Store) add(piece Piece, withinLimit bool) (protocol.Bytes, error) {
	if err := s.recordLoss(piece.OutputID, piece.Loss); err != nil {
		return 0, err
	}
	_, size, err := s.Read(piece.OutputID, 0, 0)
	need := protocol.Bytes(len(piece.after(size)))
	if err != nil || need == 0 {
		return size, err
	}
	if err := s.makeRoom(need); err != nil {
		return size, err
	}
	if withinLimit && s.free() < need {
		return size, errFull
	}
	if err := s.Shortage(); err != nil {
		return size, err
	}
	err = s.with(piece.OutputID, func(f *file) error {
		size = f.size()
		data := piece.after(size)
		if len(data) == 0 {
			return nil
		}
		if err := f.append(data); err != nil {
			return fmt.Errorf("store the output of job %d: %w", piece.Job, err)
		}
		size += protocol.Bytes(len(data))
		return nil
	})
	return size, err
}
