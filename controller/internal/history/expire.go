package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/bbolt"
)

// Limit bounds one kind of record.
type Limit struct {
	Age   time.Duration
	Count int
}

// Retention bounds the whole of history.
type Retention struct {
	Jobs, Events, Audit, Rollups, Totals Limit
}

// expireAtOnce bounds a transaction, behind which snapshots and queries wait.
const expireAtOnce = 5000

// errNothingExpired spares the disk an empty transaction.
var errNothingExpired = errors.New("nothing has expired")

// Expire deletes the oldest records until all limits hold.
func (s *Store) Expire(limits Retention, now time.Time) error {
	if err := s.Flush(); err != nil {
		return err
	}
	for _, kind := range []struct {
		name  []byte
		limit Limit
	}{
		{endsBucket, limits.Jobs}, {eventsBucket, limits.Events}, {auditBucket, limits.Audit},
		{rollupsBucket, limits.Rollups}, {totalsBucket, limits.Totals},
		{hostUsageBucket, limits.Rollups}, {usageBucket, limits.Totals},
		{jobDaysBucket, Limit{Age: limits.Jobs.Age + day, Count: limits.Totals.Count}},
	} {
		for deleted := expireAtOnce; deleted == expireAtOnce; {
			s.file.RLock()
			err := s.transact(s.db, true, func(tx *bbolt.Tx) error {
				w := newWriter(tx)
				if deleted = w.expire(kind.name, kind.limit, now); deleted == 0 && w.err == nil {
					return errNothingExpired
				}
				return w.finish()
			})
			s.file.RUnlock()
			if err != nil && !errors.Is(err, errNothingExpired) {
				return fmt.Errorf("expire the history's %s: %w", kind.name, err)
			}
		}
	}
	return nil
}

func (w *writer) expire(name []byte, limit Limit, now time.Time) int {
	var doomed [][]byte
	excess := w.count(name) - limit.Count
	cursor := tableOf(w.tx, name).Cursor()
	for at, text := cursor.First(); at != nil && len(doomed) < expireAtOnce; at, text = cursor.Next() {
		// A sum has its time in its key. Ends and events have theirs in a field of the same name.
		record := end{Time: time.UnixMilli(int64(number(at)))}
		isSum := len(at) > timeSize || bytes.Equal(name, usageBucket)
		if !isSum {
			w.note(json.Unmarshal(text, &record))
		}
		if len(doomed) >= excess && now.Sub(record.Time) <= limit.Age {
			break
		}
		doomed = append(doomed, bytes.Clone(at))
		if next := record.Time.Add(periodOf(name)); isSum && next.After(keptFrom(w.tx, name)) {
			w.note(w.meta().Put(keptKey(name), timeKey(next)))
		}
		if bytes.Equal(name, endsBucket) {
			w.delete(jobsBucket, key(uint64(record.Job)))
			w.delete(headsBucket, key(uint64(record.Job)))
		}
	}
	for _, at := range doomed {
		w.delete(name, at)
	}
	return len(doomed)
}
