package slurm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/slurm"
	"github.com/heporcloud/hepor/protocol"
)

// queueEntry is a job as Slurm lists it: an array has an entry for each running task, and one for those that wait.
type queueEntry struct {
	Job protocol.Job `json:"job"`
	// ID is $SLURM_JOB_ID, and Indexes are empty outside an array.
	ID      protocol.JobID      `json:"id"`
	Indexes protocol.Array      `json:"indexes,omitzero"`
	State   protocol.JobState   `json:"state"`
	Hosts   []protocol.HostName `json:"hosts"`
	Started time.Time           `json:"started,omitzero"`
}

// jobFilter is what squeue and scancel select by. An empty list admits all.
type jobFilter struct {
	users, names, partitions, states, hosts []string
	jobs                                    []jobTasks
}

// jobTasks is a job's ID, which may be that of one task of an array, or an array's ID and some of its indexes.
type jobTasks struct {
	id      protocol.JobID
	indexes protocol.Array
}

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

// parseJobTasks reads lists such as 12,13_4,14_[1-3,7].
func parseJobTasks(lists ...string) (jobs []jobTasks, err error) {
	for _, list := range lists {
		for list != "" {
			end := strings.IndexByte(list+",", ',')
			if strings.Contains(list[:end], "[") {
				end = min(strings.IndexByte(list+"]", ']')+1, len(list))
			}
			id, indexes, some := strings.Cut(list[:end], "_")
			indexes, _, _ = strings.Cut(strings.Trim(indexes, "[]"), "%")
			var job jobTasks
			if job.id.UnmarshalText([]byte(id)) != nil ||
				indexes != "*" && (job.indexes.UnmarshalText([]byte(indexes)) != nil || some && job.indexes.IsZero()) {
				return nil, fmt.Errorf("%.40q is not a job's ID, such as 12, 12_4 or 12_[1-9]", list[:end])
			}
			jobs, list = append(jobs, job), strings.TrimPrefix(list[end:], ",")
		}
	}
	return jobs, nil
}

// newJobFilter builds a filter from a command's options. The caller's Unix name also selects their name in the cluster,
// which may differ, since scripts pass -u $USER.
func newJobFilter(ctx context.Context, c *client.Client, given map[string]string, ids []string,
) (f jobFilter, err error) {
	f = jobFilter{users: commaList(given["user"]), names: commaList(given["name"])}
	f.partitions, f.states = commaList(given["partition"]), commaList(strings.ToUpper(given["states"]))
	if _, me := given["me"]; me || slices.Contains(f.users, os.Getenv("USER")) {
		user, err := c.Me(ctx)
		if err != nil {
			return f, err
		}
		f.users = append(f.users, string(user.Name))
	}
	f.jobs, err = parseJobTasks(ids...)
	if err == nil {
		f.hosts, err = slurm.ExpandHosts(given["nodelist"])
	}
	return f, err
}

func matchesAny[T ~string](wanted []string, has ...T) bool {
	return len(wanted) == 0 || slices.ContainsFunc(has, func(one T) bool { return slices.Contains(wanted, string(one)) })
}

// covers reports whether id is the job's, or that of one of its tasks.
func covers(job *protocol.Job, id protocol.JobID) bool {
	return id == job.ID || id > job.ID && id < job.ID+protocol.JobID(job.Array.Len())
}

// wants reports whether the filter's IDs admit a task of a job.
func (f *jobFilter) wants(job *protocol.Job, task int) bool {
	return len(f.jobs) == 0 || slices.ContainsFunc(f.jobs, func(named jobTasks) bool {
		if named.indexes.IsZero() {
			return named.id == job.ID || !job.Array.IsZero() && named.id == job.ID+protocol.JobID(task)
		}
		return named.id == job.ID && named.indexes.Has(job.Array.Index(task))
	})
}

// entries returns what is waiting or running: first what waits, and otherwise in the order of submission.
func (f *jobFilter) entries(ctx context.Context, c *client.Client) ([]queueEntry, error) {
	jobs, err := c.Jobs(ctx, client.JobQuery{})
	if err != nil {
		return nil, err
	}
	entries := []queueEntry{}
	for _, job := range slices.Backward(jobs) {
		named := func(named jobTasks) bool { return covers(&job, named.id) }
		if !matchesAny(f.users, job.Owner) || !matchesAny(f.names, job.Name) || len(job.Partition) > 0 &&
			!matchesAny(f.partitions, job.Partition...) || len(f.jobs) > 0 && !slices.ContainsFunc(f.jobs, named) {
			continue
		}
		if job.Array.IsZero() {
			if f.wants(&job, 0) {
				entries = append(entries, wholeEntry(job))
			}
			continue
		}
		live, err := c.LiveTasks(ctx, job.ID)
		if err != nil {
			return nil, err
		}
		entries = append(entries, f.arrayEntries(job, live)...)
	}
	entries = slices.DeleteFunc(entries, func(e queueEntry) bool {
		long, short := slurmState(e.State)
		return !matchesAny(f.states, long, short, "ALL") || !matchesAny(f.hosts, e.Hosts...)
	})
	slices.SortStableFunc(entries, func(a, b queueEntry) int { return cmp.Compare(a.State, b.State) })
	return entries, nil
}

func wholeEntry(job protocol.Job) queueEntry {
	if job.State == protocol.Pending {
		return queueEntry{Job: job, ID: job.ID, State: job.State}
	}
	return queueEntry{Job: job, ID: job.ID, State: job.State, Hosts: job.Hosts, Started: job.Started}
}

func (f *jobFilter) arrayEntries(job protocol.Job, live protocol.LiveTasks) (entries []queueEntry) {
	waiting := job.Array.Only(job.Tasks, func(task int) bool {
		return live.Pending.Has(job.Array.Index(task)) && f.wants(&job, task)
	})
	if !waiting.IsZero() {
		entries = append(entries, queueEntry{Job: job, ID: job.ID, Indexes: waiting, State: protocol.Pending})
	}
	for _, running := range live.Running {
		if f.wants(&job, running.Task) {
			entries = append(entries, queueEntry{
				Job: job, ID: job.ID + protocol.JobID(running.Task), Indexes: protocol.SingleIndex(running.Index),
				State: protocol.Running, Hosts: []protocol.HostName{running.Host}, Started: running.Placed,
			})
		}
	}
	return entries
}

func slurmState(state protocol.JobState) (long, short string) {
	if state == protocol.Pending {
		return "PENDING", "PD"
	}
	return "RUNNING", "R"
}
