package history

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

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
		lacks = tableOf(tx, recordsBucket).Get(key(uint64(id))) == nil
		return nil
	}) == nil && lacks
}

// JobNames implements core.Accounts.
func (s *Store) JobNames(jobs []protocol.JobID) (map[protocol.JobID]string, error) {
	names := make(map[protocol.JobID]string, len(jobs))
	return names, s.viewAll(func(tx *bbolt.Tx) error {
		for _, id := range jobs {
			record, err := readRecord(tx, id)
			if err != nil {
				return err
			}
			if record != nil {
				names[id] = record.Name
			}
		}
		return nil
	})
}

// readRecord returns nil for a job that is not in history.
func readRecord(tx *bbolt.Tx, id protocol.JobID) (record *core.JobRecord, err error) {
	if text := tableOf(tx, recordsBucket).Get(key(uint64(id))); text != nil {
		err = json.Unmarshal(text, &record)
	}
	return record, err
}

// jobIndexKey is a key in one of the indexes of jobs. Its value is empty.
type jobIndexKey struct{ bucket, key []byte }

// indexKeys returns a record's key in each index: a prefix of fixed length, followed by the job's ID. So the jobs
// that share a prefix are adjacent, and in the order of their IDs.
func indexKeys(r *core.JobRecord) []jobIndexKey {
	id := key(uint64(r.ID))
	return []jobIndexKey{
		{byEndBucket, append(timeKey(r.Ended.Wall()), id...)},
		{byOwnerBucket, append(prefixOf(r.Owner), id...)},
		{byNameBucket, append(prefixOf(r.Name), id...)},
		{byStateBucket, append(prefixOf(r.State), id...)},
	}
}

// prefixOf hashes a text of any length to 8 bytes. A collision only costs time, since a search checks each record.
func prefixOf[T ~string](text T) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:8:8]
}

// putRecords stores and indexes records. One with the ID of an earlier one replaces it.
func (w *writer) putRecords(records []core.JobRecord) {
	latest := make(map[protocol.JobID]*core.JobRecord, len(records))
	for i := range records {
		latest[records[i].ID] = &records[i]
	}
	var keys []jobIndexKey
	for _, id := range slices.Sorted(maps.Keys(latest)) {
		w.deleteRecord(id)
		put(w, recordsBucket, key(uint64(id)), latest[id])
		keys = append(keys, indexKeys(latest[id])...)
	}
	// BoltDB splits pages only at a commit, so many keys in random order would take quadratic time.
	slices.SortFunc(keys, func(a, b jobIndexKey) int { return bytes.Compare(a.key, b.key) })
	for _, at := range keys {
		w.put(at.bucket, at.key, nil)
	}
}

// deleteRecord removes a job's record and its index keys, if it has any.
func (w *writer) deleteRecord(id protocol.JobID) {
	record, err := readRecord(w.tx, id)
	w.saveError(err)
	if record == nil {
		return
	}
	w.delete(recordsBucket, key(uint64(id)))
	for _, at := range indexKeys(record) {
		w.delete(at.bucket, at.key)
	}
}
