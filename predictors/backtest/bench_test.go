package backtest

import (
	"strings"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/simhost/trace"
)

// The predictor's weights were fitted on the first five logs. The others are held back.
var (
	fittedLogs = []string{
		"LPC-EGEE-2004-1.2-cln", "NASA-iPSC-1993-3.1-cln", "KTH-SP2-1996-2.1-cln", "HPC2N-2002-2.2-cln",
		"metacentrum-wagap-2013",
	}
	heldBackLogs = []string{
		"CTC-SP2-1996-3.1-cln", "SDSC-SP2-1998-4.2-cln", "SDSC-Par-1996-3.1-cln", "LANL-CM5-1994-4.1-cln",
		"LLNL-Thunder-2007-1.1-cln",
	}
)

func openLog(tb testing.TB, name string) *trace.Trace {
	tb.Helper()
	log, err := trace.Open(testenv.Shared(tb, "data/swf/"+name+".swf.gz"), trace.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return log
}

func BenchmarkRuntimes(b *testing.B) {
	for _, name := range append(fittedLogs, heldBackLogs...) {
		b.Run(strings.Split(name, "-19")[0], func(b *testing.B) {
			log := openLog(b, name)
			var score RuntimeScore
			for b.Loop() {
				_, score = Runtimes(log)
			}
			b.ReportMetric(score.Accuracy, "accuracy")
			b.ReportMetric(score.Baseline, "last-two")
			b.ReportMetric(score.WithinP90, "within-p90")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*score.Jobs), "ns/job")
		})
	}
}
