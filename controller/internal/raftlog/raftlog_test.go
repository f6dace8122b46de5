package raftlog

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const entries = 40

func content(index uint64) []byte { return bytes.Repeat([]byte{byte(index)}, 7*int(index)) }

func written(t *testing.T) (path string) {
	path = filepath.Join(t.TempDir(), "log")
	l, err := Open(path)
	check(t, err)
	check(t, l.SetUint64(termKey, 3))
	var all []*raft.Log
	for index := uint64(1); index <= entries; index++ {
		all = append(all, &raft.Log{Index: index, Term: 3, Data: content(index)})
	}
	check(t, errors.Join(l.StoreLogs(all), l.Close()))
	return path
}

func TestADamagedLogIsRefusedOrWhole(t *testing.T) {
	path, random, refused := written(t), rand.New(rand.NewPCG(1, 2)), 0
	good, err := os.ReadFile(path)
	check(t, err)
	page, used := os.Getpagesize(), len(bytes.TrimRight(good, "\x00"))
	for round := range 600 {
		bad, at := bytes.Clone(good), random.IntN(used)
		switch round % 6 {
		case 0:
			bad = bad[:at]
		case 1:
			clear(bad[at/page*page:][:page])
		case 2:
			bad[at] ^= 1 << random.IntN(8)
		default: // where a page describes itself
			bad[at/page*page+at%96] ^= 1 << random.IntN(8)
		}
		check(t, os.WriteFile(path, bad, 0o600))
		seen := 0
		err := Check(path, 0, func(entry *raft.Log) error {
			seen++
			if !bytes.Equal(entry.Data, content(entry.Index)) || entry.Term != 3 {
				t.Errorf("round %d: got %+v", round, entry)
			}
			return nil
		})
		switch {
		case errors.Is(err, ErrDamaged):
			refused++
		case err != nil || seen != entries:
			t.Errorf("round %d: got %d entries and %v", round, seen, err)
		default: // opening it for writing walks every page
			l, err := Open(path)
			check(t, err)
			check(t, l.Close())
		}
	}
	if refused == 0 {
		t.Error("nothing was refused")
	}
}

func TestACycleOfPagesIsRefused(t *testing.T) {
	path, size := written(t), os.Getpagesize()
	content, err := os.ReadFile(path)
	check(t, err)
	for page := range slices.Chunk(content, size) {
		if native.Uint16(page[8:]) == branchPage {
			copy(page[headerSize+8:], page[:8]) // its first child is now itself
		}
	}
	check(t, os.WriteFile(path, content, 0o600))
	if err := Check(path, 0, func(*raft.Log) error { return nil }); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestAZeroedSmallBucketIsRefused(t *testing.T) {
	path := written(t)
	content, err := os.ReadFile(path)
	check(t, err)
	for page := range slices.Chunk(content, os.Getpagesize()) {
		if at := bytes.Index(page, []byte("conf")); at >= 0 { // the bucket of the term follows its name
			clear(page[at+len("conf"):][:48])
		}
	}
	check(t, os.WriteFile(path, content, 0o600))
	if err := Check(path, 0, func(*raft.Log) error { return nil }); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestALogThatGrowsAndIsCompactedPasses(t *testing.T) {
	path, random := written(t), rand.New(rand.NewPCG(1, 2))
	first, last := uint64(1), uint64(entries)
	for range 12 {
		l, err := Open(path)
		check(t, err)
		var more []*raft.Log
		for range 1 + random.IntN(1500) {
			last++
			more = append(more, &raft.Log{Index: last, Term: 3, Data: make([]byte, random.IntN(5000))})
		}
		covered, overwritten := first+random.Uint64N(last-first), random.Uint64N(3)
		check(t, errors.Join(l.StoreLogs(more), l.DeleteRange(first, covered), l.DeleteRange(last-overwritten+1, last)))
		first, last = covered, max(last-overwritten, covered)
		check(t, l.Close())
		check(t, Check(path, covered, func(*raft.Log) error { return nil }))
	}
}

func TestOnlyASnapshotExcusesMissingEntries(t *testing.T) {
	path := written(t)
	l, err := Open(path)
	check(t, err)
	check(t, errors.Join(l.DeleteRange(1, 10), l.Close()))
	pass := func(*raft.Log) error { return nil }
	check(t, Check(path, 10, pass))
	if err := Check(path, 9, pass); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestATermThatCannotBeStoredNeverReturnsToRaft(t *testing.T) {
	l, err := Open(written(t))
	check(t, err)
	failures, ended := make(chan error, 1), make(chan struct{})
	l.Serve(func(err error) { failures <- err })
	check(t, l.Close())
	go func() {
		defer close(ended)
		t.Errorf("it returned %v, at which Raft panics", l.SetUint64(termKey, 4))
	}()
	<-ended
	if len(failures) == 0 {
		t.Error("nobody was told")
	}
}
