package history

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/internal/archive"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Store {
	s, err := Open(filepath.Join(dir, "history.db"))
	check(t, err)
	t.Cleanup(func() { _ = s.db.Close() })
	return s
}

// add gives each index one job, one event and one joule, at that minute. Even ones are audited, and of another owner.
func add(t *testing.T, s *Store, from, to uint64) {
	for index := from; index <= to; index++ {
		at, id := state.At(0, start.Add(time.Duration(index)*time.Minute)), protocol.JobID(index)
		owner, kind := protocol.UserName("odd"), protocol.EventPower
		if index%2 == 0 {
			owner, kind = "even", protocol.EventAudit
		}
		check(t, s.Add(index, state.Records{
			Jobs:   []*state.Job{{ID: id, Ended: at, Submission: state.Submission{Owner: owner}}},
			Events: []protocol.Event{{Time: at.Wall(), Kind: kind, Job: id}},
			Energy: []state.EnergyEntry{{At: at, Host: "h", Use: state.UseTasks, Job: 1, Energy: protocol.Energy{Total: 1}}},
		}))
	}
}

func expect[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func jobs(t *testing.T, s *Store, query core.JobQuery) (ids []protocol.JobID) {
	found, err := s.Jobs(query)
	check(t, err)
	for _, job := range found {
		ids = append(ids, job.ID)
	}
	return ids
}

func events(t *testing.T, s *Store, query core.EventQuery) (ids []protocol.JobID) {
	found, err := s.Events(query)
	check(t, err)
	for _, event := range found {
		ids = append(ids, event.Job)
	}
	return ids
}

func sums(t *testing.T, s *Store, period core.Period) (totals []protocol.Millijoules) {
	_, err := s.Energy(core.EnergyQuery{Period: period}, func(entry state.EnergyEntry) {
		totals = append(totals, entry.Energy.Total)
	})
	check(t, err)
	return totals
}

func TestReplayAfterACrashAddsEachRecordOnce(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	add(t, s, 1, 3)
	check(t, s.Flush())
	add(t, s, 4, 5)
	if job, err := s.Job(5); job == nil || s.Lacks(5) || !s.Lacks(6) {
		t.Errorf("a job that is not yet on disk: %v, %v", job, err)
	}
	check(t, s.db.Close())

	s = open(t, dir)
	expect(t, jobs(t, s, core.JobQuery{}))
	add(t, s, 1, 4)
	add(t, s, 1, 6)
	expect(t, events(t, s, core.EventQuery{}), 6, 5, 4, 3, 2, 1)
	expect(t, sums(t, s, core.Period{}), 6)
}

func TestDamageUnderAnOpenStoreIsAnError(t *testing.T) {
	s := open(t, t.TempDir())
	add(t, s, 1, 100)
	check(t, s.Flush())
	check(t, os.Truncate(s.path, 2*int64(os.Getpagesize())))
	add(t, s, 101, 101)
	_, err := s.Job(1)
	for _, err := range []error{err, s.Flush()} {
		if !errors.Is(err, ErrDamaged) {
			t.Errorf("got %v", err)
		}
	}
}

func TestQueries(t *testing.T) {
	s := open(t, t.TempDir())
	add(t, s, 1, 12)
	expect(t, jobs(t, s, core.JobQuery{Owner: "odd", Before: 9, Limit: 2}), 7, 5)
	expect(t, jobs(t, s, core.JobQuery{Before: 99, Limit: 1}), 12)
	expect(t, jobs(t, s, core.JobQuery{Before: 1}))
	expect(t, events(t, s, core.EventQuery{Limit: 3}), 12, 11, 10)
	expect(t, events(t, s, core.EventQuery{After: 4, Before: 8}), 7, 6, 5)
	expect(t, events(t, s, core.EventQuery{Kinds: []protocol.EventKind{protocol.EventAudit}, Limit: 2}), 12, 10)
	expect(t, events(t, s, core.EventQuery{Since: start.Add(11 * time.Minute)}), 12, 11)
	expect(t, sums(t, s, core.Period{From: start, Until: start.Add(time.Hour)}), 5, 5, 2)
	expect(t, sums(t, s, core.Period{From: start.Add(5 * time.Minute), Until: start.Add(10 * time.Minute)}), 5)
}

func TestExpiryByAgeAndCount(t *testing.T) {
	s := open(t, t.TempDir())
	add(t, s, 1, 12)
	loose := Limit{Age: 24 * time.Hour, Count: 100}
	limits := Retention{
		Jobs: Limit{Age: time.Hour, Count: 3}, Events: Limit{Age: 2 * time.Minute, Count: 100}, Audit: loose,
		Rollups: Limit{Age: 8 * time.Minute, Count: 100}, Totals: loose,
	}
	for range 2 {
		check(t, s.Expire(limits, start.Add(12*time.Minute)))
		expect(t, jobs(t, s, core.JobQuery{}), 12, 11, 10)
		expect(t, events(t, s, core.EventQuery{}), 12, 11, 10, 8, 6, 4, 2)
		expect(t, sums(t, s, core.Period{From: start.Add(5 * time.Minute)}), 5, 2)
		expect(t, sums(t, s, core.Period{From: start, Until: start.Add(time.Hour)}), 12)
	}
	if job, err := s.Job(9); job != nil || err != nil {
		t.Errorf("an expired job: %v, %v", job, err)
	}
}

func TestImageStandsStillAndIsAdoptedOnlyWhole(t *testing.T) {
	source, target := open(t, t.TempDir()), open(t, t.TempDir())
	add(t, source, 1, 3)
	add(t, target, 1, 1)
	frozen, err := source.Image(state.LatestFormat)
	check(t, err)
	add(t, source, 4, 5)
	check(t, source.Flush())
	text, err := state.New().Snapshot()
	check(t, err)
	var stream bytes.Buffer
	image := archive.Image{Index: 3, State: text, History: frozen}
	check(t, image.Write(&stream))
	check(t, image.Close())

	if _, _, err := target.Load(bytes.NewReader(stream.Bytes()[:stream.Len()-1])); err == nil {
		t.Error("loaded an archive that was cut short")
	}
	expect(t, jobs(t, target, core.JobQuery{}), 1)
	held, err := target.Image(state.LatestFormat)
	check(t, err)
	defer held.Close()
	for _, s := range []*Store{source, target} {
		_, _, err = s.Load(bytes.NewReader(stream.Bytes()))
		check(t, err)
	}
	expect(t, jobs(t, target, core.JobQuery{}), 3, 2, 1)
	expect(t, jobs(t, source, core.JobQuery{}), 5, 4, 3, 2, 1)
}
