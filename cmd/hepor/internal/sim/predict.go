package sim

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/predictors/backtest"
	"github.com/heporcloud/hepor/simhost/trace"
)

func newPredictCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "predict", Short: "Try Hepor's predictors on a log",
		Example: "  hepor predict runtime jobs.swf.gz --out predicted.csv",
	}
	cmd.AddCommand(newPredictRuntimeCommand(), newPredictMemoryCommand(), newPredictLoadCommand())
	return cmd
}

type runtimeReport struct {
	Format string `json:"format"`
	backtest.RuntimeScore
	Skipped map[trace.Reason]int `json:"skipped"`
}

func newPredictRuntimeCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "runtime TRACE",
		Short: "Predict each job's runtime, and score the predictions",
		Long: "Predict each job of a log at its submission, from the jobs that had ended by then.\n\n" +
			"Accuracy is the mean of min(predicted, true) / max(predicted, true), so 1 is perfect. The baseline is " +
			"the mean of\nthe user's last two runtimes.",
		Example: "  hepor predict runtime jobs.swf.gz --out predicted.csv",
		Args:    cobra.ExactArgs(1),
	})
	return withPrediction(cmd, "job,predicted_s", func(log *trace.Trace, csv io.Writer) (runtimeReport, error) {
		points, score := backtest.Runtimes(log)
		return runtimeReport{log.Format, score, log.Skipped}, backtest.WriteRuntimes(csv, log, points)
	})
}

// withPrediction makes a command read a log, report on it, and on request save a CSV with these columns.
func withPrediction[R interface{ show(*console.Table) }](cmd *cobra.Command, columns string,
	predict func(log *trace.Trace, csv io.Writer) (R, error),
) *cobra.Command {
	options := traceFlags(cmd)
	out := cmd.Flags().String("out", "", "write the CSV "+columns+" to this `file`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cli.SameFile(args[0], *out) {
			return fmt.Errorf("--out %s would overwrite the log; name another file", *out)
		}
		log, err := trace.Open(args[0], *options)
		if err != nil {
			return err
		}
		var csv bytes.Buffer
		result, err := predict(log, &csv)
		if err != nil {
			return err
		}
		if *out != "" {
			if err := os.WriteFile(*out, csv.Bytes(), 0o666); err != nil {
				return fmt.Errorf("write the predictions: %w", err)
			}
		}
		return console.Report(cmd, result, result.show)
	}
	return cmd
}

func (r runtimeReport) show(out *console.Table) {
	out.Row("Jobs", fmt.Sprintf("%d (%s)", r.Jobs, r.Format))
	if len(r.Skipped) > 0 {
		out.Row("Skipped", trace.Describe(r.Skipped))
	}
	out.Row("Accuracy", fmt.Sprintf("%.3f", r.Accuracy))
	out.Row("Last-two baseline", fmt.Sprintf("%.3f", r.Baseline))
	out.Row("Within the predicted p90", fmt.Sprintf("%.0f%%", 100*r.WithinP90))
}
