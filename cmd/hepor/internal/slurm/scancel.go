package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/internal/slurm"
	"github.com/heporcloud/hepor/protocol"
)

const scancelSyntax slurm.Syntax = `batch|b full|f help me name/jobname|n= nodelist|w= partition|p= quiet|Q signal|s=
	states/state|t= usage user|u= verbose|v version|V`

func newScancelCommand() *cobra.Command {
	return slurmCommand(&cobra.Command{
		Use:   "scancel [OPTION...] [ID[_INDEXES]...]",
		Short: "Cancel jobs as Slurm does",
		Long: "Scancel cancels the jobs that match all that you give. It sends no other signals.\n\n" +
			"  -u --user   --me   -n --name   -p --partition   -t --state   -w --nodelist",
		Example: "  hepor slurm scancel 12 13_[4-9]\n  scancel --me -t PENDING",
	}, scancel)
}

func scancel(cmd *cobra.Command, args []string) error {
	options, ids, err := scancelSyntax.Parser().ParseMixed(args)
	given := lastValues(options)
	if err != nil || printHelpOrVersion(cmd, given) {
		return err
	}
	signal := cmp.Or(given["signal"], "KILL")
	if !slices.Contains([]string{"KILL", "SIGKILL", "9"}, strings.ToUpper(signal)) {
		return fmt.Errorf("--signal=%.20s: a job can be cancelled, but not sent a signal; nothing was done", signal)
	}
	c, err := cli.Connect()
	if err != nil {
		return err
	}
	filter, err := newJobFilter(cmd.Context(), c, given, ids)
	if err != nil {
		return err
	}
	criteria := slices.Concat(filter.users, filter.names, filter.partitions, filter.states, filter.hosts)
	if len(filter.jobs)+len(criteria) == 0 {
		return errors.New("give a job's ID, or say which jobs, as with --me")
	}
	entries, err := filter.entries(cmd.Context(), c)
	if err != nil {
		return err
	}
	me, err := c.Me(cmd.Context())
	if err != nil {
		return err
	}
	var failures []error
	for _, job := range filter.targets(entries, me) {
		if _, err := c.CancelTasks(cmd.Context(), job.id, job.indexes); err != nil {
			failures = append(failures, err)
			if cli.AffectsAll(err) {
				break
			}
		}
	}
	return errors.Join(failures...)
}

// targets merges the entries of each job into one request to cancel. It skips other users' jobs, unless they were named
// or the caller is an administrator. Unlike in a listing, a partition matches only a job that is in it.
func (f *jobFilter) targets(entries []queueEntry, me protocol.User) (targets []jobTasks) {
	indexes := map[protocol.JobID]map[int]bool{}
	var jobs []protocol.Job
	for _, entry := range entries {
		own := entry.Job.Owner == me.Name && entry.Job.OwnerID == me.ID
		if !own && me.Role != protocol.RoleAdmin && len(f.jobs)+len(f.users) == 0 ||
			len(entry.Job.Partition) == 0 && !matchesAny(f.partitions, slurm.NoPartition) {
			continue
		}
		if indexes[entry.Job.ID] == nil {
			indexes[entry.Job.ID], jobs = map[int]bool{}, append(jobs, entry.Job)
		}
		for task := range entry.Indexes.Len() {
			indexes[entry.Job.ID][entry.Indexes.Index(task)] = true
		}
	}
	for _, job := range jobs {
		some := job.Array.Only(job.Array.Len(), func(task int) bool { return indexes[job.ID][job.Array.Index(task)] })
		whole := len(f.jobs) == 0 || slices.ContainsFunc(f.jobs, func(named jobTasks) bool {
			return named.id == job.ID && named.indexes.IsZero()
		})
		if whole && len(f.states)+len(f.hosts) == 0 {
			some = protocol.Array{}
		}
		targets = append(targets, jobTasks{job.ID, some})
	}
	return targets
}
