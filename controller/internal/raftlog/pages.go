package raftlog

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"io"
)

// BoltDB's API gives the page size, the size in use and the root page. It cannot be asked whether the pages are sound,
// because it trusts them, and each way in which it then fails is beyond a recover:
//
//   - It silently passes over a damaged meta page, and so forgets its last write, which may have been a vote.
//   - A cursor follows a cycle of branches, or a zeroed inline bucket, until memory runs out.
//   - A cursor makes pointers from the offsets in a leaf, and the garbage collector aborts the program at a bad one.
//   - The log stores no freelist, so Tx.Check and every writable Open first walk the tree on a goroutine of BoltDB's
//     own, where a bad page or keys out of order end in a panic.
//
// So this file reads just enough of BoltDB's format to rule those out. Values are left to their own checksums.
const (
	// A meta page has the page size at pageSizeAt, and at checksumAt the FNV-1a hash of what follows its header.
	pageSizeAt, checksumAt = 24, 72
	// A page begins with its ID (8 bytes), type (2), number of elements (2) and number of further pages (4).
	headerSize           = 16
	branchPage, leafPage = 1, 2
	// An element of a branch has its key's offset (4 bytes) and length (4), and a child's ID (8). One of a leaf has flags
	// (4), its key's offset (4) and length (4), and its value's length (4).
	elementSize = 16
	// The value of an element with bucketFlag has the bucket's root page (8 bytes) and sequence (8). If that page is
	// zero the bucket is inline, and its only leaf follows.
	bucketFlag, bucketSize = 1, 16
)

var native = binary.NativeEndian

func uint32At(data []byte, offset int) uint64 { return uint64(native.Uint32(data[offset:])) }

// checkMetaPages requires both meta pages to be intact. A power cut cannot tear one, since it fits in a sector.
func checkMetaPages(file io.ReaderAt) error {
	meta, offset := make([]byte, checksumAt+8), int64(0)
	for range 2 {
		if _, err := file.ReadAt(meta, offset); err != nil {
			return err
		}
		sum := fnv.New64a()
		_, _ = sum.Write(meta[headerSize:checksumAt]) // never fails
		if sum.Sum64() != native.Uint64(meta[checksumAt:]) {
			return ErrDamaged
		}
		offset += int64(native.Uint32(meta[pageSizeAt:]))
	}
	_, err := file.ReadAt(meta[:1], offset-1) // BoltDB's error for less than two pages has no type
	return err
}

// keyOrder holds the last key that the walk of a bucket has passed.
type keyOrder struct {
	key    []byte
	inLeaf bool
}

// advance reports whether a key is in order. Keys rise, except that the key of a branch comes again below it.
func (o *keyOrder) advance(key []byte, inLeaf bool) bool {
	rise := bytes.Compare(key, o.key)
	inOrder := len(key) > 0 && (rise > 0 || rise == 0 && !o.inLeaf)
	o.key, o.inLeaf = key, inLeaf
	return inOrder
}

// pageWalk checks that pages form a tree, with every element within its page and the keys in order. It visits no page
// twice, so it ends on any input.
type pageWalk struct {
	file     io.ReaderAt
	pageSize uint64
	// seen has an element for each page that the database uses.
	seen []bool
}

func (w *pageWalk) page(id uint64, keys *keyOrder) error {
	var page []byte
	for at, last := id, id; at <= last; at++ {
		if at < 2 || at >= uint64(len(w.seen)) || w.seen[at] {
			return ErrDamaged
		}
		w.seen[at], page = true, append(page, make([]byte, w.pageSize)...)
		if _, err := w.file.ReadAt(page[(at-id)*w.pageSize:], int64(at*w.pageSize)); err != nil {
			return err
		}
		last = id + uint32At(page, 12)
	}
	if native.Uint64(page) != id {
		return ErrDamaged
	}
	return w.elements(page, keys)
}

func (w *pageWalk) elements(page []byte, keys *keyOrder) (err error) {
	kind, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) || headerSize+count*elementSize > len(page) {
		return ErrDamaged
	}
	for i := 0; i < count && err == nil; i++ {
		element := page[headerSize+i*elementSize:]
		start, keySize, valueSize := uint32At(element, 0), uint32At(element, 4), uint64(0)
		if kind == leafPage {
			start, keySize, valueSize = uint32At(element, 4), uint32At(element, 8), uint32At(element, 12)
		}
		if start+keySize+valueSize > uint64(len(element)) {
			return ErrDamaged
		}
		inOrder := keys.advance(element[start:][:keySize], kind == leafPage)
		switch {
		case !inOrder:
			return ErrDamaged
		case kind == branchPage:
			err = w.page(native.Uint64(element[8:]), keys)
		case uint32At(element, 0)&bucketFlag != 0:
			err = w.bucket(element[start+keySize:][:valueSize])
		}
	}
	return err
}

func (w *pageWalk) bucket(value []byte) error {
	if len(value) == bucketSize {
		return w.page(native.Uint64(value), new(keyOrder))
	}
	if len(value) < bucketSize+headerSize || native.Uint64(value) != 0 {
		return ErrDamaged
	}
	return w.elements(value[bucketSize:], new(keyOrder))
}
