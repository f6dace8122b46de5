package jobspec

import (
	"cmp"
	"maps"
	"slices"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// Show writes a row for each of the job's main sizes, and for each other key that it sets.
func Show(out *console.Table, spec *protocol.JobSpec) {
	if spec.Script == "" {
		out.Row("command:", cmp.Or(console.ShellQuote(spec.Command), console.Blank))
	} else {
		out.Row("script:", console.LineCount(spec.Script))
		out.Row("arguments:", cmp.Or(console.ShellQuote(spec.Command), console.Blank))
	}
	out.Row("cores:", spec.Cores)
	out.Row("memory:", console.OrBlank(spec.Memory))
	out.Row("tasks:", spec.Tasks)
	out.Row("time_limit:", console.OrBlank(spec.TimeLimit))
	out.Row("arch:", console.Join(spec.Arch))
	out.Row("retries:", *spec.Retries)
	out.RowsIfSet([][2]string{
		{"workdir:", console.OrBlank(spec.Workdir)}, {"env:", console.Join(slices.Sorted(maps.Keys(spec.Env)))},
		{"gang:", console.OrBlank(spec.Gang)}, {"exclusive:", console.OrBlank(spec.Exclusive)},
		{"estimate:", console.OrBlank(spec.Estimate)}, {"priority:", console.OrBlank(spec.Priority)},
		{"hosts:", console.Join(spec.Hosts)}, {"lease:", console.OrBlank(spec.Lease)},
		{"duplicates:", console.OrBlank(spec.Duplicates)},
	})
	showPlatforms(out, spec)
	showFlexibility(out, spec)
	showOptions(out, spec)
	showServiceSpec(out, spec)
	showRightSize(out, spec)
	showSlurm(out, spec)
}
