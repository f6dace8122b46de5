package backtest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/simhost/trace"
)

func TestOnlyJobsThatHadEndedAreKnown(t *testing.T) {
	log := &trace.Trace{Jobs: []trace.Job{
		{ID: "a", Wait: 40 * time.Second, Runtime: time.Minute},
		{ID: "b", Submit: 99 * time.Second, Runtime: 20 * time.Minute},
		{ID: "=c", Submit: 100 * time.Second, Runtime: time.Minute},
	}}
	points, score := Runtimes(log)
	var out strings.Builder
	if err := WriteRuntimes(&out, log, points); err != nil {
		t.Fatal(err)
	}
	if want := "job,predicted_s\na,600.000\nb,600.000\n'=c,60.000\n"; out.String() != want {
		t.Errorf("wrote %q, want %q", &out, want)
	}
	if want := (0.1 + 0.5 + 1) / 3; score.Accuracy < want-1e-9 || score.Accuracy > want+1e-9 {
		t.Errorf("the accuracy is %v, want %v", score.Accuracy, want)
	}
}

func TestTheFutureChangesNoPrediction(t *testing.T) {
	log := openLog(t, "metacentrum-wagap-2013")
	log.Jobs = log.Jobs[:4000]
	before, _ := Runtimes(log)
	const cut = 2000
	now := log.Jobs[cut].Submit
	for i, job := range log.Jobs {
		if job.Submit+job.Wait+job.Runtime > now {
			log.Jobs[i].Runtime *= 3
		}
	}
	after, _ := Runtimes(log)
	if !slices.Equal(before[:cut+1], after[:cut+1]) || slices.Equal(before, after) {
		t.Error("only the predictions after the change should differ")
	}
}

func TestPredictionsBeatTheBaseline(t *testing.T) {
	// The smallest logs keep this quick. BenchmarkRuntimes scores all ten.
	for _, name := range []string{"NASA-iPSC-1993-3.1-cln", "metacentrum-wagap-2013", "SDSC-Par-1996-3.1-cln"} {
		if _, score := Runtimes(openLog(t, name)); score.Accuracy < score.Baseline+0.05 || score.WithinP90 < 0.75 {
			t.Errorf("%s: %+v", name, score)
		}
	}
}
