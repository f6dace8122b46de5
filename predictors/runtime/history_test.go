package runtime

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
)

// historyFixture feeds a history with runs, one after another.
type historyFixture struct {
	History
	now time.Duration
}

func (l *historyFixture) run(job Job, runtimes ...time.Duration) {
	for _, runtime := range runtimes {
		job.Submitted, l.now = l.now, l.now+runtime
		l.Add(Run{Job: job, Runtime: runtime, Ended: l.now})
	}
}

func (l *historyFixture) predict(job Job) Prediction {
	job.Submitted = l.now
	return l.Predict(job)
}

func near(t *testing.T, what string, got, want time.Duration, share float64) {
	t.Helper()
	if math.Abs(float64(got-want)) > share*float64(want) {
		t.Errorf("%s is %v, want %v within %g%%", what, got, want, 100*share)
	}
}

func randomRuns(count, users int) []Run {
	random := rand.New(rand.NewPCG(1, 2))
	runs := make([]Run, count)
	for i := range runs {
		job := Job{
			User: fmt.Sprint("\xff", random.IntN(users)), Name: fmt.Sprint(random.IntN(3)), Tasks: 1 << random.IntN(3),
			Requested: time.Duration(random.IntN(4)) * time.Hour, Submitted: time.Duration(i) * time.Minute,
		}
		runs[i] = Run{Job: job, Runtime: time.Millisecond << random.IntN(25), Ended: job.Submitted + time.Minute}
	}
	return runs
}

func encode(t *testing.T, value json.Marshaler) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestWithoutHistoryTheRequestOrADefaultStandsIn(t *testing.T) {
	var h History
	if p := h.Predict(Job{Requested: time.Hour}); p.Runs != 0 || p.Point != time.Hour || p.Quantile(1) > time.Hour {
		t.Errorf("with a request: %+v", p)
	}
	if p := h.Predict(Job{}); p.Runs != 0 || p.Point != defaultRuntime || p.Quantile(0.9) <= p.Point {
		t.Errorf("without one: %+v", p)
	}
}

func TestEachNameKeepsItsOwnRuntime(t *testing.T) {
	var l historyFixture
	build, train := Job{User: "u", Name: "build"}, Job{User: "u", Name: "train"}
	for range 5 {
		l.run(build, time.Minute)
		l.run(train, 3*time.Hour)
	}
	near(t, "build", l.predict(build).Point, time.Minute, 0)
	l.run(build, time.Minute)
	near(t, "train", l.predict(train).Point, 3*time.Hour, 0)
	near(t, "last two", l.LastTwo(train), (3*time.Hour+time.Minute)/2, 0)
	near(t, "last two under a request", l.LastTwo(Job{User: "u", Requested: time.Hour}), time.Hour, 0)
}

func TestOneCrashDoesNotMoveThePoint(t *testing.T) {
	var l historyFixture
	job := Job{User: "u", Requested: 2 * time.Hour}
	l.run(job, time.Hour, 61*time.Minute, 59*time.Minute, time.Hour, 62*time.Minute, time.Hour, time.Second)
	p := l.predict(job)
	near(t, "point", p.Point, time.Hour, 0.05)
	near(t, "remaining once a crash is ruled out", p.Remaining(10*time.Minute), 50*time.Minute, 0.05)
	if p.Runs != 7 || p.Spread < 1 || p.Quantile(0.02) > time.Minute {
		t.Errorf("the crash is missing from %+v", p)
	}
}

func TestNewUserBorrowsFromOthers(t *testing.T) {
	var l historyFixture
	for _, user := range []string{"a", "b", "c"} {
		l.run(Job{User: user, Requested: 24 * time.Hour}, time.Hour, time.Hour)
	}
	near(t, "point", l.predict(Job{User: "new", Requested: 24 * time.Hour}).Point, time.Hour, 0)
}

func TestBurstKeepsAUsersOtherJobs(t *testing.T) {
	var l historyFixture
	l.run(Job{User: "u", Name: "rare"}, time.Hour)
	for range 500 {
		l.run(Job{User: "u", Name: "sweep"}, time.Second)
	}
	if runs := l.users.get(hash("u")); len(runs) != runsPerShape+1 || runs[0].Runtime != span(time.Hour) {
		t.Errorf("kept %d runs, the oldest of %d ms", len(runs), runs[0].Runtime)
	}
}

func TestRemainingOfAJobThatOutlivesEverything(t *testing.T) {
	var l historyFixture
	job := Job{User: "u"}
	l.run(job, time.Hour, time.Hour)
	near(t, "half way", l.predict(job).Remaining(30*time.Minute), 30*time.Minute, 0.01)
	near(t, "past the prediction", l.predict(job).Remaining(5*time.Hour), 5*time.Hour, 0)

	job.Requested = 6 * time.Hour
	for range 20 {
		l.run(job, time.Hour)
	}
	near(t, "before the request", l.predict(job).Remaining(5*time.Hour), time.Hour, 0)
	near(t, "past the request", l.predict(job).Remaining(7*time.Hour), time.Hour, 0)
}

func TestExactly(t *testing.T) {
	p := Exactly(90 * time.Minute)
	for _, got := range []time.Duration{p.Point, p.Mean(), p.Quantile(0), p.Quantile(1), p.Remaining(0)} {
		near(t, "runtime", got, 90*time.Minute, 0)
	}
}

func TestPredictionsAreOrderedAndPositive(t *testing.T) {
	var h History
	extremes := []Run{
		{Job: Job{Tasks: -1, Requested: math.MaxInt64, Millicores: math.MaxInt64}, Runtime: math.MaxInt64},
		{Job: Job{Tasks: math.MaxInt, Requested: 1, Submitted: math.MinInt64}, Runtime: -1, Ended: math.MaxInt64},
		{Job: Job{Requested: -1}},
	}
	for _, run := range append(extremes, randomRuns(2000, 5)...) {
		h.Add(run)
		p := h.Predict(run.Job)
		ordered := p.Quantile(0) > 0 && p.Quantile(0) <= p.Quantile(0.5)+time.Second &&
			p.Quantile(0.5) <= p.Quantile(0.99)+time.Second
		if !ordered || p.Point <= 0 || p.Mean() <= 0 || p.Remaining(run.Runtime) <= 0 || !(p.Spread >= 0) {
			t.Fatalf("%+v gave %+v", run, p)
		}
	}
}

func TestPredictNeitherAllocatesNorWrites(t *testing.T) {
	var h History
	runs := randomRuns(1000, 5)
	for _, run := range runs {
		h.Add(run)
	}
	before := encode(t, h)
	if count := testing.AllocsPerRun(10, func() { h.Predict(runs[0].Job) }); count != 0 {
		t.Errorf("%v allocations", count)
	}
	if !bytes.Equal(encode(t, h), before) {
		t.Error("the history changed")
	}
}

func TestRestoredRecordsStayInStepAndBounded(t *testing.T) {
	var history, restoredHistory History
	var speeds, restoredSpeeds Speeds
	for i, run := range randomRuns(6000, 3000) {
		if i == 3000 {
			if json.Unmarshal(encode(t, history), &restoredHistory) != nil ||
				json.Unmarshal(encode(t, speeds), &restoredSpeeds) != nil {
				t.Fatal("a record cannot be read back")
			}
		}
		history.Add(run)
		restoredHistory.Add(run)
		speeds.Add(run.Job, run.Requested.String(), run.Runtime)
		restoredSpeeds.Add(run.Job, run.Requested.String(), run.Runtime)
	}
	if !reflect.DeepEqual(history, restoredHistory) || !reflect.DeepEqual(speeds, restoredSpeeds) {
		t.Error("the restored records differ")
	}
	if len(history.users.Lists) != maxUsers || len(speeds.kinds.Lists) != maxKinds {
		t.Errorf("%d users and %d kinds are kept", len(history.users.Lists), len(speeds.kinds.Lists))
	}
	// In format 1, controllers of different releases and processors train on one log, so these bytes must not change.
	const want = "a251e267e2d68601"
	if got := fmt.Sprintf("%.8x", sha256.Sum256(append(encode(t, history), encode(t, speeds)...))); got != want {
		t.Errorf("the records' digest is %s, want %s", got, want)
	}
}

func TestDamagedRecordsAreRefused(t *testing.T) {
	if json.Unmarshal([]byte(`{"users":{"lists":[{"key":1,"items":[{"r":0}]}]}}`), new(History)) == nil {
		t.Error("a run of no length was accepted")
	}
	if json.Unmarshal([]byte(`{"lists":[{"key":2},{"key":1}]}`), new(Speeds)) == nil {
		t.Error("keys out of order were accepted")
	}
}

func TestLog2(t *testing.T) {
	for x := int64(1); x < 1<<61; x += x/7 + 1 {
		if got, want := float64(log2(x))/octave, math.Log2(float64(x)); math.Abs(got-want) > 0.008 {
			t.Fatalf("log2(%d) = %f, want %f", x, got, want)
		}
	}
}

func BenchmarkPredict(b *testing.B) {
	var h History
	runs := randomRuns(4096, 20)
	for _, run := range runs {
		h.Add(run)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		h.Predict(runs[i%len(runs)].Job)
	}
}
