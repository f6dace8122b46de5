package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/protocol"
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
		{byEndBucket, limits.Jobs}, {eventsBucket, limits.Events}, {auditBucket, limits.Audit},
		{rollupsBucket, limits.Rollups}, {totalsBucket, limits.Totals},
		{hostUsageBucket, limits.Rollups}, {usageBucket, limits.Totals},
		{jobDaysBucket, Limit{Age: limits.Jobs.Age + day, Count: limits.Totals.Count}},
	} {
		for deleted := expireAtOnce; deleted == expireAtOnce; {
			s.file.RLock()
			err := s.transact(s.db, true, func(tx *bbolt.Tx) error {
				w := newWriter(tx)
				deleted = w.expire(kind.name, kind.limit, now)
				if deleted == 0 && w.err == nil {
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

// expire deletes up to expireAtOnce of a bucket's oldest records that are past a limit, and returns their number.
func (w *writer) expire(name []byte, limit Limit, now time.Time) int {
	isJobs := bytes.Equal(name, byEndBucket)
	isEvents := bytes.Equal(name, eventsBucket) || bytes.Equal(name, auditBucket)
	var expired [][]byte
	excess := w.count(name) - limit.Count
	cursor := tableOf(w.tx, name).Cursor()
	for at, text := cursor.First(); at != nil && len(expired) < expireAtOnce; at, text = cursor.Next() {
		// Events have their time in their value, and all other records in their key.
		stamp := struct {
			Time time.Time `json:"time"`
		}{time.UnixMilli(int64(number(at)))}
		if isEvents {
			w.saveError(json.Unmarshal(text, &stamp))
		}
		if len(expired) >= excess && now.Sub(stamp.Time) <= limit.Age {
			break
		}
		expired = append(expired, bytes.Clone(at))
		if next := stamp.Time.Add(periodOf(name)); !isJobs && !isEvents && next.After(keptFrom(w.tx, name)) {
			w.saveError(w.meta().Put(keptKey(name), timeKey(next)))
		}
	}
	for _, at := range expired {
		if isJobs {
			w.deleteRecord(protocol.JobID(number(at[timeSize:])))
			w.delete(jobsBucket, at[timeSize:])
		} else {
			w.delete(name, at)
		}
	}
	return len(expired)
}
