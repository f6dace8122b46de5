package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() {
	register(groupJobs, newAdviseCommand)
	registerJobFeature(func(j jobFlags) {
		j.key("right-size", "bool", "reserve what earlier runs of this name used, and let tasks burst to the request")
	}, func(out *sheet, spec *protocol.JobSpec) {
		if spec.RightSize != nil {
			out.row("right size:", yesNo(*spec.RightSize))
		}
	})
}

func newAdviseCommand() *cobra.Command {
	cmd := reporting(&cobra.Command{
		Use:   "advise",
		Short: "List the jobs that ask for too much or too little",
		Long: "Set what each user's jobs of one name ask for against what their tasks used. At stake is the energy of\n" +
			"the tasks that were killed, or else an estimate of the idle energy that the unneeded part kept awake.\n\n" +
			`Hepor reserves less by itself for a job with --right-size, and after "hepor settings set right_sizing=act".`,
		Example: "  hepor advise\n  hepor advise --user ada --json",
		Args:    cobra.NoArgs,
	})
	user := cmd.Flags().String("user", "", "list only the jobs of the user with this `name`")
	cmd.RunE = connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		all, err := c.SizeAdvice(cmd.Context())
		if err != nil {
			return err
		}
		all = slices.DeleteFunc(all, func(a protocol.SizeAdvice) bool { return *user != "" && string(a.Owner) != *user })
		return report(cmd, all, func(out *sheet) { showSizeAdvice(out, all, *user) })
	})
	return cmd
}

func showSizeAdvice(out *sheet, all []protocol.SizeAdvice, user string) {
	if len(all) == 0 {
		none := "No job"
		if user != "" {
			none += " of " + strconv.Quote(user)
		}
		out.line("%s has been seen to ask for too much or too little. That takes two runs of one name, or a kill.", none)
		return
	}
	out.row("USER", "JOB", "RUNS", "ASKS", "ASKED", "USED", "SUGGESTED", "AT STAKE", "NOTE")
	for _, a := range all {
		var used, note string
		switch {
		case a.Killed > 0:
			note = english.Plural(a.Killed, "task", "") + " killed for memory"
		case a.Barred != "":
			note = "no longer shrunk: " + a.Barred
		case a.Freed > 0:
			note = fmt.Sprintf("right-sizing freed %v", a.Freed)
		}
		if a.Used != (protocol.Resources{}) {
			used = a.Used.String()
		}
		out.row(a.Owner, a.Name, a.Jobs, strings.ReplaceAll(string(a.Verdict), "-", " "), a.Asked, used, a.Suggested,
			a.AtStake, note)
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
	const mostNamed = 20
	var names []string
	for _, task := range tasks[:min(len(tasks), mostNamed)] {
		names = append(names, strconv.Itoa(task))
	}
	switch text := strings.Join(names, ", "); {
	case len(tasks) == 1:
		return "task " + text
	case len(tasks) > mostNamed:
		return fmt.Sprintf("tasks %s and %d more", text, len(tasks)-mostNamed)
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
