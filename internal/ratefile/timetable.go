package ratefile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// Zone returns the zone of a name such as Europe/Berlin, or UTC for none.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // which would be another zone on each machine
		return nil, fmt.Errorf("the time zone %.64q is unknown; write one such as Europe/Berlin", name)
	}
	return zone, nil
}

var (
	dayNames   = []string{"days", "day", "weekdays", "weekday", "when", "window"}
	hourNames  = []string{"hours", "time", "times"}
	startNames = []string{"from", "start", "start time"}

	everyDay = strings.NewReplacer("weekdays", "mon-fri", "weekday", "mon-fri", "weekends", "sat,sun",
		"weekend", "sat,sun", "every day", "mon-sun", "daily", "mon-sun", "all", "mon-sun", " to ", "-", ";", ",")
)

// ReadTimetable reads a table of days, times of day and values. Days and times may share a column, and either may be
// left out.
func ReadTimetable(source io.Reader, options Options) ([]protocol.WeeklyRate, error) {
	rows, err := open(source, slices.Concat(dayNames, hourNames, startNames))
	if err != nil {
		return nil, err
	}
	days, hours := findColumn(rows, dayNames), findColumn(rows, hourNames)
	from, until := findColumn(rows, startNames), findColumn(rows, endNames)
	if (from == table.Absent) != (until == table.Absent) {
		return nil, fmt.Errorf(`the columns %.200q need both "from" and "to", or else "hours"`, rows.Header())
	}
	values, err := findValues(rows, options, days, hours, from)
	if err != nil {
		return nil, err
	}
	var lines []protocol.WeeklyRate
	for row, err := range rows.Rows() {
		if err == nil {
			err = row.Check()
		}
		if err != nil {
			return nil, err
		}
		if row.IsSummary(0) {
			continue
		}
		if days != table.Absent && row.Text(days) == "" { // it could mean the days above, or all days
			return nil, row.Wrap(days, errors.New(`the cell is empty; name the days, or write "daily"`))
		}
		when := row.Text(days) + " " + row.Text(hours)
		if row.Text(from)+row.Text(until) != "" {
			when += timeOfDay(row.Text(from)) + "-" + timeOfDay(row.Text(until))
		}
		var line protocol.WeeklyRate
		line.When, err = Window(when)
		if err != nil {
			return nil, row.Wrap(table.Absent, err)
		}
		line.Value, err = values.read(row)
		if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return nil, errors.New("it has no row with a value")
	}
	return lines, nil
}

// Window reads a protocol.Window, also with words such as "weekdays".
func Window(text string) (window protocol.Window, err error) {
	err = window.UnmarshalText([]byte(everyDay.Replace(strings.ToLower(strings.TrimSpace(text)))))
	return window, err
}

// timeOfDay undoes what a spreadsheet makes of a time that was typed as 8:00.
func timeOfDay(text string) string {
	for _, layout := range []string{"15:04:05", "3:04:05 PM", "3:04 PM", "3:04PM", "3 PM", "3PM"} {
		if clock, err := time.Parse(layout, strings.ToUpper(text)); err == nil && clock.Second() == 0 {
			return clock.Format("15:04")
		}
	}
	if text == "24:00:00" {
		return "24:00"
	}
	return text
}
