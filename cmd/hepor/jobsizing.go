package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/protocol"
)

func init() { registerJobFeature(addSizingFlags, showRightSize) }

func addSizingFlags(j jobFlags) {
	j.key("right-size", "bool", "reserve what earlier runs of this name used, and let tasks burst to the request")
}

func showRightSize(out *sheet, spec *protocol.JobSpec) {
	if spec.RightSize != nil {
		out.row("right size:", yesNo(*spec.RightSize))
	}
}

// showSizing adds to "hepor explain".
func showSizing(out *sheet, sizing *protocol.Sizing) {
	if sizing == nil {
		return
	}
	switch {
	case sizing.Estimate == sizing.Asked:
		out.row("sizing:", "earlier runs give no ground to reserve less than it asks for")
	case sizing.Shrunk:
		out.row("sizing:", fmt.Sprintf("a task starts with at most %v reserved, and may burst to %v",
			sizing.Estimate, sizing.Asked))
	default:
		out.row("sizing:", fmt.Sprintf("by earlier runs %v should do, but %v are reserved: %s",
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
			out.row(list.label, someTasks(list.tasks)+" ("+list.what+")")
		}
	}
}

func someTasks(tasks []int) string {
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
func showTaskSizes(out *sheet, sizes protocol.TaskSizes) {
	out.row("asked:", fmt.Sprintf("%v for each task", sizes.Asked))
	if sizes.Reserved.CPU > 0 && sizes.Reserved != sizes.Asked {
		out.row("reserved:", fmt.Sprintf("at most %v", sizes.Reserved))
	}
	if sizes.Used != (protocol.Resources{}) {
		out.row("used:", fmt.Sprintf("at most %v (mean cores, peak memory)", sizes.Used))
	}
}
