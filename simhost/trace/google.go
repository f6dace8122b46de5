package trace

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// googleColumns are those of task_events, which has no header, as Google's schema names them.
var googleColumns = []string{
	"time", "missing info", "job ID", "task index", "machine ID", "event type", "user", "scheduling class", "priority",
	"CPU request", "memory request", "disk space request", "different machines restriction",
}

var googleLayout = table.Layout{Known: googleColumns, Columns: googleColumns}

// The types of event. Those from evict to lost all end a run.
const (
	googleSubmit   = 0
	googleSchedule = 1
	googleEvict    = 2
	googleLost     = 6
	googleLast     = 8
)

const missingEvent Reason = "an event is missing"

// google reads the task_events of Google's 2011 trace. Each run of a task, from its scheduling to whatever ended it,
// becomes a job of one task, since the tasks of one job start and end on their own.
type google struct {
	*builder
	machine protocol.Resources
	tasks   map[googleKey]googleTask
}

type googleKey struct{ job, index int64 }

type googleTask struct {
	submitted, started time.Duration
	runs               int32
	pending, running   bool
}

type googleHeader struct{ time, job, index, event, user, priority, cpu, memory table.Column }

func newGoogle(b *builder, options Options) reader {
	return &google{builder: b, machine: options.machine(), tasks: map[googleKey]googleTask{}}
}

func isGoogle(head []byte) bool {
	rows, row := firstRow(head, googleLayout)
	if rows == nil || len(row.Cells) < len(googleColumns) || row.Check() != nil {
		return false
	}
	_, timeErr := row.Whole(rows.Column("time"))
	event, eventErr := row.Whole(rows.Column("event type"))
	return timeErr == nil && eventErr == nil && event >= googleSubmit && event <= googleLast
}

func (g *google) read(text io.Reader) error {
	rows, err := table.NewReader(text, googleLayout)
	if err != nil {
		return err
	}
	if _, err := required(rows, googleColumns); err != nil {
		return err
	}
	h := googleHeader{
		time: rows.Column("time"), job: rows.Column("job ID"), index: rows.Column("task index"),
		event: rows.Column("event type"), user: rows.Column("user"), priority: rows.Column("priority"),
		cpu: rows.Column("CPU request"), memory: rows.Column("memory request"),
	}
	return eachRow(rows, func(c *cells) { g.readEvent(c, h) })
}

func (g *google) readEvent(c *cells, h googleHeader) {
	c.need(h.time, h.job, h.index, h.event)
	micros, event := c.whole(h.time, math.MaxInt64), c.whole(h.event, googleLast)
	if micros == math.MaxInt64 { // the mark of an event after the trace's end
		return
	}
	now := time.Duration(c.whole(h.time, longest.Microseconds())) * time.Microsecond
	key := googleKey{c.whole(h.job, math.MaxInt64), c.whole(h.index, math.MaxInt64)}
	task := g.tasks[key]
	switch {
	case event == googleSubmit:
		if task.running {
			g.skip(missingEvent)
		}
		task.submitted, task.pending, task.running = now, true, false
	case event == googleSchedule:
		if !task.pending {
			task.submitted = now
		}
		task.started, task.pending, task.running = now, false, true
	case event >= googleEvict && event <= googleLost:
		task.runs++
		g.endRun(c, h, key, task, now)
		task.pending, task.running = false, false
	}
	g.tasks[key] = task
	if len(g.tasks) > maxJobs {
		c.keep(tooManyJobs(c.Line))
	}
}

func (g *google) endRun(c *cells, h googleHeader, key googleKey, task googleTask, now time.Duration) {
	switch {
	case task.pending:
		g.skip(neverStarted)
	case !task.running:
		g.skip(missingEvent)
	case task.started == 0:
		g.skip(BeforeLog)
	default:
		submitted := cmp.Or(task.submitted, task.started) // 0 stands for any time before the log
		c.keep(g.add(c.Line, Job{
			ID: fmt.Sprintf("%d.%d.%d", key.job, key.index, task.runs), Name: strconv.FormatInt(key.job, 10),
			User: c.Text(h.user), Priority: int(c.whole(h.priority, math.MaxInt32)),
			Submit: submitted, Wait: task.started - submitted, Runtime: now - task.started, Tasks: 1,
			Each: protocol.Resources{
				CPU:    millicores(c.share(h.cpu, float64(g.machine.CPU))),
				Memory: protocol.Bytes(c.share(h.memory, float64(g.machine.Memory))),
			},
		}))
	}
}

func (g *google) end() error {
	for _, task := range g.tasks {
		if task.pending || task.running {
			g.skip(Unfinished)
		}
	}
	return nil
}
