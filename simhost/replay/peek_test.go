package replay

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/simhost/trace"
)

// decisionsBefore lists every start of a stay and every change of power before a time.
func (r *record) decisionsBefore(cut time.Duration) []string {
	var decisions []string
	for _, run := range r.runs {
		if run.start < cut.Seconds() {
			decisions = append(decisions, fmt.Sprintf("%012.3f %s gets %g cores of %s", run.start, run.job, run.cores, run.host))
		}
	}
	for _, change := range r.changes {
		if change.at < cut.Seconds() {
			decisions = append(decisions, fmt.Sprintf("%012.3f %s is %s", change.at, change.host, change.power))
		}
	}
	slices.Sort(decisions)
	return decisions
}

// A future changes a job in a way that nobody could notice before the cut. The job's tasks have all been running, or
// waiting, for at most the part done of their runtime by then.
type future func(job *trace.Job, cut time.Duration, done float64)

var futures = map[string]future{
	"unfinished jobs run much longer": func(job *trace.Job, _ time.Duration, _ float64) { job.Runtime *= 5 },
	"unfinished jobs end just after": func(job *trace.Job, _ time.Duration, done float64) {
		job.Runtime = time.Duration(done*float64(job.Runtime)) + time.Second
	},
	"other jobs arrive, a day later": func(job *trace.Job, cut time.Duration, _ float64) {
		if job.Submit >= cut {
			job.Submit, job.Tasks, job.User = job.Submit+24*time.Hour, 1, "somebody else"
		}
	},
}

// peeks returns the futures that change a decision before the cut. The policy is made anew for each trace.
func peeks(t *testing.T, cut time.Duration, policyFor func(*trace.Trace) Policy) (noticed []string) {
	t.Helper()
	options := workday(Policy{})
	late := func(j trace.Job) bool { return j.Submit > cut+2*time.Hour }
	options.Trace.Jobs = slices.DeleteFunc(options.Trace.Jobs, late)
	options.Policy = policyFor(options.Trace)
	original, jobs := play(t, options), options.Trace.Jobs
	done := map[string]float64{}
	for _, run := range original.runs {
		done[run.job] = max(done[run.job], (cut.Seconds()-run.start)/(run.end-run.start))
	}
	if !slices.ContainsFunc(jobs, func(j trace.Job) bool { return done[j.ID] > 0 && done[j.ID] < 1 }) {
		t.Fatalf("no job runs at %v, so the test would show little", cut)
	}
	for name, change := range futures {
		options.Trace = &trace.Trace{Jobs: slices.Clone(jobs)}
		for i := range jobs {
			if done[jobs[i].ID] < 1 {
				change(&options.Trace.Jobs[i], cut, done[jobs[i].ID])
			}
		}
		options.Policy = policyFor(options.Trace)
		changed := play(t, options)
		if changed.runsText == original.runsText {
			t.Fatalf("nothing at all differs if %s", name)
		}
		if got, want := changed.decisionsBefore(cut), original.decisionsBefore(cut); !slices.Equal(got, want) {
			for len(got) > 1 && len(want) > 1 && got[0] == want[0] {
				got, want = got[1:], want[1:]
			}
			t.Logf("if %s: %q in place of %q", name, got[:min(len(got), 3)], want[:min(len(want), 3)])
			noticed = append(noticed, name)
		}
	}
	return noticed
}

func TestTheEngineCannotPeek(t *testing.T) {
	forEachPolicy(t, func(t *testing.T, policy Policy) {
		for _, cut := range []time.Duration{11 * time.Hour, 16 * time.Hour, 34 * time.Hour} {
			if noticed := peeks(t, cut, func(*trace.Trace) Policy { return policy }); len(noticed) > 0 {
				t.Errorf("decisions before %v change if %q", cut, noticed)
			}
		}
	})
}

func TestAPolicyThatKnowsRuntimesIsCaught(t *testing.T) {
	t.Parallel()
	oracle := func(log *trace.Trace) Policy {
		return Policy{Place: func(job Job, hosts []*Host) []*Host {
			at := slices.IndexFunc(log.Jobs, func(j trace.Job) bool { return undated.Add(j.Submit).Equal(job.Submitted) })
			if log.Jobs[at].Runtime > time.Hour {
				slices.Reverse(hosts)
			}
			return hosts
		}}
	}
	if noticed := peeks(t, 16*time.Hour, oracle); !slices.Contains(noticed, "unfinished jobs run much longer") {
		t.Errorf("only %q gave it away", noticed)
	}
}

func TestAPolicyThatKnowsArrivalsIsCaught(t *testing.T) {
	t.Parallel()
	oracle := func(log *trace.Trace) Policy {
		return Policy{Sleep: func(_ *Host, now time.Time) time.Duration {
			if slices.ContainsFunc(log.Jobs, func(j trace.Job) bool {
				ahead := undated.Add(j.Submit).Sub(now)
				return ahead > 5*time.Hour && ahead < 12*time.Hour
			}) {
				return time.Hour
			}
			return time.Minute
		}}
	}
	if noticed := peeks(t, 16*time.Hour, oracle); !slices.Equal(noticed, []string{"other jobs arrive, a day later"}) {
		t.Errorf("%q gave it away", noticed)
	}
}
