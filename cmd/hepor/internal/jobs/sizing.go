package jobs

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// showSizing adds to "hepor explain".
func showSizing(out *console.Table, sizing *protocol.Sizing) {
	if sizing == nil {
		return
	}
	switch {
	case sizing.Estimate == sizing.Asked:
		out.Row("sizing:", "earlier runs give no ground to reserve less than it asks for")
	case sizing.Shrunk:
		out.Row("sizing:", fmt.Sprintf("a task starts with at most %v reserved, and may burst to %v",
			sizing.Estimate, sizing.Asked))
	default:
		out.Row("sizing:", fmt.Sprintf("by earlier runs %v should do, but %v are reserved: %s",
			sizing.Estimate, sizing.Asked, sizing.Why))
	}
	for _, list := range []struct {
		label string
		tasks []int
		what  string
	}{
		{"may straggle:", sizing.Expected, "by " + english.Plural(sizing.Runs, "earlier run", "")},
		{"energy stragglers:", sizing.Stragglers, fmt.Sprintf("over the usual %v cores", sizing.UsualCores)},
		{"long tails:", sizing.LongTails, "over 1.5 times the usual " + sizing.UsualRuntime.About()},
	} {
		if len(list.tasks) > 0 {
			out.Row(list.label, formatTasks(list.tasks)+" ("+list.what+")")
		}
	}
}

func formatTasks(tasks []int) string {
	const maxNamed = 20
	var names []string
	for _, task := range tasks[:min(len(tasks), maxNamed)] {
		names = append(names, strconv.Itoa(task))
	}
	switch text := strings.Join(names, ", "); {
	case len(tasks) == 1:
		return "task " + text
	case len(tasks) > maxNamed:
		return fmt.Sprintf("tasks %s and %d more", text, len(tasks)-maxNamed)
	default:
		return "tasks " + text
	}
}

// showTaskSizes adds to "hepor receipt".
func showTaskSizes(out *console.Table, sizes protocol.TaskSizes) {
	out.Row("asked:", fmt.Sprintf("%v for each task", sizes.Asked))
	if sizes.Reserved.CPU > 0 && sizes.Reserved != sizes.Asked {
		out.Row("reserved:", fmt.Sprintf("at most %v", sizes.Reserved))
	}
	if sizes.Used != (protocol.Resources{}) {
		out.Row("used:", fmt.Sprintf("at most %v (mean cores, peak memory)", sizes.Used))
	}
}
