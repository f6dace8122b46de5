package energy

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newTariffCommand() *cobra.Command {
	cmd := newTariffShowCommand()
	cmd.Use, cmd.Short = "tariff", "Show or set electricity prices and carbon intensity"
	cmd.Long = "Prices are per kWh, and carbon intensity is in grams of CO2 per kWh. Each comes from a\n" +
		"constant, a weekly timetable or a series. Energy is rated when it is drawn, so a change leaves earlier\n" +
		"receipts as they are."
	cmd.Example = "  hepor tariff\n  hepor tariff set price 0.31 --currency EUR\n  hepor tariff upload carbon grid.csv"
	cmd.AddCommand(newTariffShowCommand(), newTariffSetCommand(), newTariffUploadCommand(), newTariffCheckCommand(),
		&cobra.Command{
			Use:     "remove price|carbon",
			Short:   "Stop rating energy by price, or by carbon",
			Example: "  hepor tariff remove carbon",
			Args:    quantityAnd(0, 0),
			RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
				return c.RemoveTariff(cmd.Context(), quantityIn(args))
			}),
		})
	return cmd
}

func quantityIn(args []string) protocol.Quantity {
	if word := strings.ToLower(args[0]); word != "co2" {
		return protocol.Quantity(strings.TrimSuffix(word, "s"))
	}
	return protocol.Carbon
}

// quantityAnd checks for the argument "price" or "carbon", followed by minArgs to maxArgs others.
func quantityAnd(minArgs, maxArgs int) cobra.PositionalArgs {
	return cobra.MatchAll(cobra.RangeArgs(1+minArgs, 1+maxArgs), func(_ *cobra.Command, args []string) error {
		return quantityIn(args).Check(0)
	})
}

func newTariffShowCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:     "show",
		Short:   "Show the tariff, and its rates hour by hour",
		Example: "  hepor tariff show --hours 48\n  hepor tariff show --from 2027-03-28 --json",
		Args:    cobra.NoArgs,
	})
	from := cmd.Flags().String("from", "", "the first hour, as a local `time` (default: this one)")
	hours := cmd.Flags().Int("hours", 24, "how many hours to list")
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		now := time.Now()
		start := now.Truncate(time.Minute).Add(-time.Duration(now.Minute()) * time.Minute)
		if *from != "" {
			var err error
			start, _, err = localSpan(*from)
			if err != nil {
				return fmt.Errorf("--from: %w", err)
			}
		}
		tariff, err := c.Tariff(cmd.Context(), start, *hours)
		if err != nil {
			return err
		}
		return console.Report(cmd, tariff, func(out *console.Table) { showTariff(out, &tariff) })
	})
	return cmd
}

func rateUnit(quantity protocol.Quantity, currency string) string {
	if quantity == protocol.Carbon {
		return "g/kWh"
	}
	return cmp.Or(currency, "units") + "/kWh"
}

// rateText gives four digits, and never an exponent.
func rateText(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64) // it was just written
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func showTariff(out *console.Table, tariff *protocol.Tariff) {
	header, varying := []any{"HOUR"}, []*protocol.Rates{}
	for i, rates := range []*protocol.Rates{tariff.Price, tariff.Carbon} {
		quantity := []protocol.Quantity{protocol.Price, protocol.Carbon}[i]
		unit := rateUnit(quantity, tariff.Currency)
		showRates(out, string(quantity)+":", unit, rates)
		if rates != nil && rates.Points+len(rates.Timetable) > 0 {
			header, varying = append(header, unit), append(varying, rates)
		}
	}
	if len(varying) == 0 {
		return
	}
	out.Line("")
	out.Row(header...)
	for hour, first := range varying[0].Hours {
		cells := []any{first.Time.Local().Format("Mon 2006-01-02 15:04 MST")}
		for _, rates := range varying {
			cell := rateText(rates.Hours[hour].Value)
			if rates.Hours[hour].Forecast {
				cell += " (forecast)"
			}
			cells = append(cells, cell)
		}
		out.Row(cells...)
	}
}

func showRates(out *console.Table, label, unit string, rates *protocol.Rates) {
	if rates == nil {
		out.Row(label, `not set; see "hepor tariff set --help"`)
		return
	}
	now := rateText(rates.Now) + " " + unit
	switch {
	case rates.Points > 0:
		out.Row(label, fmt.Sprintf("%s now; a series of %s from %s to %s, then a forecast", now,
			english.Plural(rates.Points, "point", ""), console.Time(rates.From), console.Time(rates.Until)))
	case len(rates.Timetable) > 0:
		out.Row(label, fmt.Sprintf("%s now; a timetable in %s", now, rates.TimeZone))
		for _, line := range rates.Timetable {
			out.Row("", fmt.Sprintf("%g on %v", line.Value, line.When))
		}
		if rates.Constant != nil {
			out.Row("", fmt.Sprintf("%g at other times", *rates.Constant))
		}
	default:
		out.Row(label, now)
	}
}
