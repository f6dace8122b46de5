package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Limits on what a log may hold. They keep sums of times and of resources far from overflow.
const (
	longest   = 50 * 365 * 24 * time.Hour
	maxTasks  = 1 << 24
	maxJobs   = 20_000_000
	maxMemory = 1 << 50
	// maxSamples bounds the Use of all VMs together.
	maxSamples = 100_000_000
)

// builder collects jobs in a log's own order and on its own time axis.
type builder struct {
	jobs    []Job
	skipped map[Reason]int
	// epoch is the wall time of 0 on the log's axis, if known.
	epoch time.Time
	words map[string]string
	// lines holds the line of each job. It is consulted only to report a repeated ID.
	lines []int32
	// part is the last name of the file being read.
	part    string
	samples int
	notes   []string
}

func newBuilder() *builder {
	return &builder{skipped: map[Reason]int{}, words: map[string]string{}}
}

func (b *builder) skip(why Reason) { b.skipped[why]++ }

// intern returns the one copy of text that all jobs share.
func (b *builder) intern(text string) string {
	word, seen := b.words[text]
	if !seen {
		word = strings.Clone(text)
		b.words[word] = word
	}
	return word
}

// add keeps a job, or counts it as skipped if it has nothing to run. The job's strings may be parts of a line.
func (b *builder) add(line int, job Job) error {
	switch {
	case job.Runtime <= 0:
		b.skip(NoRuntime)
		return nil
	case job.Tasks <= 0 || job.Each.CPU <= 0:
		b.skip(NoProcessors)
		return nil
	case job.Runtime > longest || job.Wait > longest:
		return fmt.Errorf("line %d: job %.40q waits or runs for over 50 years; correct or remove it", line, job.ID)
	case job.Tasks > maxTasks:
		return fmt.Errorf("line %d: job %.40q has over %d tasks; correct or remove it", line, job.ID, maxTasks)
	case len(b.jobs) == maxJobs:
		return tooManyJobs(line)
	}
	job.Wait = max(job.Wait, 0)
	if job.Requested < 0 || job.Requested > longest { // logs write "unlimited" as the largest integer
		job.Requested = 0
	}
	job.ID, job.User, job.Name = strings.Clone(job.ID), b.intern(job.User), b.intern(job.Name)
	if len(b.jobs) == cap(b.jobs) { // append's gentler growth would copy a long log five times over
		b.jobs = slices.Grow(b.jobs, len(b.jobs))
	}
	b.jobs, b.lines = append(b.jobs, job), append(b.lines, int32(line))
	return nil
}

// countSamples is told of steps of Use before they are kept.
func (b *builder) countSamples(count int) error {
	b.samples += count
	if b.samples > maxSamples {
		return fmt.Errorf("a trace may hold %d steps of CPU use; give fewer VMs or days", maxSamples)
	}
	return nil
}

func vmProfile(use []float32, clock protocol.MHz) *Profile {
	return &Profile{Platforms: []protocol.Platform{protocol.VM}, Use: use, MHz: clock}
}

func tooManyJobs(line int) error {
	return fmt.Errorf("line %d: a trace may hold %d jobs; split the log", line, maxJobs)
}

func (b *builder) finish(format string) (*Trace, error) {
	if len(b.jobs) == 0 {
		if len(b.skipped) > 0 {
			return nil, fmt.Errorf("no job in it can be replayed; skipped: %s", Describe(b.skipped))
		}
		return nil, errors.New("it holds no jobs")
	}
	if err := b.checkIDs(); err != nil {
		return nil, err
	}
	bySubmit := func(x, y Job) int { return cmp.Compare(x.Submit, y.Submit) }
	if !slices.IsSortedFunc(b.jobs, bySubmit) {
		slices.SortStableFunc(b.jobs, bySubmit)
	}
	first, last := b.jobs[0], b.jobs[len(b.jobs)-1]
	if last.Submit.Seconds()-first.Submit.Seconds() > longest.Seconds() {
		return nil, fmt.Errorf("jobs %.40q and %.40q are over 50 years apart; correct or remove one", first.ID, last.ID)
	}
	for i := range b.jobs {
		b.jobs[i].Submit -= first.Submit
	}
	trace := &Trace{Format: format, Jobs: b.jobs, Skipped: b.skipped, Notes: b.notes}
	if !b.epoch.IsZero() {
		trace.Start = b.epoch.Add(first.Submit)
	}
	return trace, nil
}

func (b *builder) checkIDs() error {
	// Most logs count upwards, which proves the IDs distinct without a table of them.
	rising := true
	for i := 1; i < len(b.jobs) && rising; i++ {
		before, id := b.jobs[i-1].ID, b.jobs[i].ID
		rising = len(before) < len(id) || len(before) == len(id) && before < id
	}
	if rising {
		return nil
	}
	lines := make(map[string]int32, len(b.jobs))
	for i, job := range b.jobs {
		if line, seen := lines[job.ID]; seen {
			return fmt.Errorf("line %d: job %.40q is already on line %d; give each job its own ID",
				b.lines[i], job.ID, line)
		}
		lines[job.ID] = b.lines[i]
	}
	return nil
}
