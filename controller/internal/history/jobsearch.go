package history

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

// Jobs implements core.History.
func (s *Store) Jobs(q core.JobQuery) (jobs []core.JobRecord, err error) {
	err = s.viewAll(func(tx *bbolt.Tx) error {
		for id := range candidates(tx, &q) {
			record, err := readRecord(tx, id)
			if err != nil {
				return err
			}
			if record == nil || !q.Matches(record) {
				continue
			}
			jobs = append(jobs, *record)
			if len(jobs) == q.Limit {
				break
			}
		}
		return nil
	})
	return jobs, err
}

// periodKeysPerStep is about the number of index keys that can be read in the time that decoding one record takes.
const periodKeysPerStep = 64

// candidates yields, highest first, the IDs of all jobs that match a query, and perhaps of some that do not.
//
// It descends the indexes of owner, name and state together, and skips to the next ID that all of them have. The
// index of end times is not in the order of IDs, so it is of use only once the whole period has been read from it.
// That reading goes on beside the descent, and takes over if it finishes first. So a short period costs no more than
// its jobs, and a long one no more than the descent to the limit.
func candidates(tx *bbolt.Tx, q *core.JobQuery) iter.Seq[protocol.JobID] {
	return func(yield func(protocol.JobID) bool) {
		lists, period := idListsFor(tx, q), newPeriodScan(tx, q.Ended)
		for before := cmp.Or(q.Before, math.MaxUint64); ; {
			if period != nil && period.advance(periodKeysPerStep) {
				slices.Sort(period.ids)
				for _, id := range slices.Backward(period.ids) {
					if id < before && !yield(id) {
						return
					}
				}
				return
			}
			lowest, inAll := lists[0].below(before), true
			for _, list := range lists[1:] {
				id := list.below(before)
				lowest, inAll = min(lowest, id), inAll && id == lowest
			}
			if lowest == 0 || inAll && !yield(lowest) {
				return
			}
			before = lowest
			if !inAll { // the other lists may have it further down
				before++
			}
		}
	}
}

// idList is the IDs that follow one prefix in a bucket's keys.
type idList struct {
	cursor cursor
	prefix []byte
}

// idListsFor returns a list for each of a query's conditions on owner, name and state, or else that of all jobs.
func idListsFor(tx *bbolt.Tx, q *core.JobQuery) (lists []idList) {
	add := func(bucket []byte, wanted string) {
		if wanted != "" {
			lists = append(lists, idList{tableOf(tx, bucket).Cursor(), prefixOf(wanted)})
		}
	}
	add(byOwnerBucket, string(q.Owner))
	add(byNameBucket, q.Name)
	add(byStateBucket, string(q.State))
	if len(lists) == 0 {
		lists = append(lists, idList{cursor: tableOf(tx, recordsBucket).Cursor()})
	}
	return lists
}

// below returns the highest ID that is lower than before, or zero.
func (l idList) below(before protocol.JobID) protocol.JobID {
	at, _ := l.cursor.around(slices.Concat(l.prefix, key(uint64(before))))
	if id, found := bytes.CutPrefix(at, l.prefix); found {
		return protocol.JobID(number(id))
	}
	return 0
}

// periodScan collects the IDs of the jobs that ended in a period, a few at a time.
type periodScan struct {
	cursor cursor
	// at is the next key, and last the last millisecond to include.
	at   []byte
	last uint64
	ids  []protocol.JobID
}

// newPeriodScan returns nil for a period without bounds.
func newPeriodScan(tx *bbolt.Tx, period core.Period) *periodScan {
	if period.From.IsZero() && period.Until.IsZero() {
		return nil
	}
	p := &periodScan{cursor: tableOf(tx, byEndBucket).Cursor(), last: number(timeKey(cmp.Or(period.Until, endOfTime)))}
	p.at, _ = p.cursor.Seek(timeKey(period.From))
	return p
}

// advance reads up to count keys, and reports whether ids is complete.
func (p *periodScan) advance(count int) (done bool) {
	for range count {
		if p.at == nil || number(p.at) > p.last {
			return true
		}
		p.ids = append(p.ids, protocol.JobID(number(p.at[timeSize:])))
		p.at, _ = p.cursor.Next()
	}
	return false
}
