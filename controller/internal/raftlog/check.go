package raftlog

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

// Check reads the whole file, and changes nothing. A snapshot stands for the entries up to covered, and each one after
// it must be there. It calls visit with every entry, newest first.
func Check(path string, covered uint64, visit func(*raft.Log) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // as over a bucket whose name has changed
			err = fmt.Errorf("%w (%.100v)", ErrDamaged, fmt.Sprint(cause))
		}
		if err != nil {
			err = fmt.Errorf("read the log %s: %w", path, err)
		}
	}()
	if err := checkPages(path); err != nil {
		return err
	}
	l, err := open(path, true)
	if err != nil {
		return err
	}
	defer l.BoltStore.Close()
	return l.checkEntries(covered, visit)
}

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
