package energy

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/internal/ratefile"
	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

func currencyFlags(cmd *cobra.Command, currency *string, relabel *bool) {
	cmd.Flags().StringVar(currency, "currency", "", "the currency of prices, such as EUR")
	cmd.Flags().BoolVar(relabel, "relabel", false, "correct the currency, also of past costs, without converting them")
}

func newTariffSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set price|carbon [VALUE] [WINDOW=VALUE...]",
		Short: "Set a constant or a weekly timetable",
		Long: "Set replaces the prices or the carbon intensity. A VALUE alone holds whenever no WINDOW does. Where\n" +
			"windows overlap, the later one holds. They follow the zone's clocks, also on the days when these change.",
		Example: "  hepor tariff set price 0.31 --currency EUR\n  hepor tariff set carbon 380\n" +
			"  hepor tariff set price 0.22 'mon-fri 07:00-20:00=0.34' --zone Europe/Berlin\n" +
			"  hepor tariff set price --timetable week.csv",
		Args: quantityAnd(0, math.MaxInt16),
	}
	var request protocol.PlanRequest
	file := cmd.Flags().String("timetable", "", "read windows from a `file` with the columns days, from, to and a value")
	column := cmd.Flags().String("column", "", "the `name` of the file's column of values")
	cmd.Flags().StringVar(&request.TimeZone, "zone", "", "the timetable's zone (default: the setting time_zone)")
	currencyFlags(cmd, &request.Currency, &request.Relabel)
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if unknown, is := errors.AsType[*pflag.NotExistError](err); is {
			if _, notNumber := table.ParseNumber(unknown.GetSpecifiedShortnames()); notNumber == nil {
				err = fmt.Errorf("a negative value goes after the flags and --, as in: %s price -- -%s",
					cmd.CommandPath(), unknown.GetSpecifiedShortnames())
			}
		}
		return cli.UsageError(cmd, err)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if *file != "" {
			options := ratefile.Options{Quantity: quantityIn(args), Column: *column}
			request.Timetable, err = readRates(cmd, *file, options, ratefile.ReadTimetable)
			if err != nil {
				return err
			}
		}
		if err := addToPlan(&request.RatePlan, args[1:]); err != nil {
			return cli.UsageError(cmd, err)
		}
		return changeTariff(cmd, quantityIn(args), func(c *client.Client) error {
			return c.SetTariff(cmd.Context(), quantityIn(args), request)
		})
	}
	return cmd
}

func addToPlan(plan *protocol.RatePlan, args []string) error {
	for i, arg := range args {
		at := strings.LastIndexByte(arg, '=')
		value, err := table.ParseNumber(strings.TrimSpace(arg[at+1:]))
		switch {
		case err != nil && at < 0 && i+1 < len(args) && strings.Contains(args[i+1], "="):
			return fmt.Errorf("%w; put quotes around a window with its value, as in '%s %s'", err, arg, args[i+1])
		case err != nil:
			return fmt.Errorf("%w; give a value per kWh without its unit, and a file with --timetable", err)
		case at >= 0:
			when, err := ratefile.Window(arg[:at])
			if err != nil {
				return err
			}
			plan.Timetable = append(plan.Timetable, protocol.WeeklyRate{When: when, Value: value})
		case plan.Constant != nil:
			return errors.New("only one value can go without a window")
		default:
			plan.Constant = &value
		}
	}
	if plan.Constant == nil && len(plan.Timetable) == 0 {
		return errors.New("give a value, or a timetable")
	}
	return nil
}

// changeTariff makes a change and prints the resulting rates, so that a wrong unit or zone is noticed at once.
func changeTariff(cmd *cobra.Command, quantity protocol.Quantity, change func(*client.Client) error) error {
	c, err := cli.Connect()
	if err == nil {
		err = change(c)
	}
	if err != nil {
		return err
	}
	current, err := c.Tariff(cmd.Context(), time.Time{}, 1)
	rates := current.Price
	if quantity == protocol.Carbon {
		rates = current.Carbon
	}
	if err != nil || rates == nil {
		return nil // the change is stored all the same
	}
	out := console.NewTable(cmd.ErrOrStderr())
	showRates(out, string(quantity)+":", rateUnit(quantity, current.Currency), rates)
	return out.Flush()
}

// readRates reads a file, or for "-" the standard input.
func readRates[T any](cmd *cobra.Command, path string, options ratefile.Options,
	read func(io.Reader, ratefile.Options) ([]T, error),
) ([]T, error) {
	source, err := cli.OpenInput(cmd, path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	rates, err := read(source, options)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return rates, nil
}
