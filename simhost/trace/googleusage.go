package trace

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// googleUsage reads days of use derived from Google's 2011 trace. A file named vm_JOB_DAY is one run of a job that
// recurs, and each line holds its percentages of a machine's CPU and memory in one UseStep.
type googleUsage struct {
	*builder
	machine protocol.Resources
}

func newGoogleUsage(b *builder, options Options) reader { return &googleUsage{b, options.machine()} }

func isGoogleUsage(head []byte) bool {
	first, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	_, _, ok := twoPercentages(string(first))
	return ok
}

func twoPercentages(line string) (cpu, memory float64, ok bool) {
	const most = 10_000
	words := strings.Fields(strings.ReplaceAll(line, ",", "."))
	if len(words) != 2 {
		return 0, 0, false
	}
	cpu, cpuErr := parseNumber(words[0], most)
	memory, memoryErr := parseNumber(words[1], most)
	return cpu, memory, cpuErr == nil && memoryErr == nil && cpu >= 0 && memory >= 0
}

func (g *googleUsage) read(text io.Reader) error {
	var steps []Step
	lines := bufio.NewScanner(text)
	for number := 1; lines.Scan(); number++ {
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		}
		cpu, memory, ok := twoPercentages(lines.Text())
		if !ok {
			return fmt.Errorf("line %d: %.40q is not a percentage of CPU and one of memory; correct it", number, lines.Text())
		}
		if len(steps) == maxSteps {
			return fmt.Errorf("line %d: a run may have %d steps; split the file", number, maxSteps)
		}
		steps = append(steps, Step{
			millicores(cpu / 100 * float64(g.machine.CPU)), protocol.Bytes(memory / 100 * float64(g.machine.Memory)),
		})
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("after %d steps: %w", len(steps), err)
	}
	if err := g.countSamples(len(steps)); err != nil {
		return err
	}
	id := strings.TrimSuffix(strings.TrimSuffix(g.part, ".gz"), ".txt")
	name, day := jobAndDay(id)
	return g.add(1, Job{
		ID: id, Name: name, Submit: time.Duration(day) * 24 * time.Hour, Runtime: time.Duration(len(steps)) * UseStep,
		Tasks: 1, Each: protocol.Resources{CPU: protocol.Millicore}, Usage: []Usage{{Steps: steps}},
	})
}

// jobAndDay takes a file that is not named for a day as a job's only run, on day 1.
func jobAndDay(file string) (job string, day int) {
	const maxDays = 10_000
	job = strings.TrimPrefix(file, "vm_")
	if at := strings.LastIndexByte(job, '_'); at > 0 {
		if day, err := strconv.Atoi(job[at+1:]); err == nil && day >= 0 && day <= maxDays {
			return job[:at], day
		}
	}
	return job, 1
}

// end gives each job a request, since the files hold none.
func (g *googleUsage) end() error {
	peaks := map[string]Step{}
	for i := range g.jobs {
		peak, run := peaks[g.jobs[i].Name], g.jobs[i].Usage[0].Peak()
		peaks[g.jobs[i].Name] = Step{max(peak.CPU, run.CPU), max(peak.Memory, run.Memory)}
	}
	roundUp := func(amount, machine float64) float64 {
		const parts = 16
		return max(math.Ceil(amount*parts/machine), 1) * machine / parts
	}
	for i := range g.jobs {
		peak := peaks[g.jobs[i].Name]
		g.jobs[i].Each = protocol.Resources{
			CPU:    millicores(roundUp(float64(peak.CPU), float64(g.machine.CPU))),
			Memory: protocol.Bytes(roundUp(float64(peak.Memory), float64(g.machine.Memory))),
		}
	}
	g.notes = append(g.notes, "the files hold no requests, so a job asks for its highest use on any day, "+
		"rounded up to a sixteenth of a machine")
	return nil
}
