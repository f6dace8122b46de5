package energy

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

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
	parts := strings.Split(console.Escape(text), ";")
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
