package history

import (
	"cmp"
	"encoding/json"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func (s *Store) view(read func(*bbolt.Tx) error) error {
	s.file.RLock()
	defer s.file.RUnlock()
	return s.transact(s.db, false, read)
}

// viewAll is view with nothing left waiting in memory.
func (s *Store) viewAll(read func(*bbolt.Tx) error) error {
	if err := s.Flush(); err != nil {
		return err
	}
	return s.view(read)
}

func (s *Store) recentJob(id protocol.JobID) *state.Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.recent[id]
}

// Job implements core.History, without waiting for the disk.
func (s *Store) Job(id protocol.JobID) (*state.Job, error) {
	job := s.recentJob(id)
	if job != nil {
		return job, nil
	}
	err := s.view(func(tx *bbolt.Tx) error {
		if text := tableOf(tx, jobsBucket).Get(key(uint64(id))); text != nil {
			return json.Unmarshal(text, &job)
		}
		return nil
	})
	return job, err
}

// Lacks reports whether it is certain that the job is not in history.
func (s *Store) Lacks(id protocol.JobID) (lacks bool) {
	return s.recentJob(id) == nil && s.view(func(tx *bbolt.Tx) error {
		lacks = tableOf(tx, headsBucket).Get(key(uint64(id))) == nil
		return nil
	}) == nil && lacks
}

// Jobs implements core.History.
func (s *Store) Jobs(q core.JobQuery) (jobs []*state.Job, err error) {
	err = s.viewAll(func(tx *bbolt.Tx) error {
		return descend(tableOf(tx, headsBucket), uint64(q.Before), func(id uint64, h head) (bool, error) {
			if !admits(q.Owner, h.Owner) || !admits(q.State, h.State) || !admits(q.Name, h.Name) {
				return true, nil
			}
			job := new(state.Job)
			jobs = append(jobs, job)
			return len(jobs) != q.Limit, json.Unmarshal(tableOf(tx, jobsBucket).Get(key(id)), job)
		})
	})
	return jobs, err
}

func admits[T comparable](wanted, value T) bool { return cmp.Or(wanted, value) == value }

// descend visits the records below a key, or with zero all of them, for as long as visit returns true.
func descend[T any](bucket table, before uint64, visit func(uint64, T) (bool, error)) error {
	cursor := bucket.Cursor()
	at, text := cursor.Last()
	if before != 0 && number(at) >= before {
		cursor.Seek(key(before))
		at, text = cursor.Prev()
	}
	for ; at != nil; at, text = cursor.Prev() {
		var record T
		if err := json.Unmarshal(text, &record); err != nil {
			return err
		}
		if more, err := visit(number(at), record); err != nil || !more {
			return err
		}
	}
	return nil
}

// Events implements core.History.
func (s *Store) Events(q core.EventQuery) (events []core.Event, err error) {
	wanted := func(kind protocol.EventKind) bool { return len(q.Kinds) == 0 || slices.Contains(q.Kinds, kind) }
	var logs [][]byte
	if wanted(protocol.EventAudit) {
		logs = append(logs, auditBucket)
	}
	if !slices.Equal(q.Kinds, []protocol.EventKind{protocol.EventAudit}) {
		logs = append(logs, eventsBucket)
	}
	err = s.viewAll(func(tx *bbolt.Tx) error {
		for _, name := range logs {
			found := 0
			err := descend(tableOf(tx, name), q.Before, func(serial uint64, e protocol.Event) (bool, error) {
				if serial <= q.After || e.Time.Before(q.Since) {
					return false, nil
				}
				if wanted(e.Kind) && admits(q.User, e.User) && admits(q.Host, e.Host) && admits(q.Job, e.Job) {
					events, found = append(events, core.Event{Serial: serial, Event: e}), found+1
				}
				return q.Limit == 0 || found < q.Limit, nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	slices.SortFunc(events, func(a, b core.Event) int { return cmp.Compare(b.Serial, a.Serial) })
	if q.Limit > 0 && len(events) > q.Limit {
		events = events[:q.Limit]
	}
	return events, err
}
