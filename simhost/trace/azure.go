package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// The columns of vmtable and of vm_cpu_readings, which have no header.
var (
	azureVMColumns = []string{
		"vm id", "subscription id", "deployment id", "vm created", "vm deleted", "max cpu", "avg cpu", "p95 max cpu",
		"vm category", "vm core count", "vm memory",
	}
	azureReadingColumns = []string{"timestamp", "vm id", "min cpu", "max cpu", "avg cpu"}

	azureVMLayout      = table.Layout{Known: azureVMColumns, Columns: azureVMColumns}
	azureReadingLayout = table.Layout{Known: azureReadingColumns, Columns: azureReadingColumns}

	azureCategories = []string{"interactive", "delay-insensitive", "unknown", "unkown"} //nolint:misspell // Azure's own
)

// azure reads the VM table of the Azure Public Dataset, and any files of its CPU readings, in either order.
type azure struct {
	*builder
	readings map[string][]azureReading
}

type azureReading struct {
	step int32
	use  float32
}

func newAzure(b *builder, _ Options) reader { return &azure{b, map[string][]azureReading{}} }

func isAzure(head []byte) bool {
	rows, row := firstRow(head, azureVMLayout)
	return isAzureReadings(head) ||
		rows != nil && slices.Contains(azureCategories, strings.ToLower(row.Text(rows.Column("vm category"))))
}

func isAzureReadings(head []byte) bool {
	rows, row := firstRow(head, azureReadingLayout)
	if rows == nil || len(row.Cells) < len(azureReadingColumns) || row.Check() != nil {
		return false
	}
	c := cells{Row: row}
	for _, name := range []string{"timestamp", "min cpu", "max cpu", "avg cpu"} {
		c.need(rows.Column(name))
		c.measured(rows.Column(name), maxSeconds)
	}
	_, err := row.Number(rows.Column("vm id"))
	return c.err == nil && err != nil
}

func (a *azure) read(text io.Reader) error {
	buffered := bufio.NewReaderSize(text, headSize)
	head, err := buffered.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	layout, visit := azureVMLayout, a.readVM
	if isAzureReadings(head) {
		layout, visit = azureReadingLayout, a.readReading
	}
	rows, err := table.NewReader(buffered, layout)
	if err != nil {
		return err
	}
	columns, err := required(rows, layout.Columns)
	if err != nil {
		return fmt.Errorf("%w; add it, or remove the header", err)
	}
	return eachRow(rows, func(c *cells) { visit(c, columns) })
}

func (a *azure) readVM(c *cells, columns []table.Column) {
	id, subscription, deployment, created, deleted := columns[0], columns[1], columns[2], columns[3], columns[4]
	mean, cores, memory := columns[6], columns[9], columns[10]
	c.need(id, created, deleted, mean, cores, memory)
	for _, size := range []table.Column{cores, memory} {
		if c.err == nil { // the 2019 table writes its largest sizes as >24 and >64
			c.Cells[size] = strings.TrimPrefix(c.Cells[size], ">")
		}
	}
	start, end := seconds(c.measured(created, maxSeconds)), seconds(c.measured(deleted, maxSeconds))
	c.keep(a.add(c.Line, Job{
		ID: c.Text(id), User: c.Text(subscription), Name: c.Text(deployment),
		Submit: start.Truncate(UseStep), Runtime: end - start, Tasks: 1,
		Each: protocol.Resources{
			CPU:    millicores(c.measured(cores, maxTasks) * float64(protocol.Core)),
			Memory: protocol.Bytes(c.measured(memory, float64(maxMemory/protocol.GiB)) * float64(protocol.GiB)),
		},
		Profile: vmProfile([]float32{c.percent(mean)}, 0),
	}))
}

func (a *azure) readReading(c *cells, columns []table.Column) {
	at, id, mean := columns[0], columns[1], columns[4]
	c.need(at, id, mean)
	name := a.intern(c.Text(id))
	reading := azureReading{int32(seconds(c.measured(at, maxSeconds)) / UseStep), c.percent(mean)}
	a.readings[name] = append(a.readings[name], reading)
	c.keep(a.countSamples(1))
}

// percent returns a percentage as a share of at most 1.
func (c *cells) percent(column table.Column) float32 {
	const maxPercent = 1000
	return float32(min(c.measured(column, maxPercent)/100, 1))
}

func (a *azure) end() error {
	if len(a.jobs) == 0 && len(a.skipped) == 0 && len(a.readings) > 0 {
		return errors.New("it holds Azure's CPU readings alone; give a folder that also holds the VM table")
	}
	a.samples = 0 // the readings are counted again, as steps
	var steps, read int64
	for _, job := range a.jobs {
		count, err := a.overlay(job)
		if err != nil {
			return err
		}
		steps, read = steps+int64((job.Runtime+UseStep-1)/UseStep), read+int64(count)
	}
	switch {
	case read == 0:
		a.notes = append(a.notes, "without CPU readings, each VM uses its mean CPU throughout, which hides its peaks")
	case read < steps:
		a.notes = append(a.notes, fmt.Sprintf("%d of %d steps have no CPU reading and use the VM's mean, which hides "+
			"its peaks", steps-read, steps))
	}
	return nil
}

// overlay puts a VM's readings in place of its mean, and returns how many fell within its life.
func (a *azure) overlay(job Job) (int, error) {
	first, steps := int32(job.Submit/UseStep), int32((job.Runtime+UseStep-1)/UseStep)
	mean, count := job.Profile.Use[0], 0
	for _, reading := range a.readings[job.ID] {
		step := reading.step - first
		if step < 0 || step >= steps {
			continue
		}
		// One step of the mean stays behind the last reading, since the last of Use goes on to the end.
		if lacking := int(step) + 2 - len(job.Profile.Use); lacking > 0 {
			if err := a.countSamples(lacking); err != nil {
				return 0, err
			}
			job.Profile.Use = append(job.Profile.Use, slices.Repeat([]float32{mean}, lacking)...)
		}
		job.Profile.Use[step] = reading.use
		count++
	}
	delete(a.readings, job.ID)
	return count, nil
}
