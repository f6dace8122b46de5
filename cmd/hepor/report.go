package main

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupCluster, newReportCommand) }

// rowsInTable is how many users, jobs or hosts a table lists by default.
const rowsInTable = 50

func newReportCommand() *cobra.Command {
	cmd := reporting(&cobra.Command{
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
	cmd.RunE = connected(func(cmd *cobra.Command, c *client.Client, _ []string) (err error) {
		switch query.By = protocol.Grouping(strings.TrimSuffix(strings.ToLower(*by), "s")); query.By {
		case protocol.ByUser, protocol.ByJob, protocol.ByHost:
		default:
			return fmt.Errorf("--by: %q is not user, job or host", *by)
		}
		if query.From, query.Until, err = period(); err != nil {
			return err
		}
		if !*asCSV && !wantsJSON(cmd) && !cmd.Flags().Changed("limit") {
			query.Limit = rowsInTable
		}
		result, err := c.Report(cmd.Context(), query)
		switch {
		case err != nil:
			return err
		case *asCSV:
			return writeReportCSV(cmd.OutOrStdout(), &result)
		}
		return report(cmd, result, func(out *sheet) { showReport(out, &result) })
	})
	return cmd
}

func showReport(out *sheet, result *protocol.EnergyReport) {
	out.line("From %s to %s", clock(result.From), clock(result.Until))
	out.line("")
	row := func(first, name, owner any, rest ...any) {
		cells := []any{first}
		if result.By == protocol.ByJob {
			cells = append(cells, name, owner)
		}
		out.row(append(cells, rest...)...)
	}
	amounts := func(first, name, owner string, a *protocol.Amounts) {
		share := blank
		if result.Total.Energy > 0 {
			share = fmt.Sprintf("%.1f%%", 100*a.Energy/result.Total.Energy)
		}
		row(first, name, owner, marked(&a.Energy, a.Source), share, marked(a.Cost, a.CostSource), marked(a.CO2, a.CO2Source))
	}
	row(strings.ToUpper(string(result.By)), "NAME", "USER", "ENERGY", "SHARE",
		strings.TrimSpace("COST "+result.Currency), "CO2")
	for _, part := range result.Rows {
		switch part.Kind {
		case string(protocol.ByJob):
			amounts(part.Job.String(), orBlank(part.Name), string(part.Owner), &part.Amounts)
		case string(result.By):
			amounts(part.Name, "", "", &part.Amounts)
		default:
			amounts("("+part.Name+")", "", "", &part.Amounts)
		}
	}
	amounts("total", "", "", &result.Total)
	out.line("")
	if saved := result.Saved; saved != nil {
		out.row("saved:", fmt.Sprintf("%s against always-on, estimated", inWords(saved, result.Currency)))
	}
	switch total := &result.Total; {
	case total.Cost == nil && total.CO2 == nil && total.Energy > 0:
		out.row("unrated:", `all of it, for there was no tariff; see "hepor tariff"`)
	case total.WithoutCost+total.WithoutCO2 > 0:
		out.row("unrated:", fmt.Sprintf("%v had no price, and %v no carbon intensity",
			unrated(total.Cost, total.WithoutCost, total.Energy), unrated(total.CO2, total.WithoutCO2, total.Energy)))
	}
	out.row("~", "marks an estimate")
}

func unrated[T any](charge *T, without, all protocol.Joules) protocol.Joules {
	if charge == nil {
		return all
	}
	return without
}

func marked[T fmt.Stringer](value *T, source protocol.EnergySource) string {
	switch {
	case value == nil:
		return blank
	case source == protocol.Estimated:
		return "~" + (*value).String()
	default:
		return (*value).String()
	}
}

func inWords(amounts *protocol.Amounts, currency string) string {
	words := []string{amounts.Energy.String()}
	if amounts.Cost != nil {
		words = append(words, strings.TrimSpace(amounts.Cost.String()+" "+currency))
	}
	if amounts.CO2 != nil {
		words = append(words, amounts.CO2.String()+" of CO2")
	}
	return joined(words)
}

// writeReportCSV writes the parts and no total, so that the sum of a column is the whole.
func writeReportCSV(to io.Writer, result *protocol.EnergyReport) error {
	rows := [][]string{{
		"kind", "name", "job", "owner", "energy_joules", "energy_kwh", "energy_source", "cost", "currency", "cost_source",
		"co2_grams", "co2_source", "from", "until",
	}}
	if result.By == protocol.ByHost {
		rows[0] = append(rows[0], "tasks_joules", "idle_joules", "off_joules", "switching_joules")
	}
	for _, part := range result.Rows {
		var job string
		if part.Job != 0 {
			job = part.Job.String()
		}
		row := []string{
			part.Kind, spreadsheetText(part.Name), job, spreadsheetText(string(part.Owner)),
			decimal(&part.Energy), decimal(new(part.Energy.KWh())), string(part.Source),
			decimal(part.Cost), spreadsheetText(result.Currency), string(part.CostSource),
			decimal(part.CO2), string(part.CO2Source),
			result.From.Format(time.RFC3339), result.Until.Format(time.RFC3339),
		}
		if uses := part.Uses; uses != nil {
			row = append(row, decimal(&uses.Tasks), decimal(&uses.Idle), decimal(&uses.Off), decimal(&uses.Switching))
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(to).WriteAll(rows)
}

// spreadsheetText keeps users' text from being run as a formula, also by a spreadsheet that splits cells at semicolons.
func spreadsheetText(text string) string {
	parts := strings.Split(harmless(text), ";")
	for i, part := range parts {
		if bare := strings.TrimLeft(part, ` "`); table.Inert(bare) != bare {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

func decimal[T ~float64](value *T) string {
	if value == nil {
		return ""
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(float64(*value), 'f', 9, 64), "0"), ".")
}
