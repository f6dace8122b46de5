package accounting

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// ReportQuery selects and groups the energy of a Report.
type ReportQuery struct {
	By protocol.Grouping
	// A zero Until means now, and a zero From 30 days before Until.
	From, Until time.Time
	// User, if set, restricts the report to that user's tasks.
	User protocol.UserName
	// Limit, if set, lists only so many of the largest rows, and sums the others in one.
	Limit int
}

// Report divides the energy of a period among users, jobs or hosts. Its rows add up to its total.
func (r Reporter) Report(ctx context.Context, query ReportQuery) (protocol.EnergyReport, error) {
	asked, err := periodOf(query.From, query.Until, defaultReportPeriod)
	if err != nil {
		return protocol.EnergyReport{}, err
	}
	groups := grouper{by: query.By, user: query.User, groups: map[groupKey]*group{}}
	period, err := r.History.Energy(core.EnergyQuery{Period: asked, ByJob: query.By == protocol.ByJob},
		func(entry state.EnergyEntry) { groups.add(&entry, totalOf(entry.Energy, entry.Bill)) })
	if err != nil {
		return protocol.EnergyReport{}, err
	}
	var saved total
	err = r.History.Usage("", period, func(u core.Usage) { saved.add(estimatedTotal(u.Saved, u.SavedBill)) })
	if err != nil {
		return protocol.EnergyReport{}, err
	}
	report := protocol.EnergyReport{By: query.By, From: period.From, Until: period.Until, Baseline: baseline}
	names := map[protocol.JobID]string{}
	err = r.Cluster.Read(ctx, func(view core.View) {
		st := view.State()
		report.Currency = st.Tariff.Currency
		for _, job := range st.Jobs {
			if job.Energy.Total > 0 {
				names[job.ID] = job.Spec.Name
			}
		}
		if !period.Until.IsZero() {
			return
		}
		report.Until = view.Now().Wall()
		for _, host := range st.Hosts {
			since := unsettledOf(host, view, period.From)
			groups.add(&state.EnergyEntry{Host: host.Name, Use: state.UseOff}, since.off)
			saved.add(since.saved)
		}
	})
	if err != nil {
		return protocol.EnergyReport{}, err
	}
	report.Rows, report.Total = groups.rows(query.Limit)
	if query.User == "" {
		report.Saved = new(saved.amounts())
	}
	return report, r.nameJobs(report.Rows, names)
}

// nameJobs gives the rows of jobs their names, from history or else from those of the live jobs.
func (r Reporter) nameJobs(rows []protocol.ReportRow, live map[protocol.JobID]string) error {
	var jobs []protocol.JobID
	for _, row := range rows {
		if row.Job != 0 {
			jobs = append(jobs, row.Job)
		}
	}
	ended, err := r.History.JobNames(jobs)
	for i, row := range rows {
		rows[i].Name = cmp.Or(row.Name, ended[row.Job], live[row.Job])
	}
	return err
}

// grouper sorts energy into the rows of a report.
type grouper struct {
	by     protocol.Grouping
	user   protocol.UserName
	groups map[groupKey]*group
}

type groupKey struct {
	kind, name string
	job        protocol.JobID
	owner      protocol.UserName
}

type group struct {
	groupKey
	total
	uses protocol.HostUses
}

var (
	others = groupKey{kind: "other", name: "others"}
	// trailingKinds are the rows that belong to no user, job or host. They come last, in this order.
	trailingKinds = []string{others.kind, string(state.UseIdle), string(state.UseOff), string(state.UseSwitching)}
)

func (d *grouper) add(entry *state.EnergyEntry, amount total) {
	if d.user != "" && entry.Owner != d.user || amount == (total{}) {
		return
	}
	name := groupKey{kind: string(d.by)}
	switch {
	case d.by == protocol.ByHost:
		name.name = string(entry.Host)
	case entry.Use != state.UseTasks:
		name = groupKey{kind: string(entry.Use), name: string(entry.Use)}
	case d.by == protocol.ByUser:
		name.name = string(entry.Owner)
	case entry.Job == 0:
		name = others
	default:
		name.job, name.owner = entry.Job, entry.Owner
	}
	var uses protocol.HostUses
	switch joules := protocol.Joules(amount.energy / 1000); entry.Use {
	case state.UseTasks:
		uses.Tasks = joules
	case state.UseIdle:
		uses.Idle = joules
	case state.UseOff:
		uses.Off = joules
	case state.UseSwitching:
		uses.Switching = joules
	}
	d.merge(&group{groupKey: name, total: amount, uses: uses})
}

func (d *grouper) merge(more *group) {
	into := d.groups[more.groupKey]
	if into == nil {
		into = &group{groupKey: more.groupKey}
		d.groups[more.groupKey] = into
	}
	into.add(more.total)
	into.uses = protocol.HostUses{
		Tasks: into.uses.Tasks + more.uses.Tasks, Idle: into.uses.Idle + more.uses.Idle,
		Off: into.uses.Off + more.uses.Off, Switching: into.uses.Switching + more.uses.Switching,
	}
}

func (d *grouper) sorted() []*group {
	return slices.SortedFunc(maps.Values(d.groups), func(a, b *group) int {
		return cmp.Or(cmp.Compare(slices.Index(trailingKinds, a.kind), slices.Index(trailingKinds, b.kind)),
			cmp.Compare(b.energy, a.energy), cmp.Compare(a.name, b.name), cmp.Compare(a.job, b.job))
	})
}

// rows returns the largest parts first, with those beyond a limit other than 0 as one, and the sum of all.
func (d *grouper) rows(limit int) ([]protocol.ReportRow, protocol.Amounts) {
	for i, small := range d.sorted() {
		if limit > 0 && i >= limit && small.kind == string(d.by) {
			delete(d.groups, small.groupKey)
			small.groupKey = others
			d.merge(small)
		}
	}
	var sum total
	rows := []protocol.ReportRow{}
	for _, p := range d.sorted() {
		sum.add(p.total)
		row := protocol.ReportRow{Kind: p.kind, Name: p.name, Job: p.job, Owner: p.owner, Amounts: p.amounts()}
		if d.by == protocol.ByHost {
			row.Uses = &p.uses
		}
		rows = append(rows, row)
	}
	return rows, sum.amounts()
}
