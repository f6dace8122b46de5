package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

var bitbrainsColumns = []string{
	"Timestamp [ms]", "CPU cores", "CPU capacity provisioned [MHZ]", "CPU usage [MHZ]",
	"Memory capacity provisioned [KB]",
}

var bitbrainsLayout = table.Layout{Known: bitbrainsColumns}

// bitbrains reads the VMs of Bitbrains (GWA-T-12). Each file is a VM, of the largest size that it ever had.
type bitbrains struct {
	*builder
	seen   map[string]bool
	capped int
}

// bitbrainsVM is a file being read. Its clocks are summed over its cores.
type bitbrainsVM struct {
	cores, clock, kibibytes float64
	readings                []clockReading
}

type clockReading struct {
	at   time.Duration
	used float64
}

func newBitbrains(b *builder, _ Options) reader {
	b.epoch = time.Unix(0, 0).UTC()
	return &bitbrains{builder: b, seen: map[string]bool{}}
}

func isBitbrains(head []byte) bool {
	rows, _ := firstRow(head, bitbrainsLayout)
	return rows != nil && rows.Column(bitbrainsColumns[2:4]...) != table.Absent
}

func (b *bitbrains) read(text io.Reader) error {
	name := strings.TrimSuffix(strings.TrimSuffix(b.part, ".gz"), ".csv")
	if b.seen[name] {
		return fmt.Errorf("the VM %.80q has two files; give one month at a time", name)
	}
	b.seen[name] = true
	rows, err := table.NewReader(text, bitbrainsLayout)
	if err != nil {
		return err
	}
	columns, err := required(rows, bitbrainsColumns)
	if err != nil {
		return err
	}
	var vm bitbrainsVM
	if err := eachRow(rows, func(c *cells) { b.readRow(c, columns, &vm) }); err != nil {
		return err
	}
	return b.addVM(name, &vm)
}

func (b *bitbrains) readRow(c *cells, columns []table.Column, vm *bitbrainsVM) {
	const maxMHz, maxReadings, perSecond = 1e9, 10_000_000, 1000
	c.need(columns...)
	at := c.measured(columns[0], maxSeconds*perSecond)
	if at > maxSeconds { // the published files hold seconds, whatever their header says
		at /= perSecond
	}
	clock, used := c.measured(columns[2], maxMHz), c.measured(columns[3], maxMHz)
	if used > clock {
		used = clock
		b.capped++
	}
	vm.cores, vm.clock = max(vm.cores, c.measured(columns[1], maxTasks)), max(vm.clock, clock)
	vm.kibibytes = max(vm.kibibytes, c.measured(columns[4], float64(maxMemory/protocol.KiB)))
	vm.readings = append(vm.readings, clockReading{seconds(at), used})
	if len(vm.readings) > maxReadings {
		c.keep(fmt.Errorf("line %d: a VM may have %d readings; split the file", c.Line, maxReadings))
	}
}

func (b *bitbrains) addVM(name string, vm *bitbrainsVM) error {
	if len(vm.readings) == 0 {
		b.skip(NoRuntime)
		return nil
	}
	if vm.cores < 1 || vm.clock < vm.cores {
		b.skip(NoProcessors)
		return nil
	}
	slices.SortStableFunc(vm.readings, func(x, y clockReading) int { return cmp.Compare(x.at, y.at) })
	// The last reading stands for the step that it falls in.
	start, last := vm.readings[0].at.Truncate(UseStep), vm.readings[len(vm.readings)-1].at.Truncate(UseStep)
	if last-start >= longest {
		return errors.New("its readings are over 50 years apart; correct or remove the stray one")
	}
	steps := int((last-start)/UseStep) + 1
	if err := b.countSamples(steps); err != nil {
		return err
	}
	return b.add(1, Job{
		ID: name, Submit: start, Runtime: time.Duration(steps) * UseStep, Tasks: 1,
		Each: protocol.Resources{
			CPU: millicores(vm.cores * float64(protocol.Core)), Memory: protocol.Bytes(vm.kibibytes * float64(protocol.KiB)),
		},
		Profile: vmProfile(vm.resample(start, steps), protocol.MHz(math.Round(vm.clock/vm.cores))),
	})
}

// resample returns the mean of the readings in each step, as a share of the VM. A step without any repeats the one
// before. Spreading a reading over the two steps that it overlaps would flatten the peaks that overload hosts.
func (vm *bitbrainsVM) resample(start time.Duration, steps int) []float32 {
	use, rest := make([]float32, steps), vm.readings
	for step := range use {
		sum, count := 0.0, 0
		for ; len(rest) > 0 && int((rest[0].at-start)/UseStep) == step; rest = rest[1:] {
			sum, count = sum+rest[0].used, count+1
		}
		if count == 0 {
			use[step] = use[step-1]
		} else {
			use[step] = float32(sum / float64(count) / vm.clock)
		}
	}
	return use
}

func (b *bitbrains) end() error {
	if b.capped > 0 {
		b.notes = append(b.notes, fmt.Sprintf("%d readings over 100%% count as 100%%", b.capped))
	}
	return nil
}
