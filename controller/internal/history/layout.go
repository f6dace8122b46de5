package history

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// The buckets. Values are JSON or sums, followed by a checksum. Once a state.Format has been released, a change here
// needs a new one. format1.go has the layout of release 1.
var (
	// metaBucket holds the keys below, and under each other bucket's name its number of keys.
	metaBucket = []byte("meta")
	// jobsBucket holds whole jobs by ID, and recordsBucket their core.JobRecords.
	jobsBucket, recordsBucket = []byte("jobs"), []byte("job-records")
	// These index recordsBucket. See indexKeys.
	byEndBucket, byOwnerBucket  = []byte("jobs-by-end"), []byte("jobs-by-owner")
	byNameBucket, byStateBucket = []byte("jobs-by-name"), []byte("jobs-by-state")
	// eventsBucket and auditBucket share one series of serials. They are apart so that no flood of events pushes out the
	// audit log.
	eventsBucket, auditBucket = []byte("events"), []byte("audit")
	// These hold sums of energy by the start of their period: rollupsBucket for five minutes by host, use and job, and for
	// a UTC day totalsBucket by host, use and owner and jobDaysBucket by job.
	rollupsBucket, totalsBucket, jobDaysBucket = []byte("rollups"), []byte("totals"), []byte("job-days")
	// usageBucket holds the cluster's usage for five minutes, and hostUsageBucket each host's.
	usageBucket, hostUsageBucket = []byte("usage"), []byte("host-usage")

	// commonBuckets have the same content in every format. The others are derived from jobsBucket.
	commonBuckets = [][]byte{
		metaBucket, jobsBucket, eventsBucket, auditBucket, rollupsBucket, totalsBucket, jobDaysBucket, usageBucket,
		hostUsageBucket,
	}
	derivedBuckets = [][]byte{recordsBucket, byEndBucket, byOwnerBucket, byNameBucket, byStateBucket}
	buckets        = slices.Concat(commonBuckets, derivedBuckets)
	// indexKey holds the Raft index, and beganKey the earliest time that any sum has covered.
	indexKey, beganKey = []byte("index"), []byte("began")
)

const (
	day = 24 * time.Hour
	// timeSize is the length of a timeKey.
	timeSize = 8
	// fillPercent is high because keys mostly rise.
	fillPercent = 0.9
)

func createBuckets(tx *bbolt.Tx) error {
	for _, name := range buckets {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	return nil
}

// keptKey returns the key in metaBucket of the time up to which a bucket's sums have expired.
func keptKey(bucket []byte) []byte { return append([]byte("kept "), bucket...) }

func periodOf(bucket []byte) time.Duration {
	if bytes.Equal(bucket, totalsBucket) || bytes.Equal(bucket, jobDaysBucket) {
		return day
	}
	return core.SumPeriod
}

// writer changes records within one transaction. It remembers the first error and the change in each bucket's number of
// keys, which finish returns and stores.
type writer struct {
	tx    *bbolt.Tx
	added map[string]int
	err   error
}

func newWriter(tx *bbolt.Tx) *writer { return &writer{tx: tx, added: map[string]int{}} }

func (w *writer) saveError(err error) {
	if w.err == nil {
		w.err = err
	}
}

func put[T any](w *writer, name, key []byte, value T) {
	text, err := json.Marshal(value)
	w.saveError(err)
	w.put(name, key, text)
}

func (w *writer) meta() table { return tableOf(w.tx, metaBucket) }

func (w *writer) put(name, key, text []byte) {
	t := tableOf(w.tx, name)
	t.bucket.FillPercent = fillPercent
	if t.bucket.Get(key) == nil {
		w.added[string(name)]++
	}
	w.saveError(t.Put(key, text))
}

func (w *writer) delete(name, key []byte) {
	w.added[string(name)]--
	w.saveError(w.tx.Bucket(name).Delete(key))
}

func (w *writer) count(name []byte) int {
	return int(number(w.meta().Get(name))) + w.added[string(name)]
}

func (w *writer) serial(name []byte) []byte {
	next, err := w.tx.Bucket(name).NextSequence()
	w.saveError(err)
	return key(next)
}

func (w *writer) finish() error {
	for name := range w.added {
		w.saveError(w.meta().Put([]byte(name), key(uint64(w.count([]byte(name))))))
	}
	return w.err
}

func write(tx *bbolt.Tx, index uint64, records state.Records) error {
	w := newWriter(tx)
	summaries := make([]core.JobRecord, len(records.Jobs))
	for i, job := range records.Jobs {
		put(w, jobsBucket, key(uint64(job.ID)), job)
		summaries[i] = core.NewJobRecord(job)
	}
	w.putRecords(summaries)
	if events := tx.Bucket(eventsBucket); records.SerialFloor > events.Sequence() {
		w.saveError(events.SetSequence(records.SerialFloor))
	}
	for _, event := range records.Events {
		name := eventsBucket
		if event.Kind == protocol.EventAudit {
			name = auditBucket
		}
		put(w, name, w.serial(eventsBucket), event)
	}
	w.addSums(records)
	w.saveError(w.meta().Put(indexKey, key(index)))
	return w.finish()
}

func timeKey(t time.Time) []byte { return key(uint64(max(t.UnixMilli(), 0))) }
