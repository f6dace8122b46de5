package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// The layout that goes with state.Format1 is release 1's. It has commonBuckets without checksums, and these two in
// place of derivedBuckets. Snapshots and backups use it until every controller has been upgraded.
//
// headsBucket holds a format1Head by job ID, and endsBucket a format1End for each job in the order of their ending.
var headsBucket, endsBucket = []byte("heads"), []byte("ends")

type format1Head struct {
	Owner protocol.UserName `json:"owner"`
	State protocol.JobState `json:"state"`
	Name  string            `json:"name"`
}

type format1End struct {
	Job  protocol.JobID `json:"job"`
	Time time.Time      `json:"time"`
}

// format1Image is an image in the layout of Format1. It is converted when it is first used and not when it is taken,
// since commits wait for that.
type format1Image struct {
	image
	once sync.Once
	file *os.File
	size int64
	err  error
}

func (i *format1Image) convert() {
	i.file, i.err = os.CreateTemp(filepath.Dir(i.store.path), filepath.Base(i.store.path)+".*")
	if i.err != nil {
		return
	}
	defer func() { _ = os.Remove(i.file.Name()) }() // the open file is all that is needed
	i.err = i.store.guard(func() error {
		verifyAll(i.tx)
		return toFormat1(i.tx, i.file.Name())
	})
	if info, err := i.file.Stat(); err == nil {
		i.size = info.Size()
	}
}

func (i *format1Image) Size() int64 {
	i.once.Do(i.convert)
	return i.size
}

func (i *format1Image) WriteTo(to io.Writer) (int64, error) {
	i.once.Do(i.convert)
	if i.err != nil {
		return 0, i.err
	}
	return io.CopyN(to, i.file, i.size)
}

func (i *format1Image) Close() error {
	if i.file != nil {
		_ = i.file.Close() // it was only read
	}
	return i.image.Close()
}

// toFormat1 writes a database of Format1 at path.
func toFormat1(from *bbolt.Tx, path string) error {
	db, err := createUnsynced(path)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := copyCommon(from, db, verified, derivedBuckets); err != nil {
		return err
	}
	return inBatches(db, from.Bucket(byEndBucket), func(tx *bbolt.Tx, batch []pair) error {
		heads, headsErr := tx.CreateBucketIfNotExists(headsBucket)
		ends, endsErr := tx.CreateBucketIfNotExists(endsBucket)
		if err := errors.Join(headsErr, endsErr); err != nil {
			return err
		}
		heads.FillPercent, ends.FillPercent = fillPercent, fillPercent
		for _, entry := range batch {
			verified(entry.key, entry.value)
			id := entry.key[timeSize:]
			r, err := readRecord(from, protocol.JobID(number(id)))
			if err != nil {
				return err
			}
			serial, err := ends.NextSequence()
			err = errors.Join(err, putJSON(heads, id, format1Head{Owner: r.Owner, State: r.State, Name: r.Name}),
				putJSON(ends, key(serial), format1End{Job: r.ID, Time: r.Ended.Wall()}))
			if err != nil {
				return err
			}
		}
		meta, count := tx.Bucket(metaBucket), key(ends.Sequence())
		return errors.Join(meta.Put(headsBucket, count), meta.Put(endsBucket, count))
	})
}

func putJSON[T any](bucket *bbolt.Bucket, key []byte, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put(key, text)
}

// convertFormat1 writes the store's file anew from a database of Format1 at path.
func (s *Store) convertFormat1(path string) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return s.transact(db, false, func(tx *bbolt.Tx) error { return fromFormat1(tx, s.path) })
}

func fromFormat1(from *bbolt.Tx, path string) error {
	db, err := createUnsynced(path)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := copyCommon(from, db, withChecksum, [][]byte{headsBucket, endsBucket}); err != nil {
		return err
	}
	return inBatches(db, from.Bucket(endsBucket), func(tx *bbolt.Tx, batch []pair) error {
		if err := createBuckets(tx); err != nil {
			return err
		}
		w := newWriter(tx)
		var records []core.JobRecord
		for _, entry := range batch {
			var end format1End
			w.saveError(json.Unmarshal(entry.value, &end))
			if from.Bucket(headsBucket).Get(key(uint64(end.Job))) != nil {
				record, err := format1Record(from, end)
				w.saveError(err)
				records = append(records, record)
			}
		}
		w.putRecords(records)
		return w.finish()
	})
}

// format1Record summarises a job of Format1. A job that does not decode must not keep a controller from starting, so
// it gets a record of the little that is stored beside it.
func format1Record(from *bbolt.Tx, end format1End) (core.JobRecord, error) {
	id := key(uint64(end.Job))
	var job state.Job
	if json.Unmarshal(from.Bucket(jobsBucket).Get(id), &job) == nil {
		return core.NewJobRecord(&job), nil
	}
	var head format1Head
	err := json.Unmarshal(from.Bucket(headsBucket).Get(id), &head)
	return core.JobRecord{
		ID: end.Job, Name: head.Name, Owner: head.Owner, State: head.State, Ended: state.At(0, end.Time),
		Hosts: []protocol.HostName{},
	}, err
}

func createUnsynced(path string) (*bbolt.DB, error) {
	return bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true})
}

// copyCommon fills a database with the commonBuckets of another, passing each value through convert. It leaves out
// of metaBucket the counts of the buckets that are dropped.
func copyCommon(from *bbolt.Tx, db *bbolt.DB, convert func(key, value []byte) []byte, dropped [][]byte) error {
	for _, name := range commonBuckets {
		source := from.Bucket(name)
		err := inBatches(db, source, func(tx *bbolt.Tx, batch []pair) error {
			target, err := tx.CreateBucketIfNotExists(name)
			if err != nil {
				return err
			}
			target.FillPercent = fillPercent
			for _, entry := range batch {
				isEntry := func(bucket []byte) bool { return bytes.Equal(bucket, entry.key) }
				if bytes.Equal(name, metaBucket) && slices.ContainsFunc(dropped, isEntry) {
					continue
				}
				if err := target.Put(entry.key, convert(entry.key, entry.value)); err != nil {
					return err
				}
			}
			return target.SetSequence(source.Sequence())
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// batchSize bounds the memory of a conversion.
const batchSize = 20_000

type pair struct{ key, value []byte }

// inBatches passes all of source to write, with one transaction of db for each batch. It calls write at least once.
func inBatches(db *bbolt.DB, source *bbolt.Bucket, write func(*bbolt.Tx, []pair) error) error {
	c := source.Cursor()
	at, value := c.First()
	for {
		var batch []pair
		for ; at != nil && len(batch) < batchSize; at, value = c.Next() {
			batch = append(batch, pair{at, value})
		}
		err := db.Update(func(tx *bbolt.Tx) error { return write(tx, batch) })
		if err != nil || at == nil {
			return err
		}
	}
}
