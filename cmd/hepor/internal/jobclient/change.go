package jobclient

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// ParseTasks reads arguments of the form ID[_INDEXES]. The indexes of one that names a whole job are zero.
func ParseTasks(args []string) (ids []protocol.JobID, indexes []protocol.Array, err error) {
	ids, indexes = make([]protocol.JobID, len(args)), make([]protocol.Array, len(args))
	for i, arg := range args {
		id, tasks, some := strings.Cut(arg, "_")
		err = cmp.Or(ids[i].UnmarshalText([]byte(id)), indexes[i].UnmarshalText([]byte(tasks)))
		if err != nil {
			return nil, nil, err
		}
		if some && indexes[i].IsZero() {
			return nil, nil, fmt.Errorf("%q names no task; write %s for the whole job", arg, id)
		}
	}
	return ids, indexes, nil
}

// ChangeJobs calls change for each of count jobs, and reports the changed jobs. It continues after an error that
// concerns only one of them.
func ChangeJobs(cmd *cobra.Command, count int, change func(int) (protocol.Job, error)) error {
	jobs := []protocol.Job{}
	var failures []error
	for i := range count {
		job, err := change(i)
		if err == nil {
			jobs = append(jobs, job)
			continue
		}
		failures = append(failures, err)
		if cli.AffectsAll(err) {
			break
		}
	}
	return errors.Join(append(failures, console.Report(cmd, jobs, func(*console.Table) {}))...)
}
