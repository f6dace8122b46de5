package energy

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/internal/ratefile"
	"github.com/heporcloud/hepor/protocol"
)

// seriesFlags adds the flags that say how to read a series, and returns what reads one.
func seriesFlags(cmd *cobra.Command) func(args []string) ([]protocol.RatePoint, error) {
	var options ratefile.Options
	cmd.Flags().StringVar(&options.Column, "column", "", "the `name` of the column of values")
	cmd.Flags().StringVar((*string)(&options.DateOrder), "date-order", "", "dmy or mdy, for dates such as 01/02/2027")
	zone := cmd.Flags().String("zone", "UTC", "the zone of times that name none")
	return func(args []string) (_ []protocol.RatePoint, err error) {
		options.Zone, err = ratefile.Zone(*zone)
		if err != nil {
			return nil, err
		}
		options.Quantity = quantityIn(args)
		return readRates(cmd, args[1], options, ratefile.ReadSeries)
	}
}

func newTariffUploadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upload price|carbon FILE",
		Short: "Add to a series of prices or carbon intensity",
		Long: "Upload reads a table with a column of times and one of values. Each value holds until the next time.\n" +
			"A unit in the header, such as EUR/MWh or ct/kWh, is converted. The rows replace what the series had over\n" +
			"their span, so a daily job can upload the next day. Past its end, the series is forecast.",
		Example: "  hepor tariff upload carbon grid.csv\n" +
			"  hepor tariff upload price day-ahead.csv --zone Europe/Berlin --currency EUR",
		Args: quantityAnd(1, 1),
	}
	var request protocol.SeriesRequest
	read := seriesFlags(cmd)
	currencyFlags(cmd, &request.Currency, &request.Relabel)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		points, err := read(args)
		if err != nil {
			return err
		}
		if _, err := new(tariff.Signal).Extended(quantityIn(args), points, time.Now()); err != nil {
			return err
		}
		request.Points = tariff.Recent(points, time.Now())
		return changeTariff(cmd, quantityIn(args), func(c *client.Client) error {
			return c.ExtendTariff(cmd.Context(), quantityIn(args), request)
		})
	}
	return cmd
}

func newTariffCheckCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "check price|carbon FILE",
		Short: "Show a series or a timetable as it is understood, without a cluster",
		Example: "  hepor tariff check price day-ahead.csv --zone Europe/Berlin\n" +
			"  hepor tariff check price --timetable week.csv",
		Args: quantityAnd(1, 1),
	})
	read, weekly := seriesFlags(cmd), cmd.Flags().Bool("timetable", false, "the file is a weekly timetable")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *weekly {
			options := ratefile.Options{Quantity: quantityIn(args), Column: cmd.Flag("column").Value.String()}
			lines, err := readRates(cmd, args[1], options, ratefile.ReadTimetable)
			if err != nil {
				return err
			}
			return console.Report(cmd, lines, func(out *console.Table) {
				out.Row("WINDOW", "PER KWH")
				for _, line := range lines {
					out.Row(line.When, line.Value)
				}
			})
		}
		points, err := read(args)
		if err != nil {
			return err
		}
		return console.Report(cmd, points, func(out *console.Table) { showSeries(out, points) })
	}
	return cmd
}

func showSeries(out *console.Table, points []protocol.RatePoint) {
	values := make([]float64, len(points))
	for i, point := range points {
		values[i] = point.Value
	}
	show := func(label string, point protocol.RatePoint) {
		out.Row(label, fmt.Sprintf("%s per kWh at %s", rateText(point.Value), point.Time.Format(time.RFC3339)))
	}
	out.Row("points:", len(points))
	show("first:", points[0])
	show("last:", points[len(points)-1])
	show("lowest:", points[slices.Index(values, slices.Min(values))])
	show("highest:", points[slices.Index(values, slices.Max(values))])
}
