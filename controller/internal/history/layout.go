package history

import (
	"encoding/json"
	"fmt"
	"time"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

// The buckets. Keys start with a big-endian number, and values are JSON. A change here raises archive.Version.
var (
	// metaBucket holds the Raft index, and under each other bucket's name its number of keys.
	metaBucket = []byte("meta")
	// jobsBucket holds whole jobs by ID, headsBucket what queries select them by, and endsBucket their order of ending.
	jobsBucket, headsBucket, endsBucket = []byte("jobs"), []byte("heads"), []byte("ends")
	// eventsBucket and auditBucket share one series of serials. They are apart so that no flood of events pushes out the
	// audit log.
	eventsBucket, auditBucket = []byte("events"), []byte("audit")
	// rollupsBucket and totalsBucket hold sums of energy by the start of their period.
	rollupsBucket, totalsBucket = []byte("rollups"), []byte("totals")

	buckets = [][]byte{
		metaBucket, jobsBucket, headsBucket, endsBucket, eventsBucket, auditBucket, rollupsBucket, totalsBucket,
	}
	indexKey = []byte("index")
)

const (
	rollupPeriod = 5 * time.Minute
	totalPeriod  = 24 * time.Hour
)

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
	bucket := w.tx.Bucket(name)
	bucket.FillPercent = 0.9 // keys mostly rise
	if bucket.Get(key) == nil {
		w.added[string(name)]++
	}
	w.note(bucket.Put(key, text))
}

func (w *writer) delete(name, key []byte) {
	w.added[string(name)]--
	w.note(w.tx.Bucket(name).Delete(key))
}

func (w *writer) count(name []byte) int {
	return int(number(w.tx.Bucket(metaBucket).Get(name))) + w.added[string(name)]
}

func (w *writer) serial(name []byte) []byte {
	next, err := w.tx.Bucket(name).NextSequence()
	w.note(err)
	return key(next)
}

func (w *writer) finish() error {
	for name := range w.added {
		w.note(w.tx.Bucket(metaBucket).Put([]byte(name), key(uint64(w.count([]byte(name))))))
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
	for _, event := range records.Events {
		name := eventsBucket
		if event.Kind == protocol.EventAudit {
			name = auditBucket
		}
		put(w, name, w.serial(eventsBucket), event)
	}
	for _, entry := range records.Energy {
		w.sum(rollupsBucket, rollupPeriod, entry)
		entry.Job, entry.Task = 0, 0
		w.sum(totalsBucket, totalPeriod, entry)
	}
	w.note(tx.Bucket(metaBucket).Put(indexKey, key(index)))
	return w.finish()
}

func (w *writer) sum(name []byte, period time.Duration, entry state.EnergyEntry) {
	start := entry.At.Wall().Truncate(period)
	entry.At = state.Moment{UnixMilli: start.UnixMilli()}
	at := fmt.Appendf(timeKey(start), "%s %s %d %d %s", entry.Host, entry.Use, entry.Job, entry.Task, entry.Owner)
	if text := w.tx.Bucket(name).Get(at); text != nil {
		var earlier state.EnergyEntry
		w.note(json.Unmarshal(text, &earlier))
		entry.Energy = entry.Energy.Plus(earlier.Energy)
	}
	put(w, name, at, entry)
}

func timeKey(t time.Time) []byte { return key(uint64(max(t.UnixMilli(), 0))) }
