package probe

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	scrapeTime  = 5 * time.Second
	largestPage = 8 * protocol.MiB
	maxLine     = 64 * protocol.KiB
)

// Sample is the sum of a metric's series at one time.
type Sample struct {
	Value   float64
	Counter bool
	// Absent is set if there is no such series. Many exporters leave a counter out until it first rises.
	Absent bool
}

// Scrape reads a metric.
func (t Target) Scrape(ctx context.Context, source protocol.LoadSource) (sample Sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeTime)
	defer cancel()
	err = t.get(ctx, source.Path, func(page io.Reader) (err error) {
		sample, err = parse(page, source)
		return err
	})
	return sample, err
}

// parse reads Prometheus's text format, or OpenMetrics, a line at a time.
func parse(page io.Reader, source protocol.LoadSource) (Sample, error) {
	name, limited := source.Metric, &io.LimitedReader{R: page, N: int64(largestPage) + 1}
	// Without a TYPE line of its own name, as in a histogram, the name's ending tells.
	sample := Sample{Absent: true, Counter: strings.HasSuffix(name, "_total") || strings.HasSuffix(name, "_count") ||
		strings.HasSuffix(name, "_sum")}
	lines, wanted := bufio.NewScanner(limited), []byte(name)
	lines.Buffer(nil, int(maxLine))
	for lines.Scan() && limited.N > 0 {
		if !bytes.Contains(lines.Bytes(), wanted) {
			continue
		}
		line := strings.TrimSpace(lines.Text())
		if f := strings.Fields(line); len(f) == 4 && f[0] == "#" && f[1] == "TYPE" && f[2] == name {
			sample.Counter = f[3] == "counter" || sample.Counter && f[3] != "gauge"
		}
		rest, named := strings.CutPrefix(line, name)
		if !named || rest != "" && !strings.ContainsAny(rest[:1], "{ \t") {
			continue
		}
		value, matches, ok := series(rest, source.Labels)
		if !ok {
			return sample, errors.New("its metric is not in Prometheus's text format")
		}
		if matches && !math.IsNaN(value) {
			sample.Value, sample.Absent = sample.Value+value, false
		}
	}
	switch {
	case limited.N == 0:
		return sample, fmt.Errorf("its metrics are over the limit of %v", largestPage)
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return sample, fmt.Errorf("a line of its metrics is over the limit of %v", maxLine)
	case lines.Err() != nil:
		return sample, errors.New("its metrics broke off")
	case sample.Value < 0 || sample.Value > 1e18 || math.IsNaN(sample.Value):
		return sample, errors.New("its metric is negative or infinite")
	}
	return sample, nil
}

// series reads what follows a metric's name: perhaps labels, the value, and perhaps a time.
func series(text string, wanted map[string]string) (value float64, matches, ok bool) {
	found := 0
	text, open := strings.CutPrefix(strings.TrimSpace(text), "{")
	for open {
		if rest, closed := strings.CutPrefix(strings.TrimLeft(text, ", \t"), "}"); closed {
			text = rest
			break
		}
		name, rest, _ := strings.Cut(text, "=")
		rest = strings.TrimSpace(rest)
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			return 0, false, false
		}
		label, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
		if want, asked := wanted[strings.Trim(name, ", \t")]; asked && want == label {
			found++
		}
		text = rest[len(quoted):]
	}
	fields := strings.Fields(text)
	if len(fields) == 0 {
		return 0, false, false
	}
	value, err := strconv.ParseFloat(fields[0], 64)
	return value, found == len(wanted), err == nil
}

// Meter turns samples into a load: a gauge's mean, or a counter's rise per second. The zero value knows none.
type Meter struct {
	last   Sample
	lastAt time.Duration
	// sum and weight are of the samples since the last Take.
	sum, weight float64
	load        *float64
	problem     string
}

// Add takes in the outcome of a Scrape, at a time after zero.
func (m *Meter) Add(sample Sample, err error, at time.Duration) {
	if err != nil {
		// A counter's next sample covers the gap.
		m.load, m.problem = nil, err.Error()
		return
	}
	m.problem = ""
	switch {
	case !sample.Counter:
		m.sum, m.weight = m.sum+sample.Value, m.weight+1
	case m.lastAt == 0 || !m.last.Counter:
		m.sum, m.weight = 0, 0
	case sample.Value < m.last.Value: // it was reset
		m.sum, m.weight = m.sum+sample.Value, m.weight+(at-m.lastAt).Seconds()
	default:
		m.sum, m.weight = m.sum+sample.Value-m.last.Value, m.weight+(at-m.lastAt).Seconds()
	}
	m.last, m.lastAt = sample, at
	if sample.Absent {
		m.problem = "it has no series of its metric, which counts as 0"
	}
}

// Take returns the load since the last call, or else the one before. It is nil if it is not known.
func (m *Meter) Take() (load *float64, problem string) {
	if m.weight > 0 {
		m.load, m.sum, m.weight = new(m.sum/m.weight), 0, 0
	}
	return m.load, m.problem
}
