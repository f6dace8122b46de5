package history

import (
	"maps"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// endOfTime stands for a period without an end.
var endOfTime = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)

// Energy implements core.Accounts.
func (s *Store) Energy(q core.EnergyQuery, visit func(state.EnergyEntry)) (covered core.Period, err error) {
	err = s.viewAll(func(tx *bbolt.Tx) error {
		from, until := coverable(tx, q.Period)
		first, last := from.Add(day-1).Truncate(day), until.Truncate(day)
		if last.Before(first) {
			first, last = until, until
		}
		each := func(label string, amounts sum) { visit(amounts.entry(label)) }
		scan(tx, rollupsBucket, from, first, each)
		if q.ByJob {
			daysByJob(tx, first, last, each)
		} else {
			scan(tx, totalsBucket, first, last, each)
		}
		scan(tx, rollupsBucket, last, until, each)
		covered.From = from
		if !q.Until.IsZero() {
			covered.Until = until
		}
		return nil
	})
	return covered, err
}

// coverable moves the bounds of a period to the nearest for which sums are left: multiples of core.SumPeriod, or UTC
// midnights where the five-minute sums have expired.
func coverable(tx *bbolt.Tx, asked core.Period) (from, until time.Time) {
	fine, whole := keptFrom(tx, rollupsBucket), keptFrom(tx, totalsBucket)
	from, until = asked.From.UTC().Truncate(core.SumPeriod), endOfTime
	if from.Before(fine) {
		from = from.Round(day)
	}
	if !asked.Until.IsZero() {
		until = asked.Until.UTC().Truncate(core.SumPeriod)
	}
	if until.Truncate(day).Before(fine) && from.Before(fine) {
		until = until.Round(day)
		if !until.After(from) { // less than a day gets that day
			from = asked.From.UTC().Truncate(day)
			until = from.Add(day)
		}
	}
	if from.Before(whole) {
		from = whole
	}
	if until.Before(from) {
		until = from
	}
	return from, until
}

// keptFrom returns the time from which on no sum of a bucket has expired.
func keptFrom(tx *bbolt.Tx, bucket []byte) time.Time {
	return time.UnixMilli(int64(number(tableOf(tx, metaBucket).Get(keptKey(bucket))))).UTC()
}

func scan(tx *bbolt.Tx, bucket []byte, from, until time.Time, visit func(label string, amounts sum)) {
	cursor, end := tableOf(tx, bucket).Cursor(), number(timeKey(until))
	for at, text := cursor.Seek(timeKey(from)); at != nil && number(at) < end; at, text = cursor.Next() {
		visit(string(at[timeSize:]), decodeSum(text))
	}
}

// daysByJob scans the daily totals, with the tasks' energy divided by job. The totals outlast the sums by job, so the
// remainder is reported for each owner without a job.
func daysByJob(tx *bbolt.Tx, from, until time.Time, visit func(label string, amounts sum)) {
	unexplained := map[protocol.UserName]*sum{}
	scan(tx, totalsBucket, from, until, func(label string, amounts sum) {
		switch entry := amounts.entry(label); {
		case entry.Use != state.UseTasks:
			visit(label, amounts)
		case unexplained[entry.Owner] == nil:
			unexplained[entry.Owner] = &amounts
		default:
			unexplained[entry.Owner].add(amounts)
		}
	})
	scan(tx, jobDaysBucket, from, until, func(label string, amounts sum) {
		visit(label, amounts)
		if rest := unexplained[amounts.entry(label).Owner]; rest != nil {
			for i := range rest {
				rest[i] -= amounts[i]
			}
		}
	})
	for _, owner := range slices.Sorted(maps.Keys(unexplained)) {
		if rest := *unexplained[owner]; rest != (sum{}) {
			visit(labelOf("", state.UseTasks, 0, owner), rest)
		}
	}
}

// Usage implements core.Accounts.
func (s *Store) Usage(host protocol.HostName, period core.Period, visit func(core.Usage)) error {
	name, end := usageBucket, number(timeKey(endOfTime))
	if host != "" {
		name = hostUsageBucket
	}
	if !period.Until.IsZero() {
		end = number(timeKey(period.Until))
	}
	return s.viewAll(func(tx *bbolt.Tx) error {
		began := time.UnixMilli(int64(number(tableOf(tx, metaBucket).Get(beganKey))))
		bucket := tableOf(tx, name)
		cursor := bucket.Cursor()
		for at, _ := cursor.Seek(timeKey(period.From)); at != nil && number(at) < end; {
			start := time.UnixMilli(int64(number(at))).UTC()
			if text := bucket.Get(append(timeKey(start), host...)); text != nil {
				amounts := decodeSum(text)
				usage := amounts.usage()
				usage.Start, usage.Lead = start, max(began.Sub(start), 0)
				visit(usage)
			}
			at, _ = cursor.Seek(timeKey(start.Add(core.SumPeriod)))
		}
		return nil
	})
}
