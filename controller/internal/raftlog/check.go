package raftlog

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

// Check reads the whole file, and changes nothing. It fails with ErrDamaged, and neither hangs nor panics, whatever the
// file holds. A snapshot stands for the entries up to covered, and each one after it must be there. It calls visit with
// every entry, newest first.
func Check(path string, covered uint64, visit func(*raft.Log) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // as when the name of a bucket is damaged
			err = fmt.Errorf("%w (%.100v)", ErrDamaged, fmt.Sprint(cause))
		}
		if errors.Is(err, io.EOF) {
			err = ErrDamaged
		}
		if err != nil {
			err = fmt.Errorf("read the log %s: %w", path, err)
		}
	}()
	if err := checkStructure(path); err != nil {
		return err
	}
	l, err := open(path, true)
	if err != nil {
		return err
	}
	defer l.BoltStore.Close()
	return l.checkEntries(covered, visit)
}

// checkStructure fails unless BoltDB can walk the whole file, as it does when it opens one for writing.
func checkStructure(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := checkMetaPages(file); err != nil {
		return err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if _, err := file.ReadAt(make([]byte, 1), tx.Size()-1); err != nil {
			return err
		}
		pageSize := int64(db.Info().PageSize)
		walk := &pageWalk{file: file, pageSize: uint64(pageSize), seen: make([]bool, tx.Size()/pageSize)}
		return walk.page(uint64(tx.Cursor().Bucket().RootPage()), new(keyOrder))
	})
}

// checkEntries verifies each entry's checksum, and that none is missing and the stored term is not behind them.
func (l *Log) checkEntries(covered uint64, visit func(*raft.Log) error) error {
	last, err := l.LastIndex()
	if err != nil {
		return err
	}
	term, _ := l.GetUint64(termKey) // a missing one is zero
	if closedAt, _ := l.GetUint64(closedKey); last < closedAt {
		return fmt.Errorf("%w, before entry %d", ErrDamaged, closedAt)
	}
	for index := last; index > 0; index-- {
		var entry raft.Log
		switch err := l.GetLog(index, &entry); {
		case errors.Is(err, raft.ErrLogNotFound) && index <= covered:
			return nil
		case errors.Is(err, raft.ErrLogNotFound):
			return fmt.Errorf("%w: entry %d is neither in it nor in a snapshot", ErrDamaged, index)
		case err != nil:
			return err
		case entry.Term > term:
			return fmt.Errorf("%w: it has forgotten term %d", ErrDamaged, entry.Term)
		}
		if err := visit(&entry); err != nil {
			return fmt.Errorf("entry %d: %w", index, err)
		}
	}
	return nil
}
