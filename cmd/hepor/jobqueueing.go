package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/when"
	"github.com/heporcloud/hepor/protocol"
)

func init() { registerJobFeature(addQueueingFlags, showQueueing) }

func addQueueingFlags(j jobFlags) {
	j.key("array", "indexes", "run a task for each index, as in 1-100 or 0-90:10; %4 at the end runs four at a time")
	j.add("after", "jobs", "wait for other jobs: 12 for its success, or as in Slurm afterany:12:13, singleton, ...",
		setAfter)
	j.key("begin", "time", "start no earlier than this, such as "+when.Examples)
	j.key("hold", "bool", `wait until "hepor update ID --hold=false"`)
	addHostChoiceFlags(j)
	j.key("spread", "bool", "put each task of a gang on a host of its own")
	j.key("gpus", "count", "GPUs for each task")
	j.key("gpu-type", "word", "a word of the GPUs' name, such as a100")
	j.key("fpgas", "count", "FPGAs for each task")
	j.key("warning", "signal", "send a signal before the time limit, as in USR1@5m (default: a minute before)")
	j.key("notify", "bool", "have the cluster tell you when the job has ended")
}

func addHostChoiceFlags(j jobFlags) {
	j.add("constraint", "labels", `the labels that a host must have, as in "ib&!old"`,
		func(f *protocol.JobFile, text string) error { f.Constraint = protocol.Constraint(text); return nil })
	j.key("partition", "list", "the partitions to run in")
}

// setAfter refuses the empty text that a failed submit leaves in a shell's variable, lest the job start at once.
func setAfter(file *protocol.JobFile, text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("give a job's ID; if it comes from an earlier submit, that has failed")
	}
	return file.After.UnmarshalText([]byte(text))
}

// warnOfPartition says so if the cluster has dropped a job's partitions, which it does if it has none.
func warnOfPartition(cmd *cobra.Command, c *client.Client, spec *protocol.JobSpec, id protocol.JobID) {
	if len(spec.Partition) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	if job, err := c.Job(ctx, id); err == nil && len(job.Partition) == 0 {
		progress(cmd, "warning: the partition %s is ignored: the cluster has none, so job %d may run on any host",
			strings.Join(spec.Partition, ","), id)
	}
}

func showQueueing(out *sheet, spec *protocol.JobSpec) {
	var warning string
	if spec.Warning.Signal != "" {
		warning = fmt.Sprintf("%s, %v before the time limit", spec.Warning.Signal, spec.Warning.Before)
	}
	out.rowsIfSet([][2]string{
		{"array:", spec.Array.String()}, {"after:", spec.After.String()}, {"begin:", clock(spec.Begin)},
		{"hold:", orBlank(spec.Hold)}, {"constraint:", string(spec.Constraint)},
		{"partition:", strings.Join(spec.Partition, ",")}, {"spread:", orBlank(spec.Spread)},
		{"gpus:", orBlank(spec.GPUs)}, {"gpu_type:", spec.GPUType}, {"fpgas:", orBlank(spec.FPGAs)},
		{"warning:", warning}, {"notify:", orBlank(spec.Notify)},
	})
}
