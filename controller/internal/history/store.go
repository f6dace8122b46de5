// Package history keeps what has left the state: ended jobs, events and sums of energy.
//
// Records wait in memory and reach the file in groups, together with the Raft index that they go up to. The file is a
// working copy: each start makes it anew from the last Image and the Raft log behind that, which have checksums. So it
// never waits for the disk, and neither a crash nor damage to it loses anything.
// Nothing here feeds back into the state or the engine.
package history

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/controller/internal/archive"
	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

// maxPending is the number of records at which Add waits for the disk.
const maxPending = 200_000

// Store is one controller's history. It is safe for concurrent use.
type Store struct {
	path string

	// file is held for writing only to replace db.
	file sync.RWMutex
	db   *bbolt.DB
	// flushing keeps groups in order.
	flushing sync.Mutex

	mu      sync.Mutex
	index   uint64
	pending state.Records
	// recent holds each ended job until it is on disk.
	recent map[protocol.JobID]*state.Job
}

// incomingSuffix marks a history that has not yet been read to its checksum.
const incomingSuffix = ".new"

// Open creates an empty database, in place of any that is there.
func Open(path string) (*Store, error) {
	for _, old := range []string{path, path + incomingSuffix} {
		if err := os.Remove(old); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("make the history anew: %w", err)
		}
	}
	s := &Store{path: path}
	return s, s.open()
}

func (s *Store) open() error {
	// A mapping that never has to grow lets writes go on while a backup streams.
	db, err := bbolt.Open(s.path, 0o600, &bbolt.Options{
		InitialMmapSize: 8 << 30, FreelistType: bbolt.FreelistMapType, NoSync: true, NoGrowSync: true,
	})
	if err != nil {
		return fmt.Errorf("open the history %s: %w", s.path, err)
	}
	var index uint64
	err = transact(db, true, func(tx *bbolt.Tx) error {
		for _, name := range buckets {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		index = number(tx.Bucket(metaBucket).Get(indexKey))
		return nil
	})
	if err != nil {
		return errors.Join(fmt.Errorf("open the history %s: %w", s.path, err), db.Close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.db, s.index, s.pending, s.recent = db, index, state.Records{}, map[protocol.JobID]*state.Job{}
	return nil
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

// transact runs a transaction, and turns the panic by which BoltDB meets a damaged page into an error.
func transact(db *bbolt.DB, writes bool, work func(*bbolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the history is damaged (%.100s); a restart of the controller makes it anew", fmt.Sprint(cause))
		}
	}()
	tx, err := db.Begin(writes)
	if err != nil {
		return err
	}
	// Update would read pages again on its way out of a panic, and then keep its lock for ever.
	defer func() { _ = tx.Rollback() }() // fails only after a commit
	if err = work(tx); err != nil || !writes {
		return err
	}
	return tx.Commit()
}

// Add takes the records of the batch at index, unless it has had them. They can be queried at once.
func (s *Store) Add(index uint64, records state.Records) error {
	s.mu.Lock()
	if index > s.index {
		s.index = index
		s.pending.Jobs = append(s.pending.Jobs, records.Jobs...)
		s.pending.Events = append(s.pending.Events, records.Events...)
		s.pending.Energy = append(s.pending.Energy, records.Energy...)
		s.pending.Stretches = append(s.pending.Stretches, records.Stretches...)
		for _, job := range records.Jobs {
			s.recent[job.ID] = job
		}
	}
	waiting := size(s.pending)
	s.mu.Unlock()
	if waiting > maxPending {
		return s.Flush()
	}
	return nil
}

func size(records state.Records) int {
	return len(records.Jobs) + len(records.Events) + len(records.Energy) + len(records.Stretches)
}

// Flush writes what is waiting, if anything is.
func (s *Store) Flush() error { return s.flush(false) }

func (s *Store) flush(always bool) error {
	s.file.RLock()
	defer s.file.RUnlock()
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.mu.Lock()
	index, group := s.index, s.pending
	s.mu.Unlock()
	if size(group) == 0 && !always {
		return nil
	}
	if err := transact(s.db, true, func(tx *bbolt.Tx) error { return write(tx, index, group) }); err != nil {
		return fmt.Errorf("write the history %s: %w", s.path, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, job := range group.Jobs {
		delete(s.recent, job.ID)
	}
	s.pending = state.Records{
		Jobs:      slices.Delete(s.pending.Jobs, 0, len(group.Jobs)),
		Events:    slices.Delete(s.pending.Events, 0, len(group.Events)),
		Energy:    slices.Delete(s.pending.Energy, 0, len(group.Energy)),
		Stretches: slices.Delete(s.pending.Stretches, 0, len(group.Stretches)),
	}
	return nil
}

// Image returns the database as it is after every Add so far. No Add may run meanwhile.
func (s *Store) Image() (archive.History, error) {
	if err := s.flush(true); err != nil {
		return nil, err
	}
	s.file.RLock()
	defer s.file.RUnlock()
	tx, err := s.db.Begin(false)
	return image{tx}, err
}

type image struct{ *bbolt.Tx }

func (i image) Close() error { return i.Rollback() }

// Load reads an archive and returns its state and index. It adopts the archive's history if that is ahead of its own
// and the archive is whole. No Add may run meanwhile.
func (s *Store) Load(from io.Reader) (*state.State, uint64, error) {
	var incoming *os.File
	loaded, index, err := archive.Read(from, func(index uint64) (_ io.Writer, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if index <= s.index {
			return io.Discard, nil
		}
		incoming, err = os.OpenFile(s.path+incomingSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return incoming, err
	})
	if incoming == nil {
		return loaded, index, err
	}
	defer func() { _ = os.Remove(incoming.Name()) }() // fails only if the file is gone
	if err = errors.Join(err, incoming.Close()); err != nil {
		return nil, 0, err
	}
	s.file.Lock()
	defer s.file.Unlock()
	old := s.db
	_ = os.Remove(s.path) // ext4 starts writing a file out when it is renamed over another
	if err = os.Rename(incoming.Name(), s.path); err == nil {
		err = s.open()
	}
	if err != nil {
		return nil, 0, err
	}
	// Closing waits for open images, and Raft may not finish with one until this has returned.
	go old.Close()
	return loaded, index, nil
}

func key(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// number reads the number that a key or value starts with. A missing one is zero.
func number(data []byte) uint64 {
	if len(data) < 8 {
		return 0
	}
	return binary.BigEndian.Uint64(data)
}
