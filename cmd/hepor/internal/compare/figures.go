package compare

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/replay"
	"github.com/heporcloud/hepor/simhost/synthetic"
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
	if r.TraceFormat == synthetic.Format {
		add("Workload", "%s", r.Trace)
	} else {
		add("Workload", "%s (%s)", r.Trace, r.TraceFormat)
	}
	for _, note := range r.Notes {
		add("Note", "%s", note)
	}
	switch {
	case r.Until != 0:
		add("Window", "jobs submitted from %s until %s", r.From.About(), r.Until.About())
	case r.From != 0:
		add("Window", "jobs submitted from %s", r.From.About())
	}
	switch r.workload {
	case serviceLoad:
		rows = append(rows, r.serviceSetup()...)
	case measuredVMs:
		add("VMs", "%d", r.Jobs)
	default:
		add("Jobs", "%d", r.Jobs)
	}
	if r.Skipped > 0 {
		add("Skipped", "%s", trace.Describe(r.SkippedBy))
	}
	if r.OutOfMemory > 0 {
		add("Out of memory", "%d attempts were killed, and %d jobs failed", r.OutOfMemory, r.Failed)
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
	r.setupContracts(add)
	return rows
}

// The workloads to which a figure applies.
var (
	anyWorkload = []workload{batchJobs, measuredVMs, mixedJobs, serviceLoad}
	anyLog      = []workload{batchJobs, measuredVMs, mixedJobs}
	jobsOnly    = []workload{batchJobs, mixedJobs}
	movable     = []workload{measuredVMs, mixedJobs}
	vmsOnly     = []workload{measuredVMs}
	loadOnly    = []workload{serviceLoad}
)

var figures = []struct {
	label string
	of    []workload
	show  func(*Result) string
}{
	{"Policy", anyWorkload, func(r *Result) string { return r.Policy }},
	{"Energy", anyWorkload, func(r *Result) string { return amount(r.EnergyKWh) + " kWh" }},
	{"Cost", anyWorkload, func(r *Result) string { return money(r.Cost) }},
	{"Peak power", anyWorkload, func(r *Result) string { return amount(float64(r.PeakWatts)) + " W" }},
	{"Mean turnaround", jobsOnly, func(r *Result) string { return seconds(r.MeanTurnaround) }},
	{"Mean wait", anyLog, func(r *Result) string { return seconds(r.MeanWait) }},
	{"99th-percentile wait", jobsOnly, func(r *Result) string { return seconds(r.P99Wait) }},
	{"Longest wait", anyLog, func(r *Result) string { return seconds(r.MaxWait) }},
	{"Demand unserved", loadOnly, func(r *Result) string { return fmt.Sprintf("%.4f%%", r.UnservedPercent) }},
	{"Time overloaded", loadOnly, func(r *Result) string { return fmt.Sprintf("%.4f%%", r.OverloadPercent) }},
	{"Time over the target", loadOnly, overTarget},
	{"Mean replicas", loadOnly, func(r *Result) string { return amount(r.Service.MeanReplicas) }},
	{"Replicas started", loadOnly, func(r *Result) string { return grouped.Sprintf("%d", r.Service.Starts) }},
	{"Boots", anyWorkload, func(r *Result) string { return grouped.Sprintf("%d", r.Boots) }},
	{"Migrations", movable, func(r *Result) string { return grouped.Sprintf("%d", r.Migrations) }},
	{"Migrations a VM", vmsOnly, func(r *Result) string { return amount(float64(r.Migrations) / float64(r.Jobs)) }},
	{"Moves that paid", movable, paid},
	{"Time overloaded", vmsOnly, func(r *Result) string { return fmt.Sprintf("%.2f%%", r.OverloadPercent) }},
	{"Demand unserved", vmsOnly, func(r *Result) string { return fmt.Sprintf("%.2f%%", r.UnservedPercent) }},
	{"ERP", jobsOnly, func(r *Result) string { return amount(r.ERP) + " kWh·h" }},
	{"Last job ends after", jobsOnly, func(r *Result) string { return r.Duration.About() }},
	{"Last VM ends after", vmsOnly, func(r *Result) string { return r.Duration.About() }},
}

func overTarget(r *Result) string { return fmt.Sprintf("%.2f%%", r.Service.OverTargetPercent) }

func paid(r *Result) string {
	if r.MovesJudged == 0 {
		return "-"
	}
	return grouped.Sprintf("%.1f%% of %d", 100*float64(r.MovesPaid)/float64(r.MovesJudged), r.MovesJudged)
}

// Table returns a column of figures for each of one or more results of the same work. The first row names the policies.
func Table(results ...*Result) []Row {
	var rows []Row
	for _, figure := range figures {
		if !slices.Contains(figure.of, results[0].workload) {
			continue
		}
		row := Row{Label: figure.label}
		for _, result := range results {
			row.Cells = append(row.Cells, figure.show(result))
		}
		rows = append(rows, row)
	}
	return append(rows, contractRows(results)...)
}
