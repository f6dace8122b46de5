package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/lazy"
	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// sacctKnown are the names by which a header is found.
var sacctKnown = []string{
	"JobID", "Submit", "Elapsed", "NCPUS", "JobIDRaw", "JobName", "User", "UID", "Account", "Partition", "State",
	"Start", "End", "ElapsedRaw", "CPUTime", "CPUTimeRAW", "AllocCPUS", "ReqCPUS", "AllocTRES", "ReqMem",
	"NNodes", "Timelimit", "TimelimitRaw",
}

const sacctAdvice = "write the log with: sacct --allusers --allocations --parsable2 --starttime 2024-01-01 " +
	"--format JobID,User,JobName,Submit,Start,Elapsed,Timelimit,State,NCPUS,AllocTRES"

// The reasons that only Slurm's logs have.
const (
	jobStep  Reason = "job step"
	repeated Reason = "repeated"
)

// sacct reads the output of Slurm's sacct --parsable2. A job is a gang of one-core tasks that share its memory.
type sacct struct {
	dated
	layout table.Layout
	// runs holds the runs seen under each ID: Slurm uses one again when it requeues a job, or runs out of numbers.
	runs    map[string]int
	seen    map[sacctRun]bool
	records int
}

type sacctRun struct {
	id            string
	submit, start int64
}

type sacctHeader struct {
	id, user, name, state, submit, start, end                      table.Column
	elapsed, cpuTime, limit, limitMinutes, plannedCPU              table.Column
	cpus, askedCPUs, nodes, allocated, askedMemory, askedResources table.Column
}

func newSacct(b *builder, options Options) reader {
	s := &sacct{dated: newDated(b, options), runs: map[string]int{}, seen: map[sacctRun]bool{}}
	s.layout = table.Layout{Known: sacctKnown, BarePipes: true}
	for _, name := range options.Columns {
		name, _, _ = strings.Cut(name, "%") // --format takes a width, as in JobName%30
		s.layout.Columns = append(s.layout.Columns, strings.TrimSpace(name))
	}
	return s
}

func isSacct(head []byte) bool {
	rows, _ := firstRow(head, table.Layout{Known: sacctKnown, BarePipes: true})
	if rows == nil {
		return sacctDate().Match(head) // so that output without a header gets the advice that it needs
	}
	return rows.Column("Submit", "State", "Elapsed", "ElapsedRaw", "CPUTimeRAW", "Start") != table.Absent
}

var sacctDate = lazy.Regexp(`\A[^\n;]*\|\d{4}-\d\d-\d\dT`)

func readSacctHeader(rows *table.Reader) (sacctHeader, error) {
	h := sacctHeader{
		id: rows.Column("JobID", "JobIDRaw"), user: rows.Column("User", "UID", "Account"),
		name: rows.Column("JobName", "Partition"), state: rows.Column("State"),
		submit: rows.Column("Submit", "Eligible", "Start"), start: rows.Column("Start"), end: rows.Column("End"),
		elapsed: rows.Column("ElapsedRaw", "Elapsed"), cpuTime: rows.Column("CPUTimeRAW", "CPUTime"),
		limit: rows.Column("Timelimit"), limitMinutes: rows.Column("TimelimitRaw"),
		plannedCPU: rows.Column("PlannedCPURAW", "ResvCPURAW"),
		cpus:       rows.Column("NCPUS", "AllocCPUS"), askedCPUs: rows.Column("ReqCPUS"),
		nodes: rows.Column("NNodes", "AllocNodes", "ReqNodes"), allocated: rows.Column("AllocTRES"),
		askedMemory: rows.Column("ReqMem"), askedResources: rows.Column("ReqTRES"),
	}
	switch {
	case h.submit == table.Absent:
		return h, errors.New("it has no column Submit; " + sacctAdvice)
	case max(h.elapsed, h.cpuTime, min(h.start, h.end)) == table.Absent:
		return h, errors.New("it has no column Elapsed, no Start and End, and no CPUTimeRAW; " + sacctAdvice)
	case max(h.cpus, h.askedCPUs, h.allocated, h.askedResources) == table.Absent:
		return h, errors.New("it has no column NCPUS, ReqCPUS or AllocTRES; " + sacctAdvice)
	}
	return h, nil
}

func (s *sacct) read(text io.Reader) error {
	rows, err := table.NewReader(text, s.layout)
	if errors.Is(err, table.ErrNoHeader) {
		return fmt.Errorf("%w, or name them with --trace-columns", err)
	} else if err != nil {
		return err
	}
	h, err := readSacctHeader(rows)
	if err != nil {
		return err
	}
	return eachRecord(rows, func(c *cells) { s.readRecord(c, h) })
}

func (s *sacct) readRecord(c *cells, h sacctHeader) {
	s.records++
	id := cmp.Or(c.Text(h.id), strconv.Itoa(s.records))
	if strings.Contains(id, ".") {
		s.skip(jobStep)
		return
	}
	job := datedJob{line: c.Line, submit: s.date(c, h.submit), start: s.date(c, h.start), end: s.date(c, h.end)}
	state, _, _ := strings.Cut(strings.ToUpper(c.Text(h.state)), " ")
	switch {
	case state == "PENDING" || state == "RUNNING" || state == "SUSPENDED" || state == "COMPLETING":
		s.skip(Unfinished)
	case h.start != table.Absent && job.start.IsZero():
		s.skip(neverStarted)
	case h.end != table.Absent && job.end.IsZero():
		s.skip(Unfinished)
	case job.submit.IsZero():
		c.fail(h.submit, "is not a date; complete or remove the row")
	default:
		job.Job = slurmJob(c, h)
		job.ID = s.distinct(id, job)
		if job.ID == "" {
			s.skip(repeated)
			return
		}
		c.keep(s.postpone(job))
	}
}

// distinct returns an ID of its own for each run, and "" for a run seen before, as logs of adjoining periods have them.
func (s *sacct) distinct(id string, job datedJob) string {
	id = strings.Clone(id)
	submit, _ := (&table.Calendar{Order: table.DayFirst}).Time(job.submit) // any one order tells dates apart
	start, _ := (&table.Calendar{Order: table.DayFirst}).Time(job.start)
	run := sacctRun{id, submit.Unix(), start.Unix()}
	if s.seen[run] {
		return ""
	}
	s.seen[run] = true
	s.runs[id]++
	if s.runs[id] > 1 {
		return id + "#" + strconv.Itoa(s.runs[id])
	}
	return id
}

// slurmJob reads all but a job's ID and dates. Slurm's Priority is left out: it is a score that the logged scheduler
// computed, and no part of what was submitted.
func slurmJob(c *cells, h sacctHeader) Job {
	job := Job{User: c.Text(h.user), Name: c.Text(h.name), Gang: true, Runtime: c.slurmTime(h.elapsed)}
	if h.limit != table.Absent {
		job.Requested = c.slurmLimit(h.limit)
	} else {
		job.Requested = c.slurmLimit(h.limitMinutes)
	}
	given := cmp.Or(c.slurmCount(h.cpus), c.resourceCount(h.allocated))
	asked := cmp.Or(c.slurmCount(h.askedCPUs), c.resourceCount(h.askedResources))
	job.Tasks = cmp.Or(given, asked)
	if job.Tasks <= 0 {
		return job
	}
	job.Wait = seconds(c.slurmSeconds(h.plannedCPU) / float64(cmp.Or(asked, given)))
	if h.elapsed == table.Absent && min(h.start, h.end) == table.Absent {
		job.fromCPUTime(c.slurmSeconds(h.cpuTime), given > 0)
	}
	job.Each = protocol.Resources{CPU: protocol.Core, Memory: c.slurmMemory(h, cmp.Or(asked, given))}
	job.Each.Memory /= protocol.Bytes(job.Tasks)
	return job
}

// fromCPUTime sets the runtime from the seconds of all CPUs given. A job on a whole node gets more CPUs than it asked
// for; where its time limit proves that, it is widened, so that it keeps both its work and its limit.
func (j *Job) fromCPUTime(cpuSeconds float64, cpusKnown bool) {
	const grace = 2 * time.Minute // Slurm enforces a limit a little late
	if limit := (j.Requested + grace).Seconds(); !cpusKnown && j.Requested > 0 && cpuSeconds > limit*float64(j.Tasks) {
		fewest := max(math.Round(cpuSeconds/j.Requested.Seconds()), math.Ceil(cpuSeconds/limit))
		j.Tasks = int(min(fewest, maxTasks+1))
	}
	j.Runtime = seconds(cpuSeconds / float64(j.Tasks))
}
