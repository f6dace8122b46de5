package sim

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/predictors/backtest"
	"github.com/heporcloud/hepor/protocol"
)

type loadReport struct {
	Column string            `json:"column"`
	Step   protocol.Duration `json:"step_s"`
	backtest.LoadScore
}

func newPredictLoadCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "load CSV",
		Short: "Forecast each step of a load series, and score the forecasts",
		Long: "Average a series into steps, and forecast each from the earlier ones.\n\n" +
			"The score is the mean absolute error after the first 14 days, beside that of two naive forecasts: the " +
			"last value,\nand the same time yesterday.",
		Example: "  hepor predict load requests.csv --step 30m --out forecast.csv\n" +
			"  hepor predict load usage.csv.gz --step 30m --column cpu --input-step 5m",
		Args: cobra.ExactArgs(1),
	})
	var (
		options         backtest.LoadOptions
		step, inputStep protocol.Duration
	)
	flags := cmd.Flags()
	flags.Var(cli.TextFlag(&step, "duration"), "step", "the length of a step, such as 30m (default: the rows' own)")
	flags.Var(cli.TextFlag(&inputStep, "duration"), "input-step", "the spacing of the rows in a file without times")
	flags.StringVar(&options.Column, "column", "",
		"the `name` of the column of values (default: one such as value or load, else the first besides the times)")
	flags.StringVar((*string)(&options.DateOrder), "date-order", "", "the `order` in dates such as 01/02/2024: dmy or mdy")
	out := flags.String("out", "", "write the CSV time,actual,forecast to this `file`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cli.SameFile(args[0], *out) {
			return fmt.Errorf("--out %s would overwrite the series; name another file", *out)
		}
		file, err := os.Open(args[0])
		if err != nil {
			return fmt.Errorf("read the series: %w", err)
		}
		defer file.Close()
		options.Step, options.InputStep, options.OwnStep = step.Std(), inputStep.Std(), !flags.Changed("step")
		series, err := backtest.ReadLoad(file, options)
		if err != nil {
			return fmt.Errorf("read the series %s: %w", args[0], err)
		}
		estimates, score, err := backtest.Loads(cmd.Context(), series)
		if err != nil {
			return err
		}
		if *out != "" {
			if err := os.WriteFile(*out, backtest.LoadsCSV(series, estimates), 0o666); err != nil {
				return fmt.Errorf("write the forecasts: %w", err)
			}
		}
		result := loadReport{Column: series.Column, Step: protocol.Duration(series.Step), LoadScore: score}
		return console.Report(cmd, result, result.show)
	}
	return cmd
}

func (r loadReport) show(out *console.Table) {
	out.Row("Column", r.Column)
	out.Row("Steps", fmt.Sprintf("%d of %s, the last %d scored", r.Steps, r.Step, r.Scored))
	if r.Gaps > 0 {
		out.Row("Steps without a reading", r.Gaps)
	}
	if r.Scored == 0 {
		return
	}
	out.Row("Mean absolute error", fmt.Sprintf("%.6g", r.MAE))
	out.Row("Last-value baseline", fmt.Sprintf("%.6g", r.LastValue))
	out.Row("Yesterday baseline", fmt.Sprintf("%.6g", r.Yesterday))
	if r.Ratio != nil {
		out.Row("Against the better baseline", fmt.Sprintf("%.3f", *r.Ratio))
	}
	out.Row("Within the upper bound", fmt.Sprintf("%.0f%%", 100*r.WithinUpper))
}
