package backtest

import (
	"testing"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// quarter returns a part of a log, which then starts without a history.
func quarter(log *trace.Trace, index int) *trace.Trace {
	return &trace.Trace{Jobs: log.Jobs[index*len(log.Jobs)/4 : (index+1)*len(log.Jobs)/4]}
}

// askingAlike gives all jobs one request, for a log that records use and hardly any requests.
func askingAlike(log *trace.Trace, asked protocol.Bytes) *trace.Trace {
	for i := range log.Jobs {
		log.Jobs[i].AskedMemory = asked
	}
	return log
}

func BenchmarkMemory(b *testing.B) {
	const lanl, lpc = "LANL-CM5-1994-4.1-cln", "LPC-EGEE-2004-1.2-cln"
	for _, c := range []struct {
		name string
		open func(*testing.B) *trace.Trace
	}{
		{"LANL-CM5", func(b *testing.B) *trace.Trace { return openLog(b, lanl) }},
		{"LANL-CM5-Q1", func(b *testing.B) *trace.Trace { return quarter(openLog(b, lanl), 0) }},
		{"LANL-CM5-Q2", func(b *testing.B) *trace.Trace { return quarter(openLog(b, lanl), 1) }},
		{"LANL-CM5-Q3", func(b *testing.B) *trace.Trace { return quarter(openLog(b, lanl), 2) }},
		{"LANL-CM5-Q4", func(b *testing.B) *trace.Trace { return quarter(openLog(b, lanl), 3) }},
		{"HPC2N", func(b *testing.B) *trace.Trace { return openLog(b, "HPC2N-2002-2.2-cln") }},
		{"LPC-EGEE", func(b *testing.B) *trace.Trace { return openLog(b, lpc) }},
		{"LPC-EGEE-1GiB", func(b *testing.B) *trace.Trace { return askingAlike(openLog(b, lpc), protocol.GiB) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			log := c.open(b)
			var score MemoryScore
			for b.Loop() {
				_, score = Memory(log)
			}
			b.ReportMetric(float64(score.Scored), "jobs")
			b.ReportMetric(score.Perfect, "perfect")
			reportOutcome(b, "", score.Outcome)
			reportOutcome(b, "rule-", score.Baseline)
		})
	}
}

func reportOutcome(b *testing.B, prefix string, o Outcome) {
	b.ReportMetric(o.Reserved, prefix+"reserved")
	b.ReportMetric(100*o.Short, prefix+"%short")
	b.ReportMetric(100*o.ShortTime, prefix+"%short-time")
}
