package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/internal/archive"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// answers asks a store for all that it holds.
func answers(s *Store) (string, error) {
	var all bytes.Buffer
	out := json.NewEncoder(&all)
	jobs, err := s.Jobs(core.JobQuery{})
	err = errors.Join(err, out.Encode(jobs))
	for _, query := range []core.JobQuery{
		{Owner: "odd"}, {Owner: "even", Before: 7}, {Ended: core.Period{From: start.Add(5 * time.Minute)}},
	} {
		jobs, jobsErr := s.Jobs(query)
		err = errors.Join(err, jobsErr, out.Encode(jobs))
	}
	for id := range protocol.JobID(14) {
		job, jobErr := s.Job(id)
		err = errors.Join(err, jobErr, out.Encode(job))
	}
	events, eventsErr := s.Events(core.EventQuery{})
	period := core.Period{From: start, Until: start.Add(time.Hour)}
	_, energyErr := s.Energy(core.EnergyQuery{Period: period}, func(e state.EnergyEntry) { _ = out.Encode(e) })
	usageErr := s.Usage("", period, func(u core.Usage) { _ = out.Encode(u) })
	err = errors.Join(err, eventsErr, energyErr, usageErr, out.Encode(events))
	return all.String(), err
}

func archiveOf(s *Store, format state.Format, to io.Writer) error {
	text, err := state.NewIn(format).Snapshot()
	if err != nil {
		return err
	}
	frozen, err := s.Image(format)
	if err != nil {
		return err
	}
	defer frozen.Close()
	return (&archive.Image{Index: 12, State: text, History: frozen}).Write(to)
}

// storedBytes returns the places in the file of the keys and values of one record in each bucket.
func storedBytes(t *testing.T, s *Store, random *rand.Rand) (offsets []int) {
	content, err := os.ReadFile(s.path)
	check(t, err)
	tx, err := s.db.Begin(false)
	check(t, err)
	defer func() { check(t, tx.Rollback()) }()
	for _, name := range buckets {
		c := tx.Bucket(name).Cursor()
		for at, value := c.First(); at != nil; at, value = c.Next() {
			stored := append(bytes.Clone(at), value...)
			if found := bytes.LastIndex(content, stored); found >= 0 {
				offsets = append(offsets, found+random.IntN(len(at)), found+len(at)+random.IntN(len(value)))
			}
		}
	}
	return offsets
}

func TestAChangedByteIsNeverServedNorCopied(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := open(t, t.TempDir())
	add(t, s, 1, 12)
	check(t, s.flush(true))
	truth, err := answers(s)
	check(t, err)
	file, err := os.OpenFile(s.path, os.O_RDWR, 0)
	check(t, err)
	defer file.Close()
	flip := func(offset int) {
		var one [1]byte
		_, err := file.ReadAt(one[:], int64(offset))
		check(t, err)
		_, err = file.WriteAt([]byte{one[0] ^ 4}, int64(offset))
		check(t, err)
	}
	offsets := storedBytes(t, s, random)
	if len(offsets) < 100 {
		t.Fatalf("found only %d places", len(offsets))
	}
	for _, offset := range offsets {
		flip(offset)
		if got, err := answers(s); got != truth && !errors.Is(err, ErrDamaged) {
			t.Errorf("with byte %d changed it answers otherwise, and gives the error %v", offset, err)
		}
		s.damage.Store(nil)
		tx, err := s.db.Begin(false)
		check(t, err)
		if _, err := (image{s, tx}).WriteTo(io.Discard); !errors.Is(err, ErrDamaged) || !errors.Is(s.Flush(), ErrDamaged) {
			t.Errorf("with byte %d changed its image is written, with the error %v", offset, err)
		}
		check(t, tx.Rollback())
		s.damage.Store(nil)
		flip(offset)
	}
}

func TestHistoryCrossesEachFormatWhole(t *testing.T) {
	source := open(t, t.TempDir())
	add(t, source, 1, 12)
	truth, err := answers(source)
	check(t, err)
	for _, format := range []state.Format{state.Format1, state.Format2} {
		var stream bytes.Buffer
		check(t, archiveOf(source, format, &stream))
		target := open(t, t.TempDir())
		_, _, err := target.Load(&stream)
		check(t, err)
		if got, err := answers(target); got != truth || err != nil {
			t.Errorf("format %d: got %s, %v", format, got, err)
		}
		add(t, target, 13, 13)
		expect(t, events(t, target, core.EventQuery{Limit: 2}), 13, 12)
		check(t, archiveOf(target, format, io.Discard))
	}
}
