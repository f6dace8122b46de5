package trace

import (
	"fmt"
	"io"
	"math"
	"time"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// borgColumns are those of a table of usage windows from Google's 2019 trace. The first borgNeeded are required.
var borgColumns = []string{
	"start_s", "end_s", "job", "cpu_asked", "cpu_mean", "memory_asked", "memory_peak", "user", "name", "priority", "cpi",
	"mpi", "memory_mean",
}

const borgNeeded = 7

var borgLayout = table.Layout{Known: borgColumns}

// borg reads windows of measured use. Each becomes a task, and those that agree in all but their use become one job.
type borg struct {
	*builder
	machine protocol.Resources
	// known holds the index of each job.
	known  map[borgKey]int
	raised int
}

type borgKey struct {
	job        string
	start, end time.Duration
	each       protocol.Resources
}

type borgHeader struct {
	start, end, job, cpuAsked, cpu, memoryAsked, memory, user, name, priority, cpi, mpi, meanMemory table.Column
}

func newBorg(b *builder, options Options) reader {
	return &borg{builder: b, machine: options.machine(), known: map[borgKey]int{}}
}

func isBorg(head []byte) bool {
	rows, _ := firstRow(head, borgLayout)
	return rows != nil && rows.Column("cpu_mean") != table.Absent
}

func (b *borg) read(text io.Reader) error {
	rows, err := table.NewReader(text, borgLayout)
	if err != nil {
		return err
	}
	if _, err := required(rows, borgColumns[:borgNeeded]); err != nil {
		return err
	}
	at := func(i int) table.Column { return rows.Column(borgColumns[i]) }
	h := borgHeader{at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7), at(8), at(9), at(10), at(11), at(12)}
	return eachRow(rows, func(c *cells) { b.readWindow(c, h) })
}

func (b *borg) readWindow(c *cells, h borgHeader) {
	const maxMachines = 100
	if c.Text(h.memory) == "" && h.meanMemory != table.Absent {
		h.memory = h.meanMemory
	}
	c.need(h.start, h.end, h.job, h.cpu, h.memory)
	amounts := func(cpu, memory table.Column) Step {
		return Step{
			millicores(c.measured(cpu, maxMachines) * float64(b.machine.CPU)),
			protocol.Bytes(c.measured(memory, maxMachines) * float64(b.machine.Memory)),
		}
	}
	asked, used := amounts(h.cpuAsked, h.memoryAsked), amounts(h.cpu, h.memory)
	if used.CPU > asked.CPU || used.Memory > asked.Memory {
		b.raised++
	}
	usage := Usage{
		Steps: []Step{used}, CPI: c.measured(h.cpi, maxPerInstruction), MPI: c.measured(h.mpi, maxPerInstruction),
	}
	key := borgKey{
		job: b.intern(c.Text(h.job)), start: c.seconds(h.start), end: c.seconds(h.end),
		each: protocol.Resources{CPU: max(asked.CPU, used.CPU), Memory: max(asked.Memory, used.Memory)},
	}
	c.keep(b.countSamples(1))
	if at, known := b.known[key]; known && b.jobs[at].Tasks < protocol.MaxTasks {
		job := &b.jobs[at]
		job.Tasks, job.Usage = job.Tasks+1, append(job.Usage, usage)
		return
	}
	at := len(b.jobs)
	c.keep(b.add(c.Line, Job{
		ID: fmt.Sprintf("%s.%d", key.job, at+1), Name: c.Text(h.name), User: c.Text(h.user),
		Priority: int(c.whole(h.priority, math.MaxInt32)), Submit: key.start, Runtime: key.end - key.start, Tasks: 1,
		Each: key.each, Usage: []Usage{usage},
	}))
	if len(b.jobs) > at {
		b.known[key] = at
	}
}

func (b *borg) end() error {
	b.notes = append(b.notes, "each window of use is taken as a task of its own")
	if b.raised > 0 {
		b.notes = append(b.notes, fmt.Sprintf("%d windows used more than they asked for, which Borg allows; "+
			"their requests are raised to their use", b.raised))
	}
	return nil
}
