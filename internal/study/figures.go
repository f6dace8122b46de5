package study

import (
	"fmt"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/replay"
	"github.com/heporcloud/hepor/simhost/trace"
)

// Row is a line of a table for people. The terminal and the report show the same rows.
type Row struct {
	Label string
	Cells []string
}

// grouped writes numbers with a comma between thousands.
var grouped = message.NewPrinter(language.English)

// amount writes a number with at least three significant digits.
func amount(value float64) string {
	decimals := 0
	for size := max(value, -value); size > 0 && size < 100 && decimals < 9; size *= 10 {
		decimals++
	}
	return grouped.Sprintf(fmt.Sprintf("%%.%df", decimals), value)
}

func money(value float64) string { return grouped.Sprintf("%.2f", value) }

func seconds(d protocol.Duration) string {
	if d.Std().Seconds() < 10 {
		return fmt.Sprintf("%.1f s", d.Std().Seconds())
	}
	return grouped.Sprintf("%.0f s", d.Std().Seconds())
}

// Setup describes what was replayed.
func (r *Result) Setup() []Row {
	var rows []Row
	add := func(label, format string, args ...any) {
		rows = append(rows, Row{label, []string{grouped.Sprintf(format, args...)}})
	}
	if r.Synthetic {
		add("Workload", "%s", r.Trace)
	} else {
		add("Workload", "%s (%s)", r.Trace, r.TraceFormat)
	}
	switch {
	case r.Until != 0:
		add("Window", "jobs submitted from %s until %s", r.From.About(), r.Until.About())
	case r.From != 0:
		add("Window", "jobs submitted from %s", r.From.About())
	}
	add("Jobs", "%d", r.Jobs)
	if r.Skipped > 0 {
		add("Skipped", "%s", trace.Describe(r.SkippedBy))
	}
	add("Fleet", "%s", r.Fleet)
	if r.HostOrder == replay.FleetOrder {
		add("Hosts", "%d", r.Hosts)
	} else {
		add("Hosts", "%d, in %s order", r.Hosts, r.HostOrder)
	}
	if len(r.Set) > 0 {
		add("Settings", "%s", strings.Join(r.Set, ", "))
	}
	add("Tariff", "%v", r.Tariff)
	return rows
}

var figures = []struct {
	label string
	show  func(*Result) string
}{
	{"Policy", func(r *Result) string { return r.Policy }},
	{"Energy", func(r *Result) string { return amount(r.EnergyKWh) + " kWh" }},
	{"Cost", func(r *Result) string { return money(r.Cost) }},
	{"Peak power", func(r *Result) string { return amount(float64(r.PeakWatts)) + " W" }},
	{"Mean turnaround", func(r *Result) string { return seconds(r.MeanTurnaround) }},
	{"Mean wait", func(r *Result) string { return seconds(r.MeanWait) }},
	{"99th-percentile wait", func(r *Result) string { return seconds(r.P99Wait) }},
	{"Longest wait", func(r *Result) string { return seconds(r.MaxWait) }},
	{"Boots", func(r *Result) string { return grouped.Sprintf("%d", r.Boots) }},
	{"ERP", func(r *Result) string { return amount(r.ERP) + " kWh·h" }},
	{"Last job ends after", func(r *Result) string { return r.Duration.About() }},
}

// Table returns a column of figures for each result. The first row names the policies.
func Table(results ...*Result) []Row {
	rows := make([]Row, len(figures))
	for i, figure := range figures {
		rows[i].Label = figure.label
		for _, result := range results {
			rows[i].Cells = append(rows[i].Cells, figure.show(result))
		}
	}
	return rows
}
