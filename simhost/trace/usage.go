package trace

import (
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// Usage is what a task was measured to use, as against what it asked for. A figure that the log lacks is 0.
type Usage struct {
	// Steps divide the task's work into equal parts. There is at least one.
	Steps []Step
	// CPI and MPI are its cycles and its cache misses per instruction.
	CPI, MPI float64
	// Disk and Network are the bytes that it moves in a second.
	Disk, Network protocol.Bytes
}

// Step is the mean CPU and the most memory of one part of a task's run.
type Step struct {
	CPU    protocol.CPU
	Memory protocol.Bytes
}

// UsageOf returns the usage of one of j's tasks, or nil.
func (j *Job) UsageOf(task int) *Usage {
	if len(j.Usage) == 0 {
		return nil
	}
	return &j.Usage[task%len(j.Usage)]
}

// Peak returns the most CPU and the most memory of any step.
func (u *Usage) Peak() (peak Step) {
	for _, step := range u.Steps {
		peak = Step{max(peak.CPU, step.CPU), max(peak.Memory, step.Memory)}
	}
	return peak
}

// Limits on the figures of a Usage.
const (
	maxPerInstruction = 1e4
	maxSteps          = 100_000
)

// usageColumns are the optional columns of Hepor's own format that hold a Usage, which all of a job's tasks share. The
// first two hold a number for each step, with blanks between them.
var usageColumns = []string{"used_cores", "used_memory_bytes", "cpi", "mpi", "disk_bytes_per_s", "network_bytes_per_s"}

type usageHeader struct{ cores, memory, cpi, mpi, disk, network table.Column }

func findUsage(rows *table.Reader) usageHeader {
	at := func(i int) table.Column { return rows.Column(usageColumns[i]) }
	return usageHeader{at(0), at(1), at(2), at(3), at(4), at(5)}
}

// usage returns nil for a row that has none. What the row leaves out of CPU and memory is taken to be what was asked.
func (b *builder) usage(c *cells, h usageHeader, asked protocol.Resources) []Usage {
	if max(h.cores, h.memory, h.cpi, h.mpi, h.disk, h.network) == table.Absent {
		return nil
	}
	u := Usage{
		CPI: c.measured(h.cpi, maxPerInstruction), MPI: c.measured(h.mpi, maxPerInstruction),
		Disk: protocol.Bytes(c.measured(h.disk, maxMemory)), Network: protocol.Bytes(c.measured(h.network, maxMemory)),
	}
	cores, memory := c.series(h.cores, maxTasks), c.series(h.memory, maxMemory)
	if len(cores)+len(memory) == 0 && u.CPI+u.MPI == 0 && u.Disk+u.Network == 0 {
		return nil
	}
	if len(cores) > 1 && len(memory) > 1 && len(cores) != len(memory) {
		c.fail(h.memory, "has another number of steps than used_cores; give as many, or one")
	}
	u.Steps = make([]Step, max(len(cores), len(memory), 1))
	for i := range u.Steps {
		u.Steps[i] = Step{asked.CPU, asked.Memory}
		if len(cores) > 0 {
			u.Steps[i].CPU = millicores(cores[i%len(cores)] * float64(protocol.Core))
		}
		if len(memory) > 0 {
			u.Steps[i].Memory = protocol.Bytes(memory[i%len(memory)])
		}
	}
	c.keep(b.countSamples(len(u.Steps)))
	return []Usage{u}
}

// series returns the amounts in a cell, which has blanks between them.
func (c *cells) series(column table.Column, limit float64) (amounts []float64) {
	for word := range strings.FieldsSeq(c.Text(column)) {
		amount, err := parseNumber(strings.Replace(word, ",", ".", 1), limit)
		if err != nil || amount < 0 || len(amounts) == maxSteps {
			c.fail(column, "is not a list of up to 100,000 amounts with blanks between them")
			return nil
		}
		amounts = append(amounts, amount)
	}
	return amounts
}

// usageCells returns the usageColumns of a job that has at most one Usage.
func usageCells(job *Job) []string {
	u := job.UsageOf(0)
	if u == nil {
		return make([]string, len(usageColumns))
	}
	whole := func(amount protocol.Bytes) string { return strconv.FormatInt(int64(amount), 10) }
	var cores, memory []string
	for _, step := range u.Steps {
		cores, memory = append(cores, decimal(step.CPU.Cores())), append(memory, whole(step.Memory))
	}
	return []string{
		strings.Join(cores, " "), strings.Join(memory, " "), strconv.FormatFloat(u.CPI, 'f', -1, 64),
		strconv.FormatFloat(u.MPI, 'f', -1, 64), whole(u.Disk), whole(u.Network),
	}
}
