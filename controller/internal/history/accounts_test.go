package history

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/protocol"
)

// steady has a host idle at one millijoule a second for six days, beside a job a day that draws two.
func steady(t *testing.T) *Store {
	s := open(t, t.TempDir())
	for i := range 6 {
		end := state.At(0, start.Add(time.Duration(i+1)*day))
		check(t, s.Add(uint64(i+1), state.Records{
			Energy: []state.EnergyEntry{
				{At: end, Span: day, Host: "h", Use: state.UseIdle, Energy: protocol.Energy{Total: 86400}},
				{
					At: end, Span: day, Host: "h", Use: state.UseTasks, Job: protocol.JobID(i + 1), Owner: "ada",
					Energy: protocol.Energy{Total: 2 * 86400}, Bill: tariff.Bill{Cost: tariff.Charge{Nano: -86400}},
				},
			},
			Stretches: []state.Stretch{{At: end, Span: day, Host: "h", On: true, Reserved: 1, Cores: 4}},
		}))
	}
	return s
}

func TestAnyPeriodAddsUpWhateverHasExpired(t *testing.T) {
	s, many := steady(t), 1_000_000
	for _, limits := range []Retention{
		{Jobs: Limit{9 * day, many}, Rollups: Limit{9 * day, many}, Totals: Limit{9 * day, many}},
		{Jobs: Limit{2 * day, many}, Rollups: Limit{9 * day, 1001}, Totals: Limit{9 * day, many}},
		{Jobs: Limit{0, many}, Rollups: Limit{time.Hour, many}, Totals: Limit{4 * day, many}},
	} {
		check(t, s.Expire(limits, start.Add(6*day)))
		rapid.Check(t, func(t *rapid.T) {
			first := rapid.IntRange(0, 6*1440-10).Draw(t, "from")
			last := rapid.IntRange(first+5, 6*1440).Draw(t, "until")
			asked := core.Period{
				From: start.Add(time.Duration(first) * time.Minute), Until: start.Add(time.Duration(last) * time.Minute),
			}
			var energy, cost int64
			query := core.EnergyQuery{Period: asked, ByJob: rapid.Bool().Draw(t, "by job")}
			covered, err := s.Energy(query, func(entry state.EnergyEntry) {
				energy, cost = energy+int64(entry.Energy.Total), cost+entry.Bill.Cost.Nano
			})
			if seconds := int64(covered.Until.Sub(covered.From).Seconds()); err != nil || energy != 3*seconds ||
				cost != -seconds {
				t.Fatalf("%v holds %d mJ for %d, %v", covered, energy, cost, err)
			}
			if limits.Jobs.Age == 9*day && covered.Until.Sub(asked.Until).Abs() >= core.SumPeriod {
				t.Fatalf("asked for %v, and got %v", asked, covered)
			}
		})
	}
}

func TestExpiredJobsKeepTheirOwner(t *testing.T) {
	s, loose := steady(t), Limit{9 * day, 1_000_000}
	check(t, s.Expire(Retention{Jobs: Limit{Age: day}, Rollups: Limit{}, Totals: loose}, start.Add(6*day)))
	var jobs []protocol.JobID
	_, err := s.Energy(core.EnergyQuery{ByJob: true}, func(entry state.EnergyEntry) {
		if entry.Owner == "ada" {
			jobs = append(jobs, entry.Job)
		}
	})
	check(t, err)
	expect(t, jobs, 5, 6, 0)
}

func TestUsageOfAHostAndOfTheCluster(t *testing.T) {
	s := open(t, t.TempDir())
	end, span := state.At(0, start.Add(7*time.Minute)), 6*time.Minute
	check(t, s.Add(1, state.Records{
		Energy: []state.EnergyEntry{
			{At: end, Span: span, Host: "a", Use: state.UseTasks, Job: 1, Energy: protocol.Energy{Total: 600}},
			{At: end, Span: span, Host: "ab", Use: state.UseOff, Energy: protocol.Energy{Total: 7}},
		},
		Stretches: []state.Stretch{{At: end, Span: span, Host: "a", On: true}, {At: end, Span: span, Host: "ab", Saved: 60}},
	}))
	usage := func(host protocol.HostName) (all []core.Usage) {
		check(t, s.Usage(host, core.Period{}, func(u core.Usage) { all = append(all, u) }))
		return all
	}
	const m = time.Minute
	expect(t, usage(""),
		core.Usage{Start: start, Energy: 405, Tasks: 400, Saved: 40, Counted: 8 * m, On: 4 * m, Lead: m},
		core.Usage{Start: start.Add(5 * m), Energy: 202, Tasks: 200, Saved: 20, Counted: 4 * m, On: 2 * m})
	expect(t, usage("ab"),
		core.Usage{Start: start, Energy: 5, Saved: 40, Counted: 4 * m, Lead: m},
		core.Usage{Start: start.Add(5 * m), Energy: 2, Saved: 20, Counted: 2 * m})
	expect(t, usage("b"))
}
