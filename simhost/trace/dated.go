package trace

import (
	"fmt"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/table"
)

// dated holds back the jobs of a log with dates until its end, since any row may show how to read the dates of all.
type dated struct {
	*builder
	calendar table.Calendar
	waiting  []datedJob
}

// datedJob is a job whose Submit, Wait and missing Runtime follow from those of its dates that are set.
type datedJob struct {
	Job
	line               int
	submit, start, end table.Date
}

func newDated(b *builder, options Options) dated {
	return dated{builder: b, calendar: table.Calendar{Order: table.Order(options.DateOrder)}}
}

// date returns a cell's date, and the zero date where Slurm writes that there is none.
func (d *dated) date(c *cells, column table.Column) table.Date {
	if noValue(c.Text(column)) {
		return table.Date{}
	}
	date, err := d.calendar.Parse(c.Text(column))
	c.keep(c.Wrap(column, err))
	return date
}

func (d *dated) postpone(job datedJob) error {
	if len(d.waiting) == maxJobs {
		return tooManyJobs(job.line)
	}
	job.ID, job.User, job.Name = strings.Clone(job.ID), d.intern(job.User), d.intern(job.Name)
	d.waiting = append(d.waiting, job)
	return nil
}

func (d *dated) end() error {
	for _, job := range d.waiting {
		var times [3]time.Time
		for i, date := range [...]table.Date{job.submit, job.start, job.end} {
			var err error
			times[i], err = d.calendar.Time(date)
			if err != nil {
				return fmt.Errorf("line %d: %w; give --trace-date-order dmy or mdy", job.line, err)
			}
		}
		submit, start, end := times[0], times[1], times[2]
		if !submit.IsZero() {
			if d.epoch.IsZero() {
				d.epoch = submit
			}
			job.Submit = submit.Sub(d.epoch)
		}
		if !start.IsZero() {
			job.Wait = start.Sub(submit)
			if job.Runtime == 0 && !end.IsZero() {
				job.Runtime = end.Sub(start)
			}
		}
		if err := d.add(job.line, job.Job); err != nil {
			return err
		}
	}
	return nil
}
