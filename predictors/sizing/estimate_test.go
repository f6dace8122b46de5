package sizing

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/heporcloud/hepor/protocol"
)

// The paper's requests are shares of a machine. Only their equality counts.
func table1() (job Job, runs []Run) {
	job = Job{Tasks: 50, Cores: 3125, Memory: 7767, Priority: 4, Submitted: 10*day + 15*time.Minute}
	for i, column := range []struct {
		day, tasks int
		ending     Ending
	}{{3, 50, Evicted}, {3, 49, Killed}, {3, 48, Killed}, {9, 48, Killed}, {9, 48, Evicted}, {9, 48, Killed}} {
		run := Run{Job: job, Ending: column.ending, Used: []Use{{Rate: 1, Duration: time.Second}}}
		run.Tasks, run.Submitted = column.tasks, time.Duration(column.day)*day+time.Duration(i%3)*20*time.Minute
		runs = append(runs, run)
	}
	return job, runs
}

func TestTable1(t *testing.T) {
	job, runs := table1()
	var scores []int
	for i := range runs {
		scores = append(scores, similarity(job, &runs[i]))
	}
	if want := []int{3, 1, 0, 0, 1, 0}; !slices.Equal(scores, want) {
		t.Errorf("the scores are %v, want %v", scores, want)
	}
	// A perfect match at another time of day stands in only where a period has no run.
	runs = append(runs, Run{Job: job, Used: runs[0].Used})
	runs[6].Submitted -= 5 * time.Hour
	if first, second := choose(job, runs, 1); first != &runs[0] || second != &runs[4] {
		t.Errorf("chose %+v and %+v, want the first of that weekday and the second of yesterday", first, second)
	}
	if first, second := choose(job, runs[3:], 1); first != &runs[6] || second != &runs[4] {
		t.Errorf("without last week's, chose %+v and %+v", first, second)
	}
}

// ran makes a run from pairs of millicores and seconds.
func ran(pairs ...int) Run {
	run := Run{Job: Job{Tasks: len(pairs) / 2, Cores: 8 * protocol.Core}}
	for pair := range slices.Chunk(pairs, 2) {
		run.Used = append(run.Used, Use{protocol.CPU(pair[0]), time.Duration(pair[1]) * time.Second})
	}
	return run
}

// estimate takes the leading run first.
func estimate(t *testing.T, leading, other Run) Plan {
	t.Helper()
	leading.Submitted = time.Minute
	plan, ok := Estimate(leading.Job, leading.Tasks, []Run{other, leading})
	if !ok {
		t.Fatal("no plan")
	}
	return plan
}

func TestWeightsFollowFigure2(t *testing.T) {
	plan := estimate(t, ran(300, 30, 900, 90, 0, 0), ran(600, 60, 600, 60, 1200, 30))
	want := []Use{
		{400, 40 * time.Second}, // the leader counts two thirds
		{700, 70 * time.Second}, // it straggled, and counts a third
		{900, 45 * time.Second}, // it is imputed as its mean of 600 and 60 s, and counts a half
	}
	for i, task := range plan.Tasks {
		if task.Use != want[i] {
			t.Errorf("task %d: got %v, want %v", i, task.Use, want[i])
		}
	}
}

func TestImputationFollowsTheOtherRun(t *testing.T) {
	lacking, whole := ran(200, 10, 400, 20, 600, 30, 0, 0), ran(100, 10, 200, 20, 300, 30, 500, 50)
	a := profileOf(&lacking, 4)
	impute(a, profileOf(&whole, 4))
	if math.Abs(a.rate[3]-1) > 1e-9 || math.Abs(a.duration[3]-50) > 1e-9 {
		t.Errorf("imputed %v cores for %v s, want 1 for 50", a.rate[3], a.duration[3])
	}
}

func TestStragglersAndMargins(t *testing.T) {
	// Task 4 straggles in both runs, and task 3 is only long.
	plan := estimate(t, ran(300, 60, 310, 58, 290, 61, 200, 100, 2000, 120),
		ran(310, 59, 300, 60, 300, 60, 210, 95, 2400, 110))
	for i, task := range plan.Tasks {
		margin := map[bool]float64{false: 1.3, true: 1.5}[i == 4]
		if task.Straggler != (i == 4) || task.Paper.Straggler != (i == 4) || math.Abs(task.Paper.Margin-margin) > 1e-9 {
			t.Errorf("task %d: %+v", i, task)
		}
	}
	if need := plan.Tasks[4].Paper.Need; need != 3600 {
		t.Errorf("the straggler needs %v, want 1.5 times its highest rate", need)
	}
	if l := plan.Limits; l.Straggles(320) || !l.Straggles(500) ||
		l.LongTail() < 90*time.Second || l.LongTail() > 110*time.Second {
		t.Errorf("the limits are %+v", l)
	}
}

func TestMarginsOfATaskThatStraggledOnce(t *testing.T) {
	plan := estimate(t, ran(300, 60, 300, 60, 300, 60, 300, 30), ran(300, 60, 300, 60, 300, 60, 900, 70))
	if got, want := plan.Tasks[3].Paper.Margin, (1.4+1.3+1.4)/3; math.Abs(got-want) > 1e-9 {
		t.Errorf("the margin is %v, want %v", got, want)
	}
	if got := plan.Tasks[3].Reserve; got != 1035 {
		t.Errorf("%v is reserved, want 1.15 times the peak", got)
	}
}

func TestAnyRunsGiveASoundPlan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var earlier []Run
		measured, tasks := 0, rapid.IntRange(1, 8).Draw(t, "tasks")
		for range rapid.IntRange(0, 4).Draw(t, "runs") {
			figures := rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 7, 1000, 64_000}), 0, 16).Draw(t, "figures")
			earlier = append(earlier, ran(figures[:len(figures)/2*2]...))
			if earlier[len(earlier)-1].measured(tasks) {
				measured++
			}
		}
		plan, ok := Estimate(Job{Tasks: tasks}, tasks, earlier)
		if ok != (measured >= 2) || ok && (len(plan.Tasks) != tasks || plan.Limits.Duration <= 0) {
			t.Fatalf("%d measured runs give %+v", measured, plan)
		}
		for _, task := range plan.Tasks {
			if margin := task.Paper.Margin; !(margin > 1.299 && margin < 1.501) || task.Rate < 1 || task.Duration <= 0 ||
				task.Paper.Need < task.Rate || task.Reserve < task.Paper.Need {
				t.Fatalf("unsound: %+v", task)
			}
		}
	})
}
