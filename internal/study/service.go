package study

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/backtest"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/replay"
	"github.com/heporcloud/hepor/simhost/trace"
)

// LoadRequest asks for a series to be replayed as a service, in place of a log.
type LoadRequest struct {
	File string
	// A Step of zero is the file's own spacing.
	backtest.LoadOptions
	Peak, Target float64
	// ScoreFrom is nil for the rule of "hepor predict load".
	ScoreFrom *protocol.Duration
}

// serviceLoad lies apart from the kinds of job.
const serviceLoad work = -1

func init() {
	rivals[serviceLoad] = "reactive"
	percent := func(value float64) string { return fmt.Sprintf("%.4f%%", value) }
	for _, figure := range []struct {
		label string
		show  func(*Result) string
	}{
		{"Policy", func(r *Result) string { return r.Policy }},
		{"Energy", func(r *Result) string { return amount(r.EnergyKWh) + " kWh" }},
		{"Cost", func(r *Result) string { return money(r.Cost) }},
		{"Peak power", func(r *Result) string { return amount(float64(r.PeakWatts)) + " W" }},
		{"Demand unserved", func(r *Result) string { return percent(r.UnservedPercent) }},
		{"Time overloaded", func(r *Result) string { return percent(r.OverloadPercent) }},
		{"Time over the target", func(r *Result) string { return fmt.Sprintf("%.2f%%", r.Service.OverTargetPercent) }},
		{"Mean replicas", func(r *Result) string { return amount(r.Service.MeanReplicas) }},
		{"Replicas started", func(r *Result) string { return grouped.Sprintf("%d", r.Service.Starts) }},
		{"Boots", func(r *Result) string { return grouped.Sprintf("%d", r.Boots) }},
	} {
		row := figures[0]
		row.label, row.of, row.show = figure.label, []work{serviceLoad}, figure.show
		figures = append(figures, row)
	}
}

// openLoad is the rest of Open for a service.
func (s *Study) openLoad(request *Request) (*Study, error) {
	load := &request.Load
	switch {
	case request.Trace != "" || request.MixPlatforms:
		return nil, errors.New("--load replays one service, so it goes with neither --trace nor --mix-platforms")
	case load.Peak <= 0 || load.Target <= 0:
		return nil, errors.New("--peak and --target must be shares over 0, such as 0.8")
	}
	series, err := readLoad(load)
	if err != nil {
		return nil, err
	}
	in := &s.inputs
	in.work, in.Trace, in.TraceFormat, in.Notes = serviceLoad, filepath.Base(load.File), "load series", []string{}
	gaps := 0
	for i, value := range series.Values {
		if math.IsNaN(value) {
			series.Values[i], gaps = series.Values[i-1], gaps+1
		}
	}
	if gaps > 0 {
		in.Notes = append(in.Notes, grouped.Sprintf("a step without a reading keeps the load before it (%d in all)", gaps))
	}
	from, until := int(request.From.Std()/series.Step), len(series.Values)
	if request.Until > 0 {
		until = min(int((request.Until.Std()-1)/series.Step)+1, until)
	}
	if from >= until {
		return nil, fmt.Errorf("--from %v is after the end of the load, which lasts %s", request.From,
			about(series.Step*time.Duration(len(series.Values))))
	} else if until-from < len(series.Values) {
		in.Notes = append(in.Notes, fmt.Sprintf("only the load from %v until %v is replayed",
			protocol.Duration(series.Step*time.Duration(from)), protocol.Duration(series.Step*time.Duration(until))))
	}
	service := &replay.Service{
		Load: series.Values[from:until], Step: series.Step, Start: series.Start.Add(series.Step * time.Duration(from)),
		Peak: load.Peak, Target: load.Target,
	}
	warmUp := protocol.Duration(series.Step * time.Duration(backtest.FirstScored(series.Step, until-from)))
	service.ScoreFrom = cmp.Or(load.ScoreFrom, &warmUp).Std()
	s.options.Service, s.options.From, s.options.Until = service, 0, 0
	defaults := replay.DefaultSettings(s.options.Fleet, &trace.Trace{})
	if s.options.Settings, err = settings(defaults, request.Set, s.options.Fleet); err != nil {
		return nil, fmt.Errorf("--set: %w", err)
	}
	return s, nil
}

func readLoad(load *LoadRequest) (*backtest.Series, error) {
	file, err := os.Open(load.File)
	if err != nil {
		return nil, fmt.Errorf("read the load: %w", err)
	}
	defer file.Close()
	options := load.LoadOptions
	options.OwnStep = options.Step == 0
	series, err := backtest.ReadLoad(file, options)
	if err != nil {
		return nil, fmt.Errorf("read the load %s: %w", load.File, err)
	}
	return series, nil
}

// Named returns the built-in policy of that name, among those for this kind of work.
func (s *Study) Named(name string) (replay.Policy, error) {
	policies := replay.ServicePolicies()
	at := slices.IndexFunc(policies, func(p replay.Policy) bool { return strings.EqualFold(p.Name, name) })
	switch {
	case s.inputs.work == serviceLoad && at < 0:
		return replay.Policy{}, fmt.Errorf("there is no policy %q for a load; choose from static, reactive, oracle, hepor",
			name)
	case s.inputs.work == serviceLoad:
		return policies[at], nil
	case at >= 0 && policies[at].Name != subject:
		return replay.Policy{}, fmt.Errorf("the policy %s scales a service; give its load with --load", policies[at].Name)
	}
	return replay.Named(name)
}

// serviceLineup is Lineup for a service.
func (s *Study) serviceLineup(names []string) ([]replay.Policy, error) {
	wanted := map[string]bool{subject: true, rivals[serviceLoad]: true}
	for _, name := range names {
		policy, err := s.Named(name)
		if err != nil {
			return nil, err
		}
		wanted[policy.Name] = true
	}
	unwanted := func(p replay.Policy) bool { return len(names) > 0 && !wanted[p.Name] }
	return slices.DeleteFunc(replay.ServicePolicies(), unwanted), nil
}

// serviceSetup stands in Setup in place of the number of jobs.
func (r *Result) serviceSetup() []Row {
	s := r.Service
	return []Row{
		{"Load", []string{grouped.Sprintf("%d steps of %v, with its peak at %.4g%% of the fleet's capacity",
			s.Steps, s.Step, 100*s.Peak)}},
		{"Target", []string{fmt.Sprintf("%.4g%% utilisation", 100*s.Target)}},
		{"Scored", []string{fmt.Sprintf("the last %s of %s", (r.Duration - s.ScoreFrom).About(), r.Duration.About())}},
	}
}

func (s Saving) serviceWords(energy string) string {
	return fmt.Sprintf("Against %s, Hepor %s, and leaves %.4f%% of demand unserved against %.4f%%.", s.Against, energy,
		s.own.UnservedPercent, s.other.UnservedPercent)
}

// capacityPlot shows each policy's capacity over time, and the demand. It is nil unless the work is a service.
func capacityPlot(results []*Result) *plot {
	first := results[0]
	if first.Service == nil {
		return nil
	}
	unit, name := timeUnit(first.Duration.Std())
	span := float64(first.Duration) / float64(unit)
	p := newPlot(260, linear(span, 8, name), linear(100*max(slices.Max(first.Service.Demand), 1), 5, "%").rounded())
	draw := func(series int, name string, shares []float64) {
		drawn := line{Series: series, Name: name}
		for i, share := range shares {
			drawn.Points = append(drawn.Points, p.at(span*(float64(i)+0.5)/float64(len(shares)), 100*share))
		}
		p.Lines = append(p.Lines, drawn)
	}
	for i, r := range results {
		draw(i, r.Policy, r.Service.Capacity)
	}
	const ink = 8
	draw(ink, "demand", first.Service.Demand)
	p.Title = "Capacity and demand"
	return &p
}
