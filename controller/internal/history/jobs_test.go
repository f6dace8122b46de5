package history

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"
	"pgregory.net/rapid"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func endedJob(id int, owner, name string, result protocol.JobState, minute int) *state.Job {
	return &state.Job{
		ID: protocol.JobID(id), State: result, Ended: state.At(0, start.Add(time.Duration(minute)*time.Minute)),
		Submission: state.Submission{Owner: protocol.UserName(owner), Spec: protocol.JobSpec{Name: name}},
	}
}

// reloaded returns a new store that has loaded the image of another.
func reloaded(t *testing.T, source *Store, format state.Format) *Store {
	var stream bytes.Buffer
	check(t, archiveOf(source, format, &stream))
	target := open(t, t.TempDir())
	_, _, err := target.Load(&stream)
	check(t, err)
	return target
}

func TestIndexesGiveWhatAScanWould(t *testing.T) {
	owners, names := []string{"", "ada", "ad", "bob"}, []string{"", "a", "b", strings.Repeat("long", 10_000)}
	results := []protocol.JobState{"", protocol.Succeeded, protocol.Failed}
	s, random, all := open(t, t.TempDir()), rand.New(rand.NewPCG(1, 2)), map[protocol.JobID]*state.Job{}
	for index := range uint64(6) {
		var batch []*state.Job
		for range 150 { // in no order of IDs or times, and some IDs more than once
			job := endedJob(1+random.IntN(1500), owners[1+random.IntN(3)], names[random.IntN(3)+random.IntN(50)/49],
				results[1+random.IntN(2)], random.IntN(1000))
			batch, all[job.ID] = append(batch, job), job
		}
		check(t, errors.Join(s.Add(index+1, state.Records{Jobs: batch}), s.Flush()))
	}
	const oldest = 100 * time.Minute
	check(t, s.Expire(Retention{Jobs: Limit{Age: time.Hour, Count: 10_000}}, start.Add(oldest+time.Hour)))
	stores := []*Store{s, reloaded(t, s, state.Format1), reloaded(t, s, state.Format2)}

	rapid.Check(t, func(t *rapid.T) {
		bound := func(label string) time.Time {
			if rapid.Bool().Draw(t, "no "+label) {
				return time.Time{}
			}
			return start.Add(time.Duration(rapid.IntRange(0, 1000).Draw(t, label)) * time.Minute)
		}
		q := core.JobQuery{
			Owner: protocol.UserName(rapid.SampledFrom(owners).Draw(t, "owner")),
			Name:  rapid.SampledFrom(names).Draw(t, "name"), State: rapid.SampledFrom(results).Draw(t, "state"),
			Ended:  core.Period{From: bound("from"), Until: bound("until")},
			Before: protocol.JobID(rapid.SampledFrom([]int{0, 1, 700, 9999}).Draw(t, "before")),
			Limit:  rapid.IntRange(0, 30).Draw(t, "limit"),
		}
		var want []protocol.JobID
		for _, id := range slices.Backward(slices.Sorted(maps.Keys(all))) {
			record := core.NewJobRecord(all[id])
			if record.Ended.Wall().Sub(start) >= oldest && q.Matches(&record) && (q.Limit == 0 || len(want) < q.Limit) {
				want = append(want, id)
			}
		}
		for i, store := range stores {
			records, err := store.Jobs(q)
			same := slices.EqualFunc(records, want, func(r core.JobRecord, id protocol.JobID) bool { return r.ID == id })
			if err != nil || !same {
				t.Fatalf("store %d gives %d jobs and %v, want %v", i, len(records), err, want)
			}
		}
	})
}

func TestAQueryCostsTheSameInALongerHistory(t *testing.T) {
	costs := func(length int) (allocations []float64) {
		s, batch := open(t, t.TempDir()), []*state.Job{endedJob(1, "ada", "rare", protocol.Failed, length+1)}
		for id := 2; id <= length; id++ {
			batch = append(batch, endedJob(id, "bob", "usual", protocol.Succeeded, id))
		}
		check(t, errors.Join(s.Add(1, state.Records{Jobs: batch}), s.Flush()))
		for _, query := range []core.JobQuery{
			{Owner: "ada"}, {Name: "rare"}, {State: protocol.Failed},
			{Ended: core.Period{From: batch[0].Ended.Wall()}},
		} {
			allocations = append(allocations, testing.AllocsPerRun(1, func() { expect(t, jobs(t, s, query), 1) }))
		}
		for _, query := range []core.JobQuery{
			{Owner: "bob", Name: "rare"}, {Owner: "bob", Ended: core.Period{From: start}, Limit: 1},
		} {
			allocations = append(allocations, testing.AllocsPerRun(1, func() { jobs(t, s, query) }))
		}
		return allocations
	}
	short, long := costs(100), costs(5000)
	for i := range short {
		if long[i] > 2*short[i] {
			t.Errorf("query %d allocates %v times among 100 jobs, and %v times among 5000", i, short[i], long[i])
		}
	}
}

func TestFormat1HasTheLayoutOfRelease1(t *testing.T) {
	s := open(t, t.TempDir())
	check(t, s.Add(1, state.Records{Jobs: []*state.Job{
		endedJob(2, "bob", "b", protocol.Failed, 1), endedJob(1, "ada", "a", protocol.Succeeded, 2),
	}}))
	check(t, s.Flush())
	path := filepath.Join(t.TempDir(), "format1.db")
	check(t, s.view(func(tx *bbolt.Tx) error { return toFormat1(tx, path) }))
	db, err := createUnsynced(path)
	check(t, err)
	var names, records []string
	check(t, db.Update(func(tx *bbolt.Tx) error {
		check(t, tx.ForEach(func(name []byte, _ *bbolt.Bucket) error {
			names = append(names, string(name))
			return nil
		}))
		for _, name := range [][]byte{headsBucket, endsBucket} {
			records = append(records, fmt.Sprint(number(tx.Bucket(metaBucket).Get(name)), tx.Bucket(name).Sequence()))
			check(t, tx.Bucket(name).ForEach(func(at, value []byte) error {
				records = append(records, fmt.Sprintf("%d %s", number(at), value))
				return nil
			}))
		}
		return tx.Bucket(jobsBucket).Put(key(2), []byte(`{"id": []}`))
	}))
	check(t, db.Close())
	expect(t, names, "audit", "ends", "events", "heads", "host-usage", "job-days", "jobs", "meta", "rollups", "totals",
		"usage")
	expect(t, records,
		"2 0", `1 {"owner":"ada","state":"succeeded","name":"a"}`, `2 {"owner":"bob","state":"failed","name":"b"}`,
		"2 2", `1 {"job":"2","time":"2030-01-01T00:01:00Z"}`, `2 {"job":"1","time":"2030-01-01T00:02:00Z"}`)

	// Job 2 no longer decodes, and is listed all the same.
	target := open(t, t.TempDir())
	check(t, target.adopt(path, state.Format1))
	expect(t, jobs(t, target, core.JobQuery{Owner: "bob", Name: "b", State: protocol.Failed}), 2)
}
