package main

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupJobs, "check", newCheckCommand) }

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check " + jobArguments,
		Short: "Show a job as it is understood, without a cluster",
		Long: "Check reads a job as submit does and shows it, with its defaults filled in.\n" +
			"It leaves out the folder and environment that the job would keep from you.",
		Example: "  hepor check job.yaml\n  hepor check job.yaml --json",
	}
	source := newJobSource(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, err := source.written(cmd, args)
		if err != nil {
			return err
		}
		return report(cmd, spec, func(out *sheet) {
			out.row("name:", spec.Name)
			showSpec(out, &spec)
		})
	}
	return reporting(cmd)
}

func showSpec(out *sheet, spec *protocol.JobSpec) {
	if spec.Script == "" {
		out.row("command:", cmp.Or(shellWords(spec.Command), blank))
	} else {
		out.row("script:", lineCount(spec.Script))
		out.row("arguments:", cmp.Or(shellWords(spec.Command), blank))
	}
	out.row("cores:", spec.Cores)
	out.row("memory:", orBlank(spec.Memory))
	out.row("tasks:", spec.Tasks)
	out.row("time_limit:", orBlank(spec.TimeLimit))
	out.row("arch:", joined(spec.Arch))
	out.row("retries:", *spec.Retries)
	out.rowsIfSet([][2]string{
		{"workdir:", orBlank(spec.Workdir)}, {"env:", joined(slices.Sorted(maps.Keys(spec.Env)))},
		{"gang:", orBlank(spec.Gang)}, {"exclusive:", orBlank(spec.Exclusive)}, {"estimate:", orBlank(spec.Estimate)},
		{"priority:", orBlank(spec.Priority)}, {"hosts:", joined(spec.Hosts)}, {"lease:", orBlank(spec.Lease)},
		{"duplicates:", orBlank(spec.Duplicates)},
	})
	showPlatforms(out, spec)
	for _, feature := range jobFeatures {
		feature.show(out, spec)
	}
}
