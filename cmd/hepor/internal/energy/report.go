package energy

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// rowsInTable is how many users, jobs or hosts a table lists by default.
const rowsInTable = 50

func newReportCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "report",
		Short: "Divide energy, cost and CO2 by user, job or host",
		Long: "Report covers the last 30 days unless told otherwise. Its rows, with the energy of idling, being off and\n" +
			"switching, add up to its total. Hosts that are on are counted up to their last report, at most five\n" +
			"minutes ago.",
		Example: "  hepor report\n  hepor report --by job --user ada --since 7d\n" +
			"  hepor report --by host --period last-month --csv > hosts.csv",
		Args: cobra.NoArgs,
	})
	var query client.ReportQuery
	by := cmd.Flags().String("by", "user", "user, job or host")
	cmd.Flags().StringVar((*string)(&query.User), "user", "", "only this user's tasks")
	cmd.Flags().IntVar(&query.Limit, "limit", 0, fmt.Sprintf(
		"list only so many of the largest, and sum the others; 0 for all (default: %d in a table)", rowsInTable))
	asCSV := cmd.Flags().Bool("csv", false, "print CSV that is safe to open in a spreadsheet")
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	period := periodFlags(cmd)
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) (err error) {
		query.By = protocol.Grouping(strings.TrimSuffix(strings.ToLower(*by), "s"))
		switch query.By {
		case protocol.ByUser, protocol.ByJob, protocol.ByHost:
		default:
			return fmt.Errorf("--by: %q is not user, job or host", *by)
		}
		query.From, query.Until, err = period()
		if err != nil {
			return err
		}
		if !*asCSV && !console.WantsJSON(cmd) && !cmd.Flags().Changed("limit") {
			query.Limit = rowsInTable
		}
		result, err := c.Report(cmd.Context(), query)
		switch {
		case err != nil:
			return err
		case *asCSV:
			return writeReportCSV(cmd.OutOrStdout(), &result)
		}
		return console.Report(cmd, result, func(out *console.Table) { showReport(out, &result) })
	})
	return cmd
}

func showReport(out *console.Table, result *protocol.EnergyReport) {
	out.Line("From %s to %s", console.Time(result.From), console.Time(result.Until))
	out.Line("")
	row := func(first, name, owner any, rest ...any) {
		cells := []any{first}
		if result.By == protocol.ByJob {
			cells = append(cells, name, owner)
		}
		out.Row(append(cells, rest...)...)
	}
	amounts := func(first, name, owner string, a *protocol.Amounts) {
		share := console.Blank
		if result.Total.Energy > 0 {
			share = fmt.Sprintf("%.1f%%", 100*a.Energy/result.Total.Energy)
		}
		row(first, name, owner, markEstimate(&a.Energy, a.Source), share, markEstimate(a.Cost, a.CostSource),
			markEstimate(a.CO2, a.CO2Source))
	}
	row(strings.ToUpper(string(result.By)), "NAME", "USER", "ENERGY", "SHARE",
		strings.TrimSpace("COST "+result.Currency), "CO2")
	for _, part := range result.Rows {
		switch part.Kind {
		case string(protocol.ByJob):
			amounts(part.Job.String(), console.OrBlank(part.Name), string(part.Owner), &part.Amounts)
		case string(result.By):
			amounts(part.Name, "", "", &part.Amounts)
		default:
			amounts("("+part.Name+")", "", "", &part.Amounts)
		}
	}
	amounts("total", "", "", &result.Total)
	out.Line("")
	if saved := result.Saved; saved != nil {
		out.Row("saved:", fmt.Sprintf("%s against always-on, estimated", formatAmounts(saved, result.Currency)))
	}
	switch total := &result.Total; {
	case total.Cost == nil && total.CO2 == nil && total.Energy > 0:
		out.Row("unrated:", `all of it, for there was no tariff; see "hepor tariff"`)
	case total.WithoutCost+total.WithoutCO2 > 0:
		out.Row("unrated:", fmt.Sprintf("%v had no price, and %v no carbon intensity",
			unrated(total.Cost, total.WithoutCost, total.Energy), unrated(total.CO2, total.WithoutCO2, total.Energy)))
	}
	out.Row("~", "marks an estimate")
}

func unrated[T any](charge *T, without, all protocol.Joules) protocol.Joules {
	if charge == nil {
		return all
	}
	return without
}

func markEstimate[T fmt.Stringer](value *T, source protocol.EnergySource) string {
	switch {
	case value == nil:
		return console.Blank
	case source == protocol.Estimated:
		return "~" + (*value).String()
	default:
		return (*value).String()
	}
}

func formatAmounts(amounts *protocol.Amounts, currency string) string {
	words := []string{amounts.Energy.String()}
	if amounts.Cost != nil {
		words = append(words, strings.TrimSpace(amounts.Cost.String()+" "+currency))
	}
	if amounts.CO2 != nil {
		words = append(words, amounts.CO2.String()+" of CO2")
	}
	return console.Join(words)
}
