package history

import (
	"bytes"
	"encoding/json"
	"time"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// The buckets. Keys start with a big-endian number, and values are JSON or sums, followed by a checksum
// from state.Format2 on. A change here needs a new state.Format.
var (
	// metaBucket holds the keys below, and under each other bucket's name its number of keys.
	metaBucket = []byte("meta")
	// jobsBucket holds whole jobs by ID, headsBucket what queries select them by, and endsBucket their order of ending.
	jobsBucket, headsBucket, endsBucket = []byte("jobs"), []byte("heads"), []byte("ends")
	// eventsBucket and auditBucket share one series of serials. They are apart so that no flood of events pushes out the
	// audit log.
	eventsBucket, auditBucket = []byte("events"), []byte("audit")
	// These hold sums of energy by the start of their period: rollupsBucket for five minutes by host, use and job, and for
	// a UTC day totalsBucket by host, use and owner and jobDaysBucket by job.
	rollupsBucket, totalsBucket, jobDaysBucket = []byte("rollups"), []byte("totals"), []byte("job-days")
	// usageBucket holds the cluster's usage for five minutes, and hostUsageBucket each host's.
	usageBucket, hostUsageBucket = []byte("usage"), []byte("host-usage")

	buckets = [][]byte{
		metaBucket, jobsBucket, headsBucket, endsBucket, eventsBucket, auditBucket, rollupsBucket, totalsBucket,
		jobDaysBucket, usageBucket, hostUsageBucket,
	}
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

// keptKey holds the time up to which sums of a bucket have expired.
func keptKey(bucket []byte) []byte { return append([]byte("kept "), bucket...) }

func periodOf(bucket []byte) time.Duration {
	if bytes.Equal(bucket, totalsBucket) || bytes.Equal(bucket, jobDaysBucket) {
		return day
	}
	return core.SumPeriod
}

type head struct {
	Owner protocol.UserName `json:"owner"`
	State protocol.JobState `json:"state"`
	Name  string            `json:"name"`
}

type end struct {
	Job  protocol.JobID `json:"job"`
	Time time.Time      `json:"time"`
}

// writer keeps the first error of a transaction, and the counts of keys.
type writer struct {
	tx    *bbolt.Tx
	added map[string]int
	err   error
}

func newWriter(tx *bbolt.Tx) *writer { return &writer{tx: tx, added: map[string]int{}} }

func (w *writer) note(err error) {
	if w.err == nil {
		w.err = err
	}
}

func put[T any](w *writer, name, key []byte, value T) {
	text, err := json.Marshal(value)
	w.note(err)
	w.put(name, key, text)
}

func (w *writer) meta() table { return tableOf(w.tx, metaBucket) }

func (w *writer) put(name, key, text []byte) {
	t := tableOf(w.tx, name)
	t.bucket.FillPercent = fillPercent
	if t.bucket.Get(key) == nil {
		w.added[string(name)]++
	}
	w.note(t.Put(key, text))
}

func (w *writer) delete(name, key []byte) {
	w.added[string(name)]--
	w.note(w.tx.Bucket(name).Delete(key))
}

func (w *writer) count(name []byte) int {
	return int(number(w.meta().Get(name))) + w.added[string(name)]
}

func (w *writer) serial(name []byte) []byte {
	next, err := w.tx.Bucket(name).NextSequence()
	w.note(err)
	return key(next)
}

func (w *writer) finish() error {
	for name := range w.added {
		w.note(w.meta().Put([]byte(name), key(uint64(w.count([]byte(name))))))
	}
	return w.err
}

func write(tx *bbolt.Tx, index uint64, records state.Records) error {
	w := newWriter(tx)
	for _, job := range records.Jobs {
		put(w, jobsBucket, key(uint64(job.ID)), job)
		put(w, headsBucket, key(uint64(job.ID)), head{Owner: job.Owner, State: job.State, Name: job.Spec.Name})
		put(w, endsBucket, w.serial(endsBucket), end{Job: job.ID, Time: job.Ended.Wall()})
	}
	if events := tx.Bucket(eventsBucket); records.SerialFloor > events.Sequence() {
		w.note(events.SetSequence(records.SerialFloor))
	}
	for _, event := range records.Events {
		name := eventsBucket
		if event.Kind == protocol.EventAudit {
			name = auditBucket
		}
		put(w, name, w.serial(eventsBucket), event)
	}
	w.account(records)
	w.note(w.meta().Put(indexKey, key(index)))
	return w.finish()
}

func timeKey(t time.Time) []byte { return key(uint64(max(t.UnixMilli(), 0))) }
