package slurm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/internal/srun"
	"github.com/heporcloud/hepor/protocol"
)

func newScontrolCommand() *cobra.Command {
	return slurmCommand(&cobra.Command{
		Use:     "scontrol (show hostnames [LIST] | show hostlist LIST | show job [ID] | hold ID... | release ID...)",
		Short:   "Spell out a list of hosts, or show, hold and release jobs",
		Example: "  scontrol show hostnames \"$SLURM_JOB_NODELIST\"\n  hepor slurm scontrol release 12",
	}, scontrol)
}

func scontrol(cmd *cobra.Command, args []string) error {
	if done, err := srun.Scontrol(args, cmd.OutOrStdout()); done {
		return err
	}
	if len(args) == 1 && printHelpOrVersion(cmd, map[string]string{strings.TrimPrefix(args[0], "--"): ""}) {
		return nil
	}
	if words := slices.DeleteFunc(slices.Clone(args), asksForDetail); len(words) > 1 && words[0] == "show" {
		kind, id, _ := strings.Cut(strings.ToLower(words[1]), "=")
		if slices.Contains([]string{"job", "jobs", "jobid"}, kind) {
			return showJobsAsSlurm(cmd, append(words[2:], id))
		}
	}
	if len(args) < 2 || args[0] != "hold" && args[0] != "release" {
		return errors.New(`only "show hostnames", "show hostlist", "show job", "hold" and "release" are offered; ` +
			`see "hepor explain", "hepor update" and "hepor hosts"`)
	}
	ids, err := jobclient.ParseIDs(commaList(strings.Join(args[1:], ",")))
	if err != nil {
		return err
	}
	c, err := cli.Connect()
	if err != nil {
		return err
	}
	var failures []error
	for _, id := range ids {
		_, err := c.Update(cmd.Context(), id, protocol.JobUpdate{Hold: new(args[0] == "hold")})
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func asksForDetail(arg string) bool { return arg == "-d" || arg == "-dd" || arg == "--details" }

// jobRecord is the output of "scontrol show job", in squeue's format. Scripts find its fields by name.
const jobRecord = `JobId=%A JobName=%j
   ArrayJobId=%F ArrayTaskId=%K
   UserId=%u Priority=%Q JobState=%T
   RunTime=%M TimeLimit=%l
   SubmitTime=%V StartTime=%S
   Partition=%P NodeList=%N
   NumNodes=%D NumCPUs=%C MinMemoryNode=%m TresPerNode=%b
   Reason=%r
`

func showJobsAsSlurm(cmd *cobra.Command, ids []string) error {
	c, err := cli.Connect()
	if err != nil {
		return err
	}
	filter, err := newJobFilter(cmd.Context(), c, nil, ids)
	if err != nil {
		return err
	}
	entries, err := filter.entries(cmd.Context(), c)
	if err == nil && len(entries) == 0 && len(filter.jobs) > 0 {
		err = errors.New(`no such job is waiting or running; "hepor explain" shows one that has ended`)
	}
	for _, entry := range entries {
		fmt.Fprintln(cmd.OutOrStdout(), expandFormat(jobRecord, entry.field))
	}
	return err
}
