package protocol

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
)

func readsBack[T comparable](t *testing.T, value T) {
	t.Helper()
	var again T
	if text, err := json.Marshal(value); err != nil || json.Unmarshal(text, &again) != nil || again != value {
		t.Errorf("%#v is written as %s, and reads back as %#v: %v", value, text, again, err)
	}
}

func FuzzEveryAmountReadsBack(f *testing.F) {
	for _, count := range []int64{0, 1, 10, 999, 1000, 1e9, int64(MaxCPU) + 1, int64(MaxDuration) + 1, math.MaxInt64} {
		f.Add(count)
		f.Add(-count - 1)
	}
	f.Fuzz(func(t *testing.T, count int64) {
		readsBack(t, Duration(count))
		readsBack(t, CPU(count))
		readsBack(t, Bytes(count))
	})
}

func TestArithmeticOnUnitsSaturates(t *testing.T) {
	most := Energy{Total: math.MaxInt64, Estimated: math.MaxInt64}
	slurm := JobSpec{Slurm: &SlurmJob{Ranks: 1 << 12, RankCores: 1 << 12, CoreMemory: TiB}}
	slurm.DivideAmong(1)
	for i, holds := range []bool{
		ScaleDuration(MaxDuration, 2) == MaxDuration, ScaleDuration(time.Hour, math.Inf(-1)) == -MaxDuration.Std(),
		ScaleDuration(time.Duration(0), math.Inf(1)) == 0, ScaleDuration(time.Hour, 0.5) == 30*time.Minute,
		most.Plus(most) == most, most.Source() == Estimated, Joules(1e300).Milli() == math.MaxInt64,
		Watts(math.NaN()).Milli() == 0, Milliwatts(1e15).Over(MaxDuration.Std()) == math.MaxInt64,
		Resources{Memory: 64 * TiB, GPUs: 64}.Times(1<<30) == Resources{Memory: math.MaxInt64, GPUs: math.MaxInt32},
		slurm.Memory == math.MaxInt64, Curve{10, 20}.At(math.NaN()) == 10,
	} {
		if !holds {
			t.Errorf("claim %d does not hold", i)
		}
	}
}

func TestValuesOutOfRangeAreNamedAndClamped(t *testing.T) {
	type input struct {
		Job      JobSpec
		Window   *MaintenanceWindow
		Settings Settings
	}
	for text, key := range map[string]string{
		`{"Job":{"time_limit_s":1576800001}}`:                      "time_limit_s",
		`{"Job":{"flexibility":{"durations":[{"cores":-1}]}}}`:     "cores",
		`{"Job":{"cores":16777217}}`:                               "cores",
		`{"Job":{"service":{"capacity":{"m":1e308}}}}`:             "capacity",
		`{"Job":{"begin":"2100-01-01T00:00:00+24:00"}}`:            "begin",
		`{"Window":{"until":"9999-12-31T23:59:59-05:00"}}`:         "until",
		`{"Window":{"from":"0000-01-01T00:00:00+05:00"}}`:          "from",
		`{"Settings":{"partitions":[{"max_time_s":-9000000000}]}}`: "max_time_s",
	} {
		var value input
		if err := json.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(text, err)
		}
		if err := ClampRanges(&value); err == nil || !strings.HasPrefix(err.Error(), key+": ") {
			t.Errorf("%s gives %v", text, err)
		}
		if _, err := json.Marshal(value); err != nil || ClampRanges(&value) != nil {
			t.Errorf("%s is not clamped: %v", text, err)
		}
	}
	edges := input{JobSpec{TimeLimit: MaxDuration, Cores: MaxCPU}, &MaintenanceWindow{Until: lastTime}, DefaultSettings()}
	if err := ClampRanges(&edges); err != nil {
		t.Error(err)
	}
	if ClampRanges(&Hours{{}}) == nil {
		t.Error("a window that was left out is accepted")
	}
}

func TestLongListsAreRefusedBeforeTheyAreExpanded(t *testing.T) {
	for _, repeats := range []int{30_000, 4_000_000} {
		text := []byte("afterok" + strings.Repeat(":1", repeats))
		var err error
		if cost := testenv.Allocated(func() { err = new(Dependencies).UnmarshalText(text) }); err == nil || cost > 1<<20 {
			t.Errorf("%d dependencies take %d bytes, and give %v", repeats, cost, err)
		}
	}
}

func TestDependenciesBetweenTasksAreBounded(t *testing.T) {
	spec := func(after string) (JobSpec, error) {
		file := JobFile{Script: "true", Tasks: new(MaxTasks)}
		if err := file.After.UnmarshalText([]byte("aftercorr" + after)); err != nil {
			t.Fatal(err)
		}
		return file.Spec(AMD64)
	}
	if job, err := spec(strings.Repeat(":1:2", 500)); err != nil || job.After.String() != "aftercorr:1,aftercorr:2" {
		t.Errorf("repeats give %.100v, %v", job.After, err)
	}
	var after strings.Builder
	for job := 1; job <= 51; job++ {
		fmt.Fprint(&after, ":", job)
		if _, err := spec(after.String()); (err != nil) != (job == 51) {
			t.Errorf("%d jobs give %v", job, err)
		}
	}
}
