package jobspec

import (
	"errors"
	"fmt"
	"strings"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/when"
	"github.com/heporcloud/hepor/protocol"
)

func addQueueingFlags(j Flags) {
	j.Key("array", "indexes", "run a task for each index, as in 1-100 or 0-90:10; %4 at the end runs four at a time")
	j.add("after", "jobs", "wait for other jobs: 12 for its success, or as in Slurm afterany:12:13, singleton, ...",
		setAfter)
	j.Key("begin", "time", "start no earlier than this, such as "+when.Examples)
	j.Key("hold", "bool", `wait until "hepor update ID --hold=false"`)
	AddHostChoiceFlags(j)
	j.Key("spread", "bool", "put each task of a gang on a host of its own")
	j.Key("gpus", "count", "GPUs for each task")
	j.Key("gpu-type", "word", "a word of the GPUs' name, such as a100")
	j.Key("fpgas", "count", "FPGAs for each task")
	j.Key("warning", "signal", "send a signal before the time limit, as in USR1@5m (default: a minute before)")
	j.Key("notify", "bool", "have the cluster tell you when the job has ended")
}

func AddHostChoiceFlags(j Flags) {
	j.add("constraint", "labels", `the labels that a host must have, as in "ib&!old"`,
		func(f *protocol.JobFile, text string) error { f.Constraint = protocol.Constraint(text); return nil })
	j.Key("partition", "list", "the partitions to run in")
}

// setAfter refuses the empty text that a failed submit leaves in a shell's variable, lest the job start at once.
func setAfter(file *protocol.JobFile, text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("give a job's ID; if it comes from an earlier submit, that has failed")
	}
	return file.After.UnmarshalText([]byte(text))
}

func showQueueing(out *console.Table, spec *protocol.JobSpec) {
	var warning string
	if spec.Warning.Signal != "" {
		warning = fmt.Sprintf("%s, %v before the time limit", spec.Warning.Signal, spec.Warning.Before)
	}
	out.RowsIfSet([][2]string{
		{"array:", spec.Array.String()}, {"after:", spec.After.String()}, {"begin:", console.Time(spec.Begin)},
		{"hold:", console.OrBlank(spec.Hold)}, {"constraint:", string(spec.Constraint)},
		{"partition:", strings.Join(spec.Partition, ",")}, {"spread:", console.OrBlank(spec.Spread)},
		{"gpus:", console.OrBlank(spec.GPUs)}, {"gpu_type:", spec.GPUType}, {"fpgas:", console.OrBlank(spec.FPGAs)},
		{"warning:", warning}, {"notify:", console.OrBlank(spec.Notify)},
	})
}
