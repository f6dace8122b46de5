package state

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func TestATaskSetIsTheListThatItStandsFor(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 100 {
		set := allTasks(40, round%2 == 0)
		for want := slices.Collect(set.all()); len(want) > 0; {
			text, err := json.Marshal(set)
			if list, _ := json.Marshal(want); err != nil || !set.compact && string(text) != string(list) {
				t.Fatalf("%v is written as %s: %v", want, text, err)
			}
			if err := json.Unmarshal(text, set); err != nil || !slices.Equal(slices.Collect(set.all()), want) {
				t.Fatalf("%s reads back as %v: %v", text, set.runs, err)
			}
			task := random.IntN(40)
			gone := func(other int) bool { return other == task }
			if set.has(task) != slices.Contains(want, task) {
				t.Fatalf("%v is wrong about %d", set.runs, task)
			}
			if set.has(task) && random.IntN(2) == 0 {
				set.delete(task)
			} else {
				set.deleteFunc(gone)
			}
			want = slices.DeleteFunc(want, gone)
		}
		if !set.empty() {
			t.Fatalf("%v is left", set.runs)
		}
	}
}

// afterCorresponding returns a job as release 1 would log it, repeats and all.
func afterCorresponding(id protocol.JobID, tasks int, on ...protocol.JobID) *Submit {
	submit := submission(id, protocol.JobSpec{Tasks: tasks})
	for _, job := range on {
		submit.Spec.After.List = append(submit.Spec.After.List,
			protocol.Dependency{Kind: protocol.AfterCorresponding, Job: job})
	}
	return submit
}

func TestApplyAllocatesForTasksPlusDependenciesAndNotTheirProduct(t *testing.T) {
	var distinct []protocol.JobID
	for id := range protocol.JobID(1000) {
		distinct = append(distinct, 4+id)
	}
	lists := map[string][]protocol.JobID{"repeats": slices.Repeat(distinct[:1], 1000), "distinct": distinct}
	for _, format := range []Format{Format1, Format2} {
		for name, on := range lists {
			s := oneHost(t)
			s.format = format
			for _, id := range distinct {
				accept(t, s, submission(id, protocol.JobSpec{}))
			}
			cost := testenv.Allocated(func() { accept(t, s, afterCorresponding(2000, protocol.MaxTasks, on...)) })
			if size := len(snapshot(t, s)); cost > 16<<20 || size > 8<<20 || s.Jobs[2000].Startable() != 0 {
				t.Errorf("%s in format %d: Apply takes %d bytes, and a snapshot %d", name, format, cost, size)
			}
			cost = testenv.Allocated(func() { accept(t, s, &Cancel{Job: 4}) })
			if cost > 32<<20 || s.Jobs[2000] != nil {
				t.Errorf("%s in format %d: the end of the dependency takes %d bytes", name, format, cost)
			}
		}
	}
}

func TestRepeatedDependenciesKeepTheirFormUntilTheUpgrade(t *testing.T) {
	s := oneHost(t)
	s.format = Format1
	succeed := func(attempt protocol.AttemptID) Command {
		ended := wire.AttemptReport{ID: attempt, Result: &protocol.Result{Outcome: protocol.Exited}}
		return &Progress{Host: "a", Attempts: []wire.AttemptReport{ended}}
	}
	accept(t, s, afterCorresponding(4, 3, 1, 1), placement(1, 1, 2), succeed(2))
	if text := snapshot(t, s); strings.Count(text, `"open":[0,2]`) != 2 || s.Jobs[4].Tasks[0].Awaits != 2 {
		t.Errorf("in the first format the job awaits %+v", s.Jobs[4].Awaits)
	}
	accept(t, s, &Upgrade{To: Format2})
	if text := snapshot(t, s); strings.Count(text, `"open":{"runs":[[0,1],[2,3]]}`) != 1 || s.Jobs[4].Startable() != 1 {
		t.Errorf("after the upgrade the job awaits %+v", s.Jobs[4].Awaits)
	}
	accept(t, s, succeed(1))
	if s.Jobs[4].Startable() != 2 {
		t.Errorf("%d tasks may start, want 2", s.Jobs[4].Startable())
	}
}

func TestTimesSaturate(t *testing.T) {
	if Never.Add(time.Hour) != Never || Time(1).Add(math.MaxInt64) != Never || Never.Sub(-1) != math.MaxInt64 ||
		(Moment{UnixMilli: math.MaxInt64}).Add(time.Hour).Wall().Year() != 9999 {
		t.Error("a time has wrapped around")
	}
	s, far := oneHost(t), time.Date(9999, 12, 31, 23, 59, 59, 0, time.FixedZone("", -5*3600))
	early := time.Date(0, 1, 1, 0, 0, 0, 0, time.FixedZone("", 5*3600))
	accept(t, s, &AddWindow{Window: protocol.MaintenanceWindow{From: early, Until: far}})
	if text := snapshot(t, s); !strings.Contains(text, `"from":"0000-01-01T00:00:00Z","until":"9999-12-31T23:59:59.9`) {
		t.Errorf("the window is %v", s.Windows)
	}
}
