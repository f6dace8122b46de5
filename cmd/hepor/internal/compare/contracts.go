package compare

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/heporcloud/hepor/cmd/hepor/internal/when"
	"github.com/heporcloud/hepor/internal/ratefile"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/replay"
)

// Contracts is the part of a Request about flexible jobs and the grid.
type Contracts struct {
	replay.Flexibility
	// Carbon and Prices are files of series.
	Carbon, Prices string
	// Start is the date of time 0, as typed.
	Start string
}

// Grid names the series of a replay, and the wall time of 0 if that was given.
type Grid struct {
	CarbonSeries string    `json:"carbon_series,omitempty"`
	PriceSeries  string    `json:"price_series,omitempty"`
	Start        time.Time `json:"start,omitzero"`
}

func (s *Setup) readContracts(request *Request) (err error) {
	c, options := &request.Contracts, &s.options
	switch {
	case c.Window == 0 && (c.Share != nil || c.Contract != "" || c.Minimise != ""):
		return errors.New("--flexible-share, --contract and --minimise need a window; give one, such as --flexible 6h")
	case c.Minimise == protocol.LeastCarbon && c.Carbon == "":
		return errors.New("--minimise carbon needs a series; name its file with --carbon")
	case c.Minimise == protocol.LeastCost && c.Prices == "":
		return errors.New("--minimise cost needs a series; name its file with --prices")
	}
	options.Flexibility = c.Flexibility
	if c.Start != "" {
		// A time that counts from the present would make the result depend on when it is asked for.
		options.Start, err = when.Next(c.Start, time.Unix(0, 0).UTC())
		if err != nil || options.Start.Year() <= 1970 {
			return fmt.Errorf("--start: %q is not a date; write one such as 2020-01-01 or 2020-01-01T08:00+01:00", c.Start)
		}
		s.inputs.Start = options.Start
	}
	var carbonErr, priceErr error
	options.Carbon, s.inputs.CarbonSeries, carbonErr = readSeries(c.Carbon, protocol.Carbon)
	options.Prices, s.inputs.PriceSeries, priceErr = readSeries(c.Prices, protocol.Price)
	return cmp.Or(carbonErr, priceErr)
}

func readSeries(path string, quantity protocol.Quantity) (points []protocol.RatePoint, name string, err error) {
	if path == "" {
		return nil, "", nil
	}
	points, err = ratefile.Load(path, ratefile.Options{Quantity: quantity})
	return points, filepath.Base(path), err
}

func (r *Result) setupContracts(add func(label, format string, args ...any)) {
	if c := r.Contracts; c != nil && c.Window > 0 {
		add("Flexible", "%.4g%% of the jobs, by up to %v; contract: %s; minimise: %s", 100**c.Share, c.Window, c.Contract,
			c.Minimise)
		if c.Contract == protocol.ContractResized || c.Contract == protocol.ContractBest {
			add("Other sizes", "synthetic, by Amdahl's law with %.4g%% serial work", 100*c.Serial)
		}
	}
	if r.Contracts != nil && r.Contracts.Declared {
		add("Durations", "every job declares its true one")
	}
	if !r.Start.IsZero() {
		add("Time 0", "%s", r.Start.Format("2006-01-02 15:04 MST"))
	}
	if r.CarbonSeries != "" {
		add("Carbon", "%s", r.CarbonSeries)
	}
	if r.PriceSeries != "" {
		add("Tariff", "%s and a PUE of %g", r.PriceSeries, r.PUE)
	} else {
		add("Tariff", "%v", r.Tariff)
	}
}

// contractRows returns the figures that only a series or flexible jobs give.
func contractRows(results []*Result) (rows []Row) {
	add := func(label string, show func(*Result) string) {
		row := Row{Label: label}
		for _, result := range results {
			row.Cells = append(row.Cells, show(result))
		}
		rows = append(rows, row)
	}
	count := func(label string, of func(*replay.Contracts) int) {
		add(label, func(r *Result) string { return grouped.Sprintf("%d", of(r.Contracts)) })
	}
	first := results[0]
	if first.Bill != nil {
		add("Cost of running jobs", func(r *Result) string { return money(r.Bill.Jobs * r.PUE) })
	}
	if first.CO2 != nil {
		add("CO2", func(r *Result) string { return amount(r.CO2.Fleet*r.PUE) + " kg" })
		add("CO2 of running jobs", func(r *Result) string { return amount(r.CO2.Jobs*r.PUE) + " kg" })
		add("Mean intensity of work", func(r *Result) string { return amount(r.CO2.MeanRate) + " g/kWh" })
	}
	if first.Contracts != nil && first.Contracts.Window > 0 {
		count("Contracts: now", func(c *replay.Contracts) int { return c.Now })
		count("Contracts: delayed", func(c *replay.Contracts) int { return c.Delayed })
		count("Contracts: resized", func(c *replay.Contracts) int { return c.Resized })
		count("No contract to be had", func(c *replay.Contracts) int { return c.Refused })
		count("Placed again", func(c *replay.Contracts) int { return c.PlacedAgain })
		count("Started after the window", func(c *replay.Contracts) int { return c.Late })
	}
	return rows
}
