package history

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/protocol"
)

// ErrDamaged means that the file is not as it was written. The store is then of no more use, and Flush says so too.
var ErrDamaged error = protocol.Unavailable.Errorf("the history is damaged, and the controller makes it anew")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func withChecksum(key, value []byte) []byte {
	stored := append(make([]byte, 0, len(value)+crc32.Size), value...)
	return binary.BigEndian.AppendUint32(stored, checksum(key, value))
}

// verified returns a stored value without its checksum. If that is wrong it panics, as BoltDB does at a damaged page,
// and transact makes ErrDamaged of both.
func verified(key, stored []byte) []byte {
	size := len(stored) - crc32.Size
	if size < 0 || binary.BigEndian.Uint32(stored[size:]) != checksum(key, stored[:size]) {
		panic(fmt.Sprintf("the record %.16x has changed", key))
	}
	return stored[:size]
}

// table is a bucket in which each value ends with a checksum of itself and its key.
type table struct{ bucket *bbolt.Bucket }

func tableOf(tx *bbolt.Tx, name []byte) table { return table{tx.Bucket(name)} }

// Get returns nil for a missing key.
func (t table) Get(key []byte) []byte {
	if stored := t.bucket.Get(key); stored != nil {
		return verified(key, stored)
	}
	t.Cursor().around(key) // damage must not make a record look missing
	return nil
}

func (t table) Put(key, value []byte) error { return t.bucket.Put(key, withChecksum(key, value)) }

func (t table) Cursor() cursor { return cursor{t.bucket.Cursor()} }

// cursor verifies each record that it comes to.
type cursor struct{ raw *bbolt.Cursor }

func record(key, stored []byte) (_, value []byte) {
	if key == nil {
		return nil, nil
	}
	return key, verified(key, stored)
}

func (c cursor) First() (key, value []byte) { return record(c.raw.First()) }
func (c cursor) Last() (key, value []byte)  { return record(c.raw.Last()) }
func (c cursor) Next() (key, value []byte)  { return record(c.raw.Next()) }
func (c cursor) Prev() (key, value []byte)  { return record(c.raw.Prev()) }

// Seek goes to the first record that is not before a key.
func (c cursor) Seek(to []byte) (key, value []byte) {
	_, key = c.around(to)
	if key == nil {
		return nil, nil
	}
	return record(c.raw.Seek(to))
}

// around returns the last key before to and the first that is not, or nil where there is none. A binary search that a
// damaged key has misled ends beside that key, or out of order, so it verifies both records and their order.
func (c cursor) around(to []byte) (before, next []byte) {
	next, _ = record(c.raw.Seek(to))
	if next == nil {
		before, _ = c.Last()
	} else {
		before, _ = c.Prev()
	}
	if before != nil && bytes.Compare(before, to) >= 0 || next != nil && bytes.Compare(next, to) < 0 {
		panic(fmt.Sprintf("the records around %.16x are out of order", to))
	}
	return before, next
}

// verifyAll reads every record. The counts show records that a damaged page hides.
func verifyAll(tx *bbolt.Tx) {
	for _, name := range buckets {
		var count uint64
		c := tableOf(tx, name).Cursor()
		for at, _ := c.First(); at != nil; at, _ = c.Next() {
			count++
		}
		if want := number(tableOf(tx, metaBucket).Get(name)); count != want && !bytes.Equal(name, metaBucket) {
			panic(fmt.Sprintf("%s holds %d records of %d", name, count, want))
		}
	}
}
