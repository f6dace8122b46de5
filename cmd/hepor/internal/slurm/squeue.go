package slurm

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/internal/lazy"
	"github.com/heporcloud/hepor/internal/slurm"
	"github.com/heporcloud/hepor/protocol"
)

const squeueSyntax slurm.Syntax = `all|a array|r format|o= help jobs|j= json long|l me name|n= noheader|h nodelist|w=
	partition|p= states/state|t= usage user/users|u= version|V`

func newSqueueCommand() *cobra.Command {
	return slurmCommand(&cobra.Command{
		Use:   "squeue [OPTION...]",
		Short: "List waiting and running jobs as Slurm does",
		Long: "  -u --user   --me   -j --jobs   -n --name   -p --partition   -t --states   -w --nodelist\n" +
			"  -h --noheader   -l --long   -r --array   --json\n" +
			"  -o --format, with %i %A %F %K %j %u %P %t %T %M %l %L %D %C %m %N %R %r %S %V %Q %b",
		Example: "  hepor slurm squeue -l\n  squeue --me -h -o '%i %T'",
	}, squeue)
}

func squeue(cmd *cobra.Command, args []string) error {
	options, ids, err := squeueSyntax.Parser().ParseMixed(args)
	given := lastValues(options)
	if err != nil || printHelpOrVersion(cmd, given) {
		return err
	}
	has := func(name string) bool { _, has := given[name]; return has }
	format := cmp.Or(os.Getenv("SQUEUE_FORMAT"), "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R")
	if has("long") {
		format = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
	}
	format = cmp.Or(given["format"], format)
	for _, field := range formatField().FindAllStringSubmatch(format, -1) {
		if queueTitles[field[3]] == "" {
			return fmt.Errorf(`--format: there is no field %s; "squeue --help" lists them`, field[0])
		}
	}
	c, err := cli.Connect()
	if err != nil {
		return err
	}
	filter, err := newJobFilter(cmd.Context(), c, given, append(ids, given["jobs"]))
	if err != nil {
		return err
	}
	entries, err := filter.entries(cmd.Context(), c)
	if err != nil {
		return err
	}
	if has("array") {
		entries = oneForEachTask(entries)
	}
	if has("json") {
		return console.PrintJSON(cmd.OutOrStdout(), entries, "")
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	if !has("noheader") {
		fmt.Fprintln(out, expandFormat(format, func(letter string) string { return queueTitles[letter] }))
	}
	for _, entry := range entries {
		fmt.Fprintln(out, expandFormat(format, entry.field))
	}
	return out.Flush()
}

func oneForEachTask(entries []queueEntry) []queueEntry {
	each := []queueEntry{}
	for _, entry := range entries {
		indexes := entry.Indexes
		for task := range max(indexes.Len(), 1) {
			if !indexes.IsZero() {
				entry.Indexes = protocol.SingleIndex(indexes.Index(task))
			}
			each = append(each, entry)
		}
	}
	return each
}

// formatField matches such as %.18i: a dot aligns to the right, and the width also cuts.
var formatField = lazy.Regexp(`%(\.?)(\d{0,3})([A-Za-z])`)

func expandFormat(format string, value func(letter string) string) string {
	return formatField().ReplaceAllStringFunc(format, func(field string) string {
		parts := formatField().FindStringSubmatch(field)
		text := console.Escape(value(parts[3]))
		switch width, _ := strconv.Atoi(parts[2]); {
		case width == 0:
			return text
		case parts[1] == "":
			return fmt.Sprintf("%-*.*s", width, width, text)
		default:
			return fmt.Sprintf("%*.*s", width, width, text)
		}
	})
}

var queueTitles = map[string]string{
	"i": "JOBID", "A": "JOBID", "F": "ARRAY_JOB_ID", "K": "ARRAY_TASK_ID", "j": "NAME", "u": "USER", "P": "PARTITION",
	"t": "ST", "T": "STATE", "M": "TIME", "l": "TIME_LIMIT", "L": "TIME_LEFT", "D": "NODES", "C": "CPUS",
	"m": "MIN_MEMORY", "N": "NODELIST", "R": "NODELIST(REASON)", "r": "REASON", "S": "START_TIME", "V": "SUBMIT_TIME",
	"Q": "PRIORITY", "b": "TRES_PER_NODE",
}

// field returns the value for a letter of squeue's format. Only the list of hosts can be empty, since scripts count
// columns.
func (e queueEntry) field(letter string) string {
	const stamp = "2006-01-02T15:04:05"
	job, tasks, hosts := &e.Job, e.Job.Tasks, []string{}
	for _, host := range e.Hosts {
		hosts = append(hosts, string(host))
	}
	id, index := job.ID.String(), "N/A"
	if !e.Indexes.IsZero() {
		index, tasks = e.Indexes.String(), 1
		if e.Indexes.Len() > 1 || e.Indexes.Limit() > 0 {
			id += "_[" + index + "]"
		} else {
			id += "_" + index
		}
	}
	elapsed, started, limit, left := time.Duration(0), "N/A", "UNLIMITED", "UNLIMITED"
	nodes, place, reason := tasks, "("+cmp.Or(job.Waiting, "None")+")", cmp.Or(job.Waiting, "None")
	if e.State == protocol.Running {
		elapsed, started = time.Since(e.Started), e.Started.Local().Format(stamp)
		nodes, place, reason = len(hosts), slurm.CompressHosts(hosts), "None"
	}
	if job.TimeLimit > 0 {
		limit, left = slurm.Clock(job.TimeLimit.Std()), slurm.Clock(job.TimeLimit.Std()-elapsed)
	}
	gpus := "N/A"
	if job.GPUs > 0 {
		gpus = fmt.Sprintf("gres:gpu:%d", job.GPUs)
	}
	long, short := slurmState(e.State)
	return map[string]string{
		"i": id, "A": e.ID.String(), "F": job.ID.String(), "K": index, "j": job.Name, "u": string(job.Owner),
		"P": cmp.Or(strings.Join(job.Partition, ","), slurm.NoPartition), "t": short, "T": long,
		"M": slurm.Clock(elapsed), "l": limit, "L": left, "D": strconv.Itoa(nodes),
		"C": (job.Cores * protocol.CPU(tasks)).String(),
		"m": fmt.Sprintf("%dM", job.Memory/protocol.MiB), "N": slurm.CompressHosts(hosts), "R": place, "r": reason,
		"S": started, "V": job.Submitted.Local().Format(stamp), "Q": strconv.Itoa(job.Priority), "b": gpus,
	}[letter]
}
