package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"os"
)

// BoltDB's layout. A page has a header and then elements, which point to their keys and values.
const (
	headerSize, elementSize, bucketSize = 16, 16, 16
	branchPage, leafPage                = 1, 2
	holdsBucket                         = 1
)

// root is the start of each of the first two pages.
type root struct {
	Header                          [headerSize]byte
	Magic, Version, PageSize, Flags uint32
	Top, Sequence                   uint64
	Freelist, Pages, Transaction    uint64
	Checksum                        uint64
}

// tree is a walk over the pages. BoltDB trusts them: on damaged ones it loops, or panics where nobody can recover.
type tree struct {
	root
	file *os.File
	seen []bool
}

func checkPages(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	t := &tree{file: file}
	if err = t.readRoots(); err == nil {
		t.seen = make([]bool, t.Pages)
		err = t.page(t.Top, new(order))
	}
	if errors.Is(err, io.EOF) {
		return ErrDamaged
	}
	return err
}

// readRoots keeps the newer root, and requires both to be whole. BoltDB would pass over a damaged one, and so forget
// its last write. A power cut cannot tear one, since it is smaller than a sector.
func (t *tree) readRoots() error {
	raw := make([]byte, binary.Size(t.root))
	for range 2 {
		if _, err := t.file.ReadAt(raw, int64(t.PageSize)); err != nil {
			return err
		}
		var r root
		_, _ = binary.Decode(raw, binary.NativeEndian, &r) // raw has its size
		sum := fnv.New64a()
		if _, _ = sum.Write(raw[headerSize : len(raw)-sum.Size()]); sum.Sum64() != r.Checksum {
			return ErrDamaged
		}
		if r.Transaction >= t.Transaction {
			t.root = r
		}
	}
	_, err := t.file.ReadAt(raw[:1], int64(t.Pages)*int64(t.PageSize)-1)
	return err
}

func word(data []byte) uint64 { return uint64(binary.NativeEndian.Uint32(data)) }

// order is the last key of a bucket's walk. That of a branch comes again below it.
type order struct {
	key    []byte
	inLeaf bool
}

func (o *order) next(key []byte, inLeaf bool) bool {
	rise := bytes.Compare(key, o.key)
	sound := len(key) > 0 && (rise > 0 || rise == 0 && !o.inLeaf)
	o.key, o.inLeaf = key, inLeaf
	return sound
}

func (t *tree) page(id uint64, keys *order) error {
	var page []byte
	for at, last := id, id; at <= last; at++ {
		if at < 2 || at >= t.Pages || t.seen[at] {
			return ErrDamaged
		}
		t.seen[at], page = true, append(page, make([]byte, t.PageSize)...)
		if _, err := t.file.ReadAt(page[len(page)-int(t.PageSize):], int64(at)*int64(t.PageSize)); err != nil {
			return err
		}
		last = id + word(page[12:])
	}
	if binary.NativeEndian.Uint64(page) != id {
		return ErrDamaged
	}
	return t.elements(page, keys)
}

func (t *tree) elements(page []byte, keys *order) (err error) {
	kind, count := binary.NativeEndian.Uint16(page[8:]), int(binary.NativeEndian.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) || headerSize+count*elementSize > len(page) {
		return ErrDamaged
	}
	for i := 0; i < count && err == nil; i++ {
		element := page[headerSize+i*elementSize:]
		start, keySize, valueSize := word(element), word(element[4:]), uint64(0)
		if kind == leafPage {
			start, keySize, valueSize = word(element[4:]), word(element[8:]), word(element[12:])
		}
		switch {
		case start+keySize+valueSize > uint64(len(element)) || !keys.next(element[start:][:keySize], kind == leafPage):
			return ErrDamaged
		case kind == branchPage:
			err = t.page(binary.NativeEndian.Uint64(element[8:]), keys)
		case word(element)&holdsBucket != 0:
			err = t.bucket(element[start+keySize:][:valueSize])
		}
	}
	return err
}

// bucket walks one whose value names its top page, or else holds its only one.
func (t *tree) bucket(value []byte) error {
	if len(value) == bucketSize {
		return t.page(binary.NativeEndian.Uint64(value), new(order))
	}
	if len(value) < bucketSize+headerSize || binary.NativeEndian.Uint64(value) != 0 {
		return ErrDamaged
	}
	return t.elements(value[bucketSize:], new(order))
}
