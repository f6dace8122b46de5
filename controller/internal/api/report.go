package api

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func (s *Server) routeReports() {
	s.routeTariff()
	s.routeMetrics()
	route(s, "GET /v1/report", protocol.RoleViewer, "reading a report", s.report)
	route(s, "GET /v1/savings", protocol.RoleViewer, "reading the savings", s.savings)
	route(s, "GET /v1/usage", protocol.RoleViewer, "reading power and load over time",
		func(c call, in *usageInput) (*body[protocol.Usage], error) {
			return answer(s.usage(c, in.Host, in.From, in.Until))
		})
}

type reportInput struct {
	By    protocol.Grouping `query:"by" enum:"user,job,host" default:"user"`
	From  time.Time         `query:"from" doc:"By default 30 days before until."`
	Until time.Time         `query:"until" doc:"By default now."`
	User  protocol.UserName `query:"user" doc:"Only this user's tasks."`
	Limit int               `query:"limit" minimum:"0" doc:"List only the largest, and sum the others. By default all."`
}

// periodOf fills in a period's defaults. One that reaches the present has no end.
func periodOf(from, until time.Time, usual time.Duration) (core.Period, error) {
	if !until.Before(time.Now()) {
		until = time.Time{}
	}
	end := cmp.Or(until, time.Now())
	from = cmp.Or(from, end.Add(-usual))
	if epoch := time.Unix(0, 0); from.Before(epoch) { // history has nothing earlier
		from = epoch
	}
	if !from.Before(end) {
		return core.Period{}, protocol.Invalid.Errorf("the period must start before it ends, and in the past; it starts "+
			"at %s", from.UTC().Format(time.RFC3339))
	}
	return core.Period{From: from.UTC(), Until: until.UTC()}, nil
}

func (s *Server) report(c call, in *reportInput) (*body[protocol.EnergyReport], error) {
	asked, err := periodOf(in.From, in.Until, 30*24*time.Hour)
	if err != nil {
		return nil, err
	}
	parts := division{by: in.By, user: in.User, parts: map[partName]*part{}}
	period, err := s.core.Energy(core.EnergyQuery{Period: asked, ByJob: in.By == protocol.ByJob},
		func(entry state.EnergyEntry) { parts.add(&entry, tallyOf(entry.Energy, entry.Bill)) })
	if err != nil {
		return nil, err
	}
	var saved tally
	if err := s.core.Usage("", period, func(u core.Usage) { saved.add(saving(u.Saved, u.SavedBill)) }); err != nil {
		return nil, err
	}
	report := protocol.EnergyReport{By: in.By, From: period.From, Until: period.Until, Baseline: baseline}
	names := map[protocol.JobID]string{}
	err = s.core.Read(c, func(view core.View) {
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
			parts.add(&state.EnergyEntry{Host: host.Name, Use: state.UseOff}, since.off)
			saved.add(since.saved)
		}
	})
	if err != nil {
		return nil, err
	}
	if report.Rows, report.Total = parts.rows(in.Limit); in.User == "" {
		report.Saved = new(saved.amounts())
	}
	return answer(report, s.nameJobs(report.Rows, names))
}

func (s *Server) nameJobs(rows []protocol.ReportRow, live map[protocol.JobID]string) error {
	var jobs []protocol.JobID
	for _, row := range rows {
		if row.Job != 0 {
			jobs = append(jobs, row.Job)
		}
	}
	ended, err := s.core.JobNames(jobs)
	for i, row := range rows {
		rows[i].Name = cmp.Or(row.Name, ended[row.Job], live[row.Job])
	}
	return err
}

// division sorts energy into the rows of a report.
type division struct {
	by    protocol.Grouping
	user  protocol.UserName
	parts map[partName]*part
}

type partName struct {
	kind, name string
	job        protocol.JobID
	owner      protocol.UserName
}

type part struct {
	partName
	tally
	uses protocol.HostUses
}

var (
	others = partName{kind: "other", name: "others"}
	// unowned are the kinds of row that come last, in this order.
	unowned = []string{others.kind, string(state.UseIdle), string(state.UseOff), string(state.UseSwitching)}
)

func (d *division) add(entry *state.EnergyEntry, amount tally) {
	if d.user != "" && entry.Owner != d.user || amount == (tally{}) {
		return
	}
	name := partName{kind: string(d.by)}
	switch {
	case d.by == protocol.ByHost:
		name.name = string(entry.Host)
	case entry.Use != state.UseTasks:
		name = partName{kind: string(entry.Use), name: string(entry.Use)}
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
	d.merge(&part{partName: name, tally: amount, uses: uses})
}

func (d *division) merge(more *part) {
	into := d.parts[more.partName]
	if into == nil {
		into = &part{partName: more.partName}
		d.parts[more.partName] = into
	}
	into.add(more.tally)
	into.uses = protocol.HostUses{
		Tasks: into.uses.Tasks + more.uses.Tasks, Idle: into.uses.Idle + more.uses.Idle,
		Off: into.uses.Off + more.uses.Off, Switching: into.uses.Switching + more.uses.Switching,
	}
}

func (d *division) sorted() []*part {
	return slices.SortedFunc(maps.Values(d.parts), func(a, b *part) int {
		return cmp.Or(cmp.Compare(slices.Index(unowned, a.kind), slices.Index(unowned, b.kind)),
			cmp.Compare(b.energy, a.energy), cmp.Compare(a.name, b.name), cmp.Compare(a.job, b.job))
	})
}

// rows returns the largest parts first, with those beyond a limit other than 0 as one, and the sum of all.
func (d *division) rows(limit int) ([]protocol.ReportRow, protocol.Amounts) {
	for i, small := range d.sorted() {
		if limit > 0 && i >= limit && small.kind == string(d.by) {
			delete(d.parts, small.partName)
			small.partName = others
			d.merge(small)
		}
	}
	var total tally
	rows := []protocol.ReportRow{}
	for _, p := range d.sorted() {
		total.add(p.tally)
		row := protocol.ReportRow{Kind: p.kind, Name: p.name, Job: p.job, Owner: p.owner, Amounts: p.amounts()}
		if d.by == protocol.ByHost {
			row.Uses = &p.uses
		}
		rows = append(rows, row)
	}
	return rows, total.amounts()
}
