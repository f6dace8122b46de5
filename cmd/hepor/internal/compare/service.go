package compare

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/heporcloud/hepor/predictors/backtest"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/replay"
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

// readService reads a load series. It replaces readWork when a service is replayed.
func (s *Setup) readService(request *Request) error {
	load := &request.Load
	switch {
	case request.Trace != "" || request.MixPlatforms:
		return errors.New("--load replays one service, so it goes with neither --trace nor --mix-platforms")
	case load.Peak <= 0 || load.Target <= 0:
		return errors.New("--peak and --target-utilisation must be shares over 0, such as 0.8")
	}
	series, err := readLoad(load)
	if err != nil {
		return err
	}
	in := &s.inputs
	in.workload, in.Trace, in.TraceFormat, in.Notes = serviceLoad, filepath.Base(load.File), "load series", []string{}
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
		return fmt.Errorf("--from %v is after the end of the load, which lasts %s", request.From,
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
	return nil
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

func (s Saving) describeService(energy string) string {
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
	const demandSeries = 8
	draw(demandSeries, "demand", first.Service.Demand)
	p.Title = "Capacity and demand"
	return &p
}
