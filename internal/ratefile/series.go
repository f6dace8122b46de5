// Package ratefile reads series and timetables of electricity prices and carbon intensity, as people save them.
// It owns the names of their columns and their units. Package table reads the cells, and no cluster is involved.
package ratefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/lazy"
	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

const maxRows = 1_000_000

var timeNames = []string{
	"time", "timestamp", "datetime", "datetime utc", "time utc", "start", "start time", "start date", "from",
	"valid from", "period", "mtu", "date", "day",
}

// localTimes finds a header that says that its times are not in UTC.
var localTimes = lazy.Regexp(`(?i)\(.*\b(local|[cew]es?t|bst|[ecmp][sd]t)\b`)

// Options say how to read a file. The zero value suits most.
type Options struct {
	// Quantity helps to find the column, and bounds the values.
	Quantity protocol.Quantity
	// Column names the values, if the header does not show which they are.
	Column string
	// Zone is that of times that name none. It is UTC if nil.
	Zone      *time.Location
	DateOrder table.Order
}

// Load reads the series in a file.
func Load(path string, options Options) ([]protocol.RatePoint, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	points, err := ReadSeries(file, options)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return points, nil
}

type reading struct {
	line  int
	date  table.Date
	value float64
}

// ReadSeries reads a table of times and values, which may be gzipped, and returns them in order and per kWh. A row
// without a value is passed over.
func ReadSeries(source io.Reader, options Options) ([]protocol.RatePoint, error) {
	if !slices.Contains([]table.Order{"", table.DayFirst, table.MonthFirst}, options.DateOrder) {
		return nil, errors.New("--date-order must be dmy or mdy")
	}
	rows, err := open(source, timeNames)
	if err != nil {
		return nil, err
	}
	times := findColumn(rows, timeNames)
	if times == table.Absent {
		return nil, fmt.Errorf(`no column of %.200q holds the times; name it "time"`, rows.Header())
	}
	if name := rows.Header()[times]; localTimes().MatchString(name) && cmp.Or(options.Zone, time.UTC) == time.UTC {
		return nil, fmt.Errorf("the times in the column %.40q are local; name their zone with --zone", name)
	}
	// A date and a time of day may have a column each.
	days := table.Absent
	if column := findColumn(rows, []string{"date", "day"}); column != times {
		days = column
	}
	values, err := findValues(rows, options, times, days)
	if err != nil {
		return nil, err
	}
	calendar := table.Calendar{Order: options.DateOrder, Zone: options.Zone, DayNumbers: true}
	var readings []reading
	for row, err := range rows.Rows() {
		if err == nil {
			err = row.Check()
		}
		switch {
		case err != nil:
			return nil, err
		case len(readings) == maxRows:
			return nil, fmt.Errorf("it has over %d rows; pass a part of it", maxRows)
		case row.Missing(values.column) || row.IsSummary(0) || row.IsSummary(times):
			continue
		}
		when, _, _ := strings.Cut(row.Text(times), " - ") // of an interval, the start
		if strings.Index(when, ":") <= len("12") {        // a whole date needs no other column
			when = strings.TrimSpace(row.Text(days) + " " + when)
		}
		next := reading{line: row.Line}
		next.date, err = calendar.Parse(when)
		if err != nil {
			return nil, row.Wrap(times, err)
		}
		next.value, err = values.read(row)
		if err != nil {
			return nil, err
		}
		readings = append(readings, next)
	}
	return inOrder(readings, &calendar)
}

// inOrder resolves the readings' times and sorts them. It drops exact repeats, and refuses two values for one time. A
// local time that occurs twice when the clocks go back is taken first as the earlier instant, then as the later.
func inOrder(readings []reading, calendar *table.Calendar) ([]protocol.RatePoint, error) {
	if len(readings) == 0 {
		return nil, errors.New("it has no row with a value")
	}
	points := make([]protocol.RatePoint, 0, len(readings))
	seen := make(map[int64]reading, len(readings))
	times := make([][]time.Time, len(readings))
	for i, next := range readings {
		var err error
		times[i], err = calendar.Instants(next.date)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", next.line, err)
		}
	}
	if times[0][0].After(times[len(times)-1][0]) { // the newest is first
		slices.Reverse(readings)
		slices.Reverse(times)
	}
	for i, next := range readings {
		at := times[i][0]
		if _, taken := seen[at.Unix()]; taken { // when the clocks go back, the same local time comes again
			at = times[i][len(times[i])-1]
		}
		earlier, taken := seen[at.Unix()]
		if taken && earlier.value != next.value {
			return nil, fmt.Errorf("lines %d and %d give different values for %s; if the times are local, name "+
				"their zone with --zone", earlier.line, next.line, at.UTC().Format(time.RFC3339))
		}
		if !taken {
			seen[at.Unix()], points = next, append(points, protocol.RatePoint{Time: at.UTC(), Value: next.value})
		}
	}
	slices.SortFunc(points, func(a, b protocol.RatePoint) int { return a.Time.Compare(b.Time) })
	return points, nil
}
