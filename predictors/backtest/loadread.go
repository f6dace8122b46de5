package backtest

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/table"
)

// The limits on a series. Beyond maxValue a number is no load, and its square may not be finite.
const (
	maxLoadBytes = 256 << 20
	maxReadings  = 3_000_000
	maxSteps     = 250_000
	maxValue     = 1e30
)

// Column names, as table.Key spells them, and the spellings of a missing value.
var (
	timeNames  = []string{"time", "timestamp", "datetime", "date", "period", "times", "ts", "ds"}
	valueNames = []string{"value", "load", "count", "requests", "y"}
	noValue    = []string{"", "-", "na", "n/a", "#n/a", "nan", "null"}
)

// LoadOptions say how to read a series.
type LoadOptions struct {
	Step time.Duration
	// OwnStep takes the usual spacing of the readings for Step.
	OwnStep bool
	// Column names the values. If it is empty they are in the column with a usual name, or the first besides the times.
	Column string
	// InputStep, if set, is the spacing of the rows, and any times in the file are ignored.
	InputStep time.Duration
	DateOrder table.Order
}

// Series is a load averaged into equal steps, which are counted from midnight UTC on 1 January 1970.
type Series struct {
	Column string
	Start  time.Time
	Step   time.Duration
	// Values has NaN for a step without a reading. The first and the last have one.
	Values []float64
}

// reading has a date, or else a time since the epoch.
type reading struct {
	date  table.Date
	since time.Duration
	value float64
}

// ReadLoad reads a table, which may be gzipped. Its rows may be in any order and at any spacing.
func ReadLoad(source io.Reader, options LoadOptions) (*Series, error) {
	if !options.OwnStep && (options.Step < time.Second || options.Step%time.Second != 0) {
		return nil, errors.New("--step must be a whole number of seconds, such as 30m")
	}
	if options.InputStep < 0 {
		return nil, errors.New("--input-step must be positive, such as 5m")
	}
	if !slices.Contains([]table.Order{"", table.DayFirst, table.MonthFirst}, options.DateOrder) {
		return nil, errors.New("--date-order must be dmy or mdy")
	}
	text, err := table.Unpacked(source, maxLoadBytes)
	if err != nil {
		return nil, err
	}
	file := loadFile{LoadOptions: options, calendar: table.Calendar{Order: options.DateOrder}}
	if err := file.read(text); err != nil {
		return nil, err
	}
	return file.average()
}

type loadFile struct {
	LoadOptions
	calendar      table.Calendar
	times, values table.Column
	readings      []reading
}

func (f *loadFile) read(source io.Reader) error {
	text := bufio.NewReader(table.Lines(source))
	head, err := text.Peek(text.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	known := slices.Concat([]string{"time", "value"}, timeNames[1:], valueNames, wordsAboveData(string(head)))
	rows, err := table.NewReader(text, table.Layout{Known: known})
	if err != nil {
		return err
	}
	if err := f.findColumns(rows); err != nil {
		return err
	}
	index := 0
	for row, err := range rows.Rows() {
		if err != nil {
			return err
		}
		if index == maxReadings {
			return fmt.Errorf("it has over %d rows; pass a part of it", maxReadings)
		}
		if err := f.add(row, index); err != nil {
			return err
		}
		index++
	}
	return nil
}

// wordsAboveData returns the cells of the last line before any number or date, since a load may have any name.
func wordsAboveData(head string) (words []string) {
	for line := range strings.Lines(head) {
		cells := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(",;\t|\"", r) })
		var named []string
		for _, cell := range cells {
			cell = strings.TrimSpace(cell)
			if slices.Contains(noValue, strings.ToLower(cell)) {
				continue
			}
			_, notNumber := strconv.ParseFloat(cell, 64)
			if _, notDate := new(table.Calendar).Parse(cell); notNumber == nil || notDate == nil {
				return words
			}
			named = append(named, cell)
		}
		if len(named) > 0 && (words == nil || line[0] != '#') {
			words = named
		}
	}
	return words
}

func (f *loadFile) findColumns(rows *table.Reader) error {
	header := rows.Header()
	names := fmt.Sprintf("%.200q", strings.Join(header, ", "))
	f.times, f.values = rows.Column(timeNames...), rows.Column(valueNames...)
	if f.Column != "" {
		f.values = rows.Column(f.Column)
		if f.values == table.Absent {
			return fmt.Errorf("it has no column %q; give --column one of %s", f.Column, names)
		}
	}
	if f.times == table.Absent && f.InputStep == 0 {
		return fmt.Errorf("none of the columns %s is named time, timestamp or date; name one so, or give the "+
			"spacing of the rows with --input-step", names)
	}
	for i, name := range header {
		if f.values == table.Absent && name != "" && !slices.Contains(timeNames, table.Key(name)) {
			f.values = table.Column(i)
		}
	}
	if f.values == table.Absent || f.values == f.times {
		return fmt.Errorf("among the columns %s, found none for the values; name it with --column", names)
	}
	if day, clock := rows.Column("date"), rows.Column("time"); f.InputStep == 0 && min(day, clock) != table.Absent {
		return errors.New("it has both a date and a time column; join them into one, or give --input-step")
	}
	f.Column = header[f.values]
	return nil
}

func (f *loadFile) add(row table.Row, index int) (err error) {
	if err := row.Check(); err != nil {
		return err
	}
	if row.Missing(f.values) || row.IsSummary(0) {
		return nil
	}
	var r reading
	r.value, err = row.Number(f.values)
	if err != nil {
		return err
	}
	if math.Abs(r.value) > maxValue {
		return row.Wrap(f.values, fmt.Errorf("%g is beyond the limit of %g; use a larger unit", r.value, maxValue))
	}
	seconds := float64(index) * f.InputStep.Seconds()
	if f.InputStep == 0 {
		seconds, err = row.Number(f.times)
		if err != nil {
			r.date, err = f.calendar.Parse(row.Text(f.times))
			f.readings = append(f.readings, r)
			return row.Wrap(f.times, err)
		}
	}
	if seconds < 0 || seconds > 1<<33 {
		return fmt.Errorf("line %d: its time, %.0f s, is not from 0 to 272 years; times are dates or seconds",
			row.Line, seconds)
	}
	// Rounding keeps a fractional spacing from putting a reading just before its step.
	r.since = time.Duration(math.Round(seconds*1000)) * time.Millisecond
	f.readings = append(f.readings, r)
	return nil
}

func (f *loadFile) average() (*Series, error) {
	if len(f.readings) == 0 {
		return nil, fmt.Errorf("the column %q holds no values; name another with --column", f.Column)
	}
	epoch := time.Unix(0, 0).UTC()
	for i, r := range f.readings {
		if r.date.IsZero() {
			continue
		}
		at, err := f.calendar.Time(r.date)
		if err != nil {
			return nil, fmt.Errorf("%w; give --date-order dmy or mdy", err)
		}
		f.readings[i].since = at.Sub(epoch)
	}
	// With the values in order too, the order of the rows cannot change even the rounding.
	slices.SortFunc(f.readings, func(a, b reading) int {
		return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.value, b.value))
	})
	if f.inDayNumbers() {
		return nil, fmt.Errorf("its times, such as %g, look like a spreadsheet's day numbers; save them as dates, or give "+
			"the spacing of the rows with --input-step", f.readings[0].since.Seconds())
	}
	if f.OwnStep {
		f.Step = f.spacing()
	}
	first, last := f.readings[0].since.Truncate(f.Step), f.readings[len(f.readings)-1].since
	if span := last - f.readings[0].since; span < f.Step {
		return nil, fmt.Errorf("its times span %s, which is under one step; give a shorter --step", span)
	}
	steps := (last-first)/f.Step + 1
	if steps > maxSteps {
		return nil, fmt.Errorf("from %s to %s there are over %d steps; give a longer --step, or look for a stray time",
			stamp(epoch.Add(first)), stamp(epoch.Add(last)), maxSteps)
	}
	series := &Series{Column: f.Column, Start: epoch.Add(first), Step: f.Step, Values: make([]float64, steps)}
	counts := make([]float64, steps)
	for _, r := range f.readings {
		i := (r.since - first) / f.Step
		counts[i]++
		series.Values[i] += (r.value - series.Values[i]) / counts[i]
	}
	for i, count := range counts {
		if count == 0 {
			series.Values[i] = math.NaN()
		}
	}
	return series, nil
}

// inDayNumbers reports whether the sorted times, read as seconds, are what a spreadsheet makes of dates from 1982 on:
// too few for a step, or closer together than a second.
func (f *loadFile) inDayNumbers() bool {
	first, last := f.readings[0].since, f.readings[len(f.readings)-1].since
	if f.InputStep != 0 || first < 30_000*time.Second || last > 100_000*time.Second {
		return false
	}
	return last-first < max(f.Step, time.Duration(len(f.readings)-1)*time.Second)
}

// spacing returns the median time between the sorted readings, in whole seconds.
func (f *loadFile) spacing() time.Duration {
	var gaps []time.Duration
	for i, r := range f.readings[1:] {
		if gap := r.since - f.readings[i].since; gap > 0 {
			gaps = append(gaps, gap)
		}
	}
	slices.Sort(gaps)
	if len(gaps) == 0 {
		return time.Second
	}
	return max(gaps[(len(gaps)-1)/2].Round(time.Second), time.Second)
}

// stamp spells a time as a date, or as seconds if it is so early that it must count from the start of a recording.
func stamp(at time.Time) string {
	if at.Year() < 1971 {
		return strconv.FormatInt(at.Unix(), 10)
	}
	return at.Format(time.RFC3339)
}
