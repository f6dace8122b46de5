package trace

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// nativeColumns are those of Hepor's own format. A log with dates has "submitted" in place of "submit_s".
var nativeColumns = []string{
	"job", "submit_s", "wait_s", "runtime_s", "requested_s", "tasks", "cores", "memory_bytes", "gang", "user", "name",
	"priority",
}

// loggedColumns hold Job.AskedMemory and Job.UsedMemory.
var loggedColumns = []string{"logged_asked_bytes", "logged_used_bytes"}

var nativeLayout = table.Layout{Known: slices.Concat([]string{"submitted"}, nativeColumns, usageColumns, loggedColumns)}

// Write writes jobs in Hepor's own CSV format, which keeps every field to the microsecond. The jobs may be in any
// order, and Submit counts from Start if that is set. It refuses jobs with a Profile, or with a Usage for each task.
func (t *Trace) Write(out io.Writer) error {
	if at := slices.IndexFunc(t.Jobs, func(job Job) bool { return job.Profile != nil || len(job.Usage) > 1 }); at >= 0 {
		return fmt.Errorf("job %.40q has a profile or several usages, which Hepor's CSV cannot hold", t.Jobs[at].ID)
	}
	rows, header := csv.NewWriter(out), slices.Clone(nativeColumns)
	if slices.ContainsFunc(t.Jobs, func(job Job) bool { return job.AskedMemory+job.UsedMemory > 0 }) {
		header = slices.Concat(header, usageColumns, loggedColumns)
	} else if slices.ContainsFunc(t.Jobs, func(job Job) bool { return len(job.Usage) > 0 }) {
		header = append(header, usageColumns...)
	}
	if !t.Start.IsZero() {
		header[1] = "submitted"
	}
	if err := rows.Write(header); err != nil {
		return err
	}
	for _, job := range t.Jobs {
		submit := decimal(job.Submit.Seconds())
		if !t.Start.IsZero() {
			submit = t.Start.Add(job.Submit).Format(time.RFC3339Nano)
		}
		if err := rows.Write(slices.Concat([]string{
			table.Inert(job.ID), submit, decimal(job.Wait.Seconds()), decimal(job.Runtime.Seconds()),
			decimal(job.Requested.Seconds()), strconv.Itoa(job.Tasks), decimal(job.Each.CPU.Cores()),
			strconv.FormatInt(int64(job.Each.Memory), 10), strconv.FormatBool(job.Gang), table.Inert(job.User),
			table.Inert(job.Name), strconv.Itoa(job.Priority),
		}, usageCells(&job), []string{
			strconv.FormatInt(int64(job.AskedMemory), 10), strconv.FormatInt(int64(job.UsedMemory), 10),
		})[:len(header)]); err != nil {
			return err
		}
	}
	rows.Flush()
	return rows.Error()
}

func decimal(value float64) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', 6, 64), "0"), ".")
}

// native reads Hepor's own format. Only the submission and the runtime are required.
type native struct {
	dated
	rows int
}

type nativeHeader struct {
	id, submit, submitted, wait, runtime, requested, tasks, cores, memory, gang, user, name, priority table.Column

	usage       usageHeader
	asked, used table.Column
}

func newNative(b *builder, options Options) reader { return &native{dated: newDated(b, options)} }

func isNative(head []byte) bool {
	rows, _ := firstRow(head, nativeLayout)
	return rows != nil && rows.Column("runtime_s") != table.Absent
}

func (n *native) read(text io.Reader) error {
	rows, err := table.NewReader(text, nativeLayout)
	if err != nil {
		return err
	}
	h := nativeHeader{
		id: rows.Column("job"), submit: rows.Column("submit_s"), submitted: rows.Column("submitted"),
		wait: rows.Column("wait_s"), runtime: rows.Column("runtime_s"), requested: rows.Column("requested_s"),
		tasks: rows.Column("tasks"), cores: rows.Column("cores"), memory: rows.Column("memory_bytes"),
		gang: rows.Column("gang"), user: rows.Column("user"), name: rows.Column("name"),
		priority: rows.Column("priority"), usage: findUsage(rows),
		asked: rows.Column(loggedColumns[0]), used: rows.Column(loggedColumns[1]),
	}
	if h.runtime == table.Absent || (h.submit == table.Absent) == (h.submitted == table.Absent) {
		return errors.New("its header needs runtime_s, and either submit_s or submitted")
	}
	return eachRow(rows, func(c *cells) { c.keep(n.postpone(n.job(c, h))) })
}

func (n *native) job(c *cells, h nativeHeader) datedJob {
	n.rows++
	c.need(max(h.submit, h.submitted))
	job := datedJob{line: c.Line, submit: n.date(c, h.submitted), Job: Job{
		ID:     cmp.Or(table.Original(c.Text(h.id)), strconv.Itoa(n.rows)),
		Submit: c.seconds(h.submit), Wait: c.seconds(h.wait), Runtime: c.seconds(h.runtime),
		Requested: c.seconds(h.requested), Tasks: 1,
		Each: protocol.Resources{CPU: protocol.Core, Memory: protocol.Bytes(max(c.whole(h.memory, maxMemory), 0))},
		User: table.Original(c.Text(h.user)), Name: table.Original(c.Text(h.name)),
		Priority: int(c.whole(h.priority, math.MaxInt32)),
	}}
	if h.submitted != table.Absent && job.submit.IsZero() {
		c.fail(h.submitted, "is not a date")
	}
	if c.Text(h.tasks) != "" {
		job.Tasks = int(c.whole(h.tasks, maxTasks))
	}
	if c.Text(h.cores) != "" {
		job.Each.CPU = millicores(c.number(h.cores, maxTasks) * float64(protocol.Core))
	}
	job.AskedMemory = protocol.Bytes(c.measured(h.asked, maxMemory))
	job.UsedMemory = protocol.Bytes(c.measured(h.used, maxMemory))
	job.Usage = n.usage(c, h.usage, job.Each)
	switch strings.ToLower(c.Text(h.gang)) {
	case "true", "yes", "1":
		job.Gang = true
	case "false", "no", "0", "":
	default:
		c.fail(h.gang, "is neither true nor false")
	}
	return job
}
