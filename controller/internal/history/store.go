// Package history keeps what has left the state: ended jobs, events and sums of energy. Each job is stored whole, and
// as a core.JobRecord that is indexed by end time, owner, name and state.
//
// Records wait in memory and are written in groups, together with the Raft index that they go up to. The file is only a
// working copy: each start rebuilds it from the last snapshot and the Raft log. So it is never synced, and neither a
// crash nor damage to it loses anything. Each record has a checksum, so that damage is never served or copied into a
// snapshot.
//
// Nothing here feeds back into the state or the engine.
package history

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/controller/state"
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
	// damage is set once the file has been found to have changed.
	damage atomic.Pointer[error]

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
	err = s.transact(db, true, func(tx *bbolt.Tx) error {
		if err := createBuckets(tx); err != nil {
			return err
		}
		index = number(tableOf(tx, metaBucket).Get(indexKey))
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

// guard runs work, and turns a panic or fault at a damaged page or record into ErrDamaged. Every later call fails with
// that error too.
func (s *Store) guard(work func() error) (err error) {
	if damage := s.damage.Load(); damage != nil {
		return *damage
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w (%.100s)", ErrDamaged, fmt.Sprint(cause))
			s.damage.Store(new(err))
		}
	}()
	return work()
}

func (s *Store) transact(db *bbolt.DB, writes bool, work func(*bbolt.Tx) error) error {
	return s.guard(func() error {
		tx, err := db.Begin(writes)
		if err != nil {
			return err
		}
		// Update would read pages again on its way out of a panic, and then keep its lock for ever.
		defer func() { _ = tx.Rollback() }() // fails only after a commit
		err = work(tx)
		if err != nil || !writes {
			return err
		}
		return tx.Commit()
	})
}

// Add takes the records of the batch at index, unless it has had them. They can be queried at once.
func (s *Store) Add(index uint64, records state.Records) error {
	if records.SerialFloor > 0 { // it must not reach back to the events that wait
		if err := s.Flush(); err != nil {
			return err
		}
	}
	s.mu.Lock()
	if index > s.index {
		s.index, s.pending.SerialFloor = index, max(s.pending.SerialFloor, records.SerialFloor)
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
	if size(group) == 0 && !always && s.damage.Load() == nil {
		return nil
	}
	if err := s.transact(s.db, true, func(tx *bbolt.Tx) error { return write(tx, index, group) }); err != nil {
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

		SerialFloor: s.pending.SerialFloor,
	}
	return nil
}

func key(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// number reads the number that a key or value starts with. A missing one is zero.
func number(data []byte) uint64 {
	if len(data) < 8 {
		return 0
	}
	return binary.BigEndian.Uint64(data)
}

func (s *Store) view(read func(*bbolt.Tx) error) error {
	s.file.RLock()
	defer s.file.RUnlock()
	return s.transact(s.db, false, read)
}

// viewAll is view after a flush, so that it sees every record that has been added.
func (s *Store) viewAll(read func(*bbolt.Tx) error) error {
	if err := s.Flush(); err != nil {
		return err
	}
	return s.view(read)
}
