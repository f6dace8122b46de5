package sim

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/predictors/backtest"
	"github.com/heporcloud/hepor/simhost/trace"
)

type memoryReport struct {
	Format string `json:"format"`
	Jobs   int    `json:"jobs"`
	backtest.MemoryScore
	Skipped map[trace.Reason]int `json:"skipped"`
	Notes   []string             `json:"notes,omitempty"`
}

func newPredictMemoryCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "memory TRACE",
		Short: "Size each job's memory, and score the sizes",
		Long: "Size each job of a log at its submission, from the peaks of the jobs that had ended by then, as a cluster\n" +
			"does. A size is for one processor or task, and never above the request. It is 0 for a job with neither a\n" +
			"request nor earlier runs.\n\n" +
			"The score is over the jobs that record memory both asked for and used, weighted by processor time. A job is\n" +
			"short if it got less than it used though its request would have sufficed. The baseline is 1.15 times the\n" +
			"peak of the last 20 runs with the same user, name and request, once there have been ten.",
		Example: "  hepor predict memory jobs.swf.gz --out sizes.csv",
		Args:    cobra.ExactArgs(1),
	})
	return withPrediction(cmd, "job,memory_kb", func(log *trace.Trace, csv io.Writer) (memoryReport, error) {
		sizes, score := backtest.Memory(log)
		return memoryReport{log.Format, len(log.Jobs), score, log.Skipped, log.Notes}, backtest.WriteMemory(csv, log, sizes)
	})
}

func (r memoryReport) show(out *console.Table) {
	out.Row("Jobs", fmt.Sprintf("%d (%s)", r.Jobs, r.Format))
	if len(r.Skipped) > 0 {
		out.Row("Skipped", trace.Describe(r.Skipped))
	}
	for _, note := range r.Notes {
		out.Row("Note", note)
	}
	if r.Scored == 0 {
		out.Row("Scored", "none: no job records both the memory that it asked for and what it used")
		return
	}
	words := func(o backtest.Outcome) string {
		return fmt.Sprintf("%.3f of what was asked for; short: %.2f%% of jobs, %.2f%% of processor time",
			o.Reserved, 100*o.Short, 100*o.ShortTime)
	}
	out.Row("Scored", r.Scored)
	out.Row("Reserved", words(r.Outcome))
	out.Row("Peak-rule baseline", words(r.Baseline))
	out.Row("Perfect knowledge", fmt.Sprintf("%.3f", r.Perfect))
}
