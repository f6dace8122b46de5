package trace

import (
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// alibabaColumns are the columns of batch_task.csv, each by Alibaba's name and by that of a widespread copy.
var alibabaColumns = [...][]string{
	{"create_timestamp", "task_create_time"},
	{"modify_timestamp", "task_end_time", "end_timestamp"},
	{"job_id"},
	{"task_id"},
	{"instance_num", "number_of_instances"},
	{"status"},
	{"plan_cpu", "number_of_cpus_requested_per_instance_in_the_task"},
	{"plan_mem", "normalized_memory_requested_per_instance_in_the_task"},
}

func alibabaLayout() table.Layout {
	layout := table.Layout{Known: slices.Concat(alibabaColumns[:]...)}
	for _, names := range alibabaColumns {
		layout.Columns = append(layout.Columns, names[0])
	}
	return layout
}

var alibabaStates = []string{"terminated", "failed", "cancelled", "ready", "waiting", "running"}

// alibaba reads batch_task.csv of Alibaba's 2017 trace. A row becomes a job whose tasks are its instances.
type alibaba struct {
	*builder
	machine protocol.Resources
}

func newAlibaba(b *builder, options Options) reader { return &alibaba{b, options.machine()} }

func isAlibaba(head []byte) bool {
	rows, row := firstRow(head, alibabaLayout())
	if rows == nil || rows.Column(alibabaColumns[0]...) == table.Absent {
		return false
	}
	return rows.HasHeader() || slices.Contains(alibabaStates, strings.ToLower(row.Text(rows.Column("status"))))
}

func (a *alibaba) read(text io.Reader) error {
	rows, err := table.NewReader(text, alibabaLayout())
	if err != nil {
		return err
	}
	var columns [len(alibabaColumns)]table.Column
	for i, names := range alibabaColumns {
		columns[i] = rows.Column(names...)
		if columns[i] == table.Absent {
			return errors.New("its header lacks the column " + names[0])
		}
	}
	return eachRow(rows, func(c *cells) { a.readRow(c, columns) })
}

func (a *alibaba) readRow(c *cells, columns [len(alibabaColumns)]table.Column) {
	created, ended, job, task := columns[0], columns[1], columns[2], columns[3]
	instances, status, cpu, memory := columns[4], columns[5], columns[6], columns[7]
	c.need(created, job, task, status)
	start, end := seconds(float64(c.whole(created, maxSeconds))), seconds(float64(c.whole(ended, maxSeconds)))
	name := strconv.FormatInt(c.whole(job, math.MaxInt64), 10)
	switch state := strings.ToLower(c.Text(status)); {
	case !slices.Contains(alibabaStates, state):
		c.fail(status, "is not one of "+strings.Join(alibabaStates, ", "))
	case end <= 0 || state == "ready" || state == "waiting" || state == "running":
		a.skip(Unfinished)
	case start <= 0:
		a.skip(BeforeLog)
	default:
		const perCore = 100
		c.keep(a.add(c.Line, Job{
			ID: name + "." + strconv.FormatInt(c.whole(task, math.MaxInt64), 10), Name: name,
			Submit: start, Runtime: end - start, Tasks: int(c.whole(instances, maxTasks)),
			Each: protocol.Resources{
				CPU:    millicores(c.number(cpu, maxTasks) * float64(protocol.Core) / perCore),
				Memory: protocol.Bytes(c.share(memory, float64(a.machine.Memory))),
			},
		}))
	}
}

func (*alibaba) end() error { return nil }
