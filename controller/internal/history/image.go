package history

import (
	"errors"
	"io"
	"os"

	"go.etcd.io/bbolt"

	"github.com/heporcloud/hepor/controller/internal/archive"
	"github.com/heporcloud/hepor/controller/state"
)

// Image returns the database as it is after every Add so far, in the layout that goes with a state of this format. No
// Add may run meanwhile. Writing it out fails if any record has changed, so that damage never reaches a snapshot.
func (s *Store) Image(format state.Format) (archive.History, error) {
	if err := s.flush(true); err != nil {
		return nil, err
	}
	s.file.RLock()
	defer s.file.RUnlock()
	tx, err := s.db.Begin(false)
	if err != nil {
		return nil, err
	}
	if format == state.Format1 {
		return &format1Image{image: image{s, tx}}, nil
	}
	return image{s, tx}, nil
}

type image struct {
	store *Store
	tx    *bbolt.Tx
}

func (i image) Size() int64  { return i.tx.Size() }
func (i image) Close() error { return i.tx.Rollback() }

// WriteTo verifies afterwards, since bytes may also change while they are copied.
func (i image) WriteTo(to io.Writer) (written int64, err error) {
	err = i.store.guard(func() error {
		written, err = i.tx.WriteTo(to)
		if err == nil {
			verifyAll(i.tx)
		}
		return err
	})
	return written, err
}

// Load reads an archive and returns its state and index. It adopts the archive's history if that is ahead of its own
// and the archive is whole. No Add may run meanwhile.
func (s *Store) Load(from io.Reader) (*state.State, uint64, error) {
	var incoming *os.File
	loaded, index, err := archive.Read(from, func(index uint64) (_ io.Writer, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if index <= s.index {
			return io.Discard, nil
		}
		incoming, err = os.OpenFile(s.path+incomingSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return incoming, err
	})
	if incoming == nil {
		return loaded, index, err
	}
	defer func() { _ = os.Remove(incoming.Name()) }() // fails only if the file is gone
	err = errors.Join(err, incoming.Close())
	if err == nil {
		err = s.adopt(incoming.Name(), loaded.Format())
	}
	if err != nil {
		return nil, 0, err
	}
	return loaded, index, nil
}

// adopt replaces the database with the one in a file.
func (s *Store) adopt(path string, format state.Format) (err error) {
	s.file.Lock()
	defer s.file.Unlock()
	old := s.db
	_ = os.Remove(s.path) // ext4 starts writing a file out when it is renamed over another
	if format == state.Format1 {
		err = s.convertFormat1(path)
	} else {
		err = os.Rename(path, s.path)
	}
	if err == nil {
		err = s.open()
	}
	if err == nil {
		// Closing waits for open images, and Raft may not finish with one until this has returned.
		go old.Close()
	}
	return err
}
