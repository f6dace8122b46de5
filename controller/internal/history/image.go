package history

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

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
		if written, err = i.tx.WriteTo(to); err == nil {
			verifyAll(i.tx)
		}
		return err
	})
	return written, err
}

// format1Image is a copy without checksums, which state.Format1 lacks. It is made when it is first needed, since
// commits wait while an image is taken.
type format1Image struct {
	image
	once sync.Once
	file *os.File
	size int64
	err  error
}

func (i *format1Image) convert() {
	if i.file, i.err = os.CreateTemp(filepath.Dir(i.store.path), filepath.Base(i.store.path)+".*"); i.err != nil {
		return
	}
	defer func() { _ = os.Remove(i.file.Name()) }() // the open file is all that is needed
	i.err = i.store.guard(func() error {
		verifyAll(i.tx)
		return copyRecords(i.tx, i.file.Name(), verified)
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
	if i.once.Do(i.convert); i.err != nil {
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

// copiedAtOnce bounds the memory of copyRecords.
const copiedAtOnce = 20_000

// copyRecords fills a new database with the records of another, and passes each value through convert.
func copyRecords(from *bbolt.Tx, path string, convert func(key, value []byte) []byte) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return from.ForEach(func(name []byte, source *bbolt.Bucket) error {
		c := source.Cursor()
		at, value := c.First()
		for more := true; more; more = at != nil {
			err := db.Update(func(tx *bbolt.Tx) error {
				target, err := tx.CreateBucketIfNotExists(name)
				if err != nil {
					return err
				}
				target.FillPercent, err = fillPercent, target.SetSequence(source.Sequence())
				for count := 0; at != nil && err == nil && count < copiedAtOnce; count++ {
					err = target.Put(at, convert(at, value))
					at, value = c.Next()
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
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
	if err = errors.Join(err, incoming.Close()); err == nil {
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
		err = s.addChecksums(path)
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

func (s *Store) addChecksums(path string) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return s.transact(db, false, func(tx *bbolt.Tx) error { return copyRecords(tx, s.path, withChecksum) })
}
