// Package raftlog is the BoltDB file in which Raft keeps its log and its vote. It adds a checksum to each entry, a
// check of the whole file before it is opened, and a way to fail that is no panic. It knows nothing of what entries
// mean.
package raftlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"
)

// ErrDamaged means that the file is not as it was written.
var ErrDamaged = errors.New("it is damaged or cut short")

var (
	// termKey is Raft's own. closedKey holds the last index while the file is closed, and otherwise zero.
	termKey, closedKey = []byte("CurrentTerm"), []byte("ClosedAt")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Log is a raft.LogStore and a raft.StableStore.
type Log struct {
	*raftboltdb.BoltStore
	path string
	fail func(error)
}

func open(path string, readOnly bool) (*Log, error) {
	store, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{
		ReadOnly: readOnly, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType,
	}})
	return &Log{BoltStore: store, path: path}, err
}

// Open opens or creates the file, which must have passed Check.
func Open(path string) (*Log, error) {
	l, err := open(path, false)
	if err == nil {
		err = l.SetUint64(closedKey, 0)
		if err != nil {
			err = errors.Join(err, l.BoltStore.Close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open the log %s: %w", path, err)
	}
	return l, nil
}

// Serve readies the log for a running Raft, which must be shut down once fail has been called.
func (l *Log) Serve(fail func(error)) { l.fail = fail }

// Close closes the file.
func (l *Log) Close() error {
	if last, err := l.LastIndex(); err == nil {
		_ = l.BoltStore.SetUint64(closedKey, last) // without it, Check can tell a little less
	}
	return l.BoltStore.Close()
}

// halt handles an error at which Raft would panic. Once Serve has been called, it reports the error to fail and ends
// the calling goroutine instead.
func (l *Log) halt(doing string, err error) error {
	if err != nil && l.fail != nil {
		l.fail(fmt.Errorf("%s the log %s: %w", doing, l.path, err))
		runtime.Goexit()
	}
	return err
}

// SetUint64 implements raft.StableStore. It does not write a value again, so raft.NewRaft, which does that with the
// term, is never halted.
func (l *Log) SetUint64(key []byte, value uint64) error {
	if stored, _ := l.GetUint64(key); stored == value { // a missing one is zero, for Raft too
		return nil
	}
	return l.halt("write", l.BoltStore.SetUint64(key, value))
}

func checksum(entry *raft.Log) uint32 {
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index), entry.Term)
	return crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, entry.Data)
}

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore. The checksum takes the place of the entries' extensions, on disk only.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		summed[i] = new(*entry)
		summed[i].Extensions = binary.BigEndian.AppendUint32(nil, checksum(entry))
	}
	err := l.BoltStore.StoreLogs(summed)
	if err != nil && l.fail != nil {
		l.fail(fmt.Errorf("write the log %s: %w", l.path, err))
	}
	return err
}

// GetLog implements raft.LogStore.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	err := l.BoltStore.GetLog(index, entry)
	if errors.Is(err, raft.ErrLogNotFound) || errors.Is(err, bbolterrors.ErrDatabaseNotOpen) {
		return err
	}
	sum := entry.Extensions
	if err != nil || entry.Index != index || len(sum) != crc32.Size || binary.BigEndian.Uint32(sum) != checksum(entry) {
		return l.halt("read", fmt.Errorf("%w, at entry %d", ErrDamaged, index))
	}
	entry.Extensions = nil
	return nil
}
