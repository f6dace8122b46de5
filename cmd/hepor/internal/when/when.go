// Package when reads a point in time as people type it on a command line or in a job file.
package when

import (
	"fmt"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// Examples completes the help of a flag that takes a time.
const Examples = `18:00, "tomorrow 7:30", "fri 17:00", 2030-01-31T08:00 or +90m`

// Next reads a time in now's zone: a date as the tables do, a time of day, which is the next such, either of them after
// today, tomorrow or a weekday, or a span from now. Days are counted on the calendar, so some have 23 or 25 hours. Of a
// time that comes twice as the clocks go back it takes the first that has not passed.
func Next(text string, now time.Time) (time.Time, error) {
	typed := strings.ToLower(strings.Join(strings.Fields(text), " "))
	if typed == "now" {
		return now, nil
	}
	for _, prefix := range []string{"now+", "now +", "+", "in "} {
		if rest, found := strings.CutPrefix(typed, prefix); found {
			var span protocol.Duration
			err := span.UnmarshalText([]byte(rest))
			return now.Add(span.Std()), err
		}
	}
	first, clock, _ := strings.Cut(typed, " ")
	days, step, named := daysUntil(first, now)
	if !named {
		clock = typed
		if !isClock(clock) {
			return instant(text, now)
		}
		step = 1
	}
	clock = strings.NewReplacer("noon", "12:00", "midnight", "0:00", "am", " AM", "pm", " PM").
		Replace(strings.ReplaceAll(clock, " ", ""))
	on := func(days int) (time.Time, error) {
		year, month, day := now.Date()
		date := time.Date(year, month, day+days, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
		return instant(strings.TrimSpace(date+" "+clock), now)
	}
	at, err := on(days)
	if err == nil && !at.After(now) {
		return on(days + step)
	}
	return at, err
}

func isClock(text string) bool {
	return text == "noon" || text == "midnight" || strings.Contains(text[:min(len(text), 3)], ":")
}

// daysUntil reads the name of a day, and returns how many days later it comes again.
func daysUntil(name string, now time.Time) (days, step int, named bool) {
	switch name {
	case "today":
		return 0, 0, true
	case "tomorrow":
		return 1, 0, true
	}
	for days := range 7 {
		weekday := strings.ToLower(((now.Weekday() + time.Weekday(days)) % 7).String())
		if len(name) >= 3 && strings.HasPrefix(weekday, name) {
			return days, 7, true
		}
	}
	return 0, 0, false
}

func instant(text string, now time.Time) (time.Time, error) {
	calendar := table.Calendar{Zone: now.Location()}
	date, err := calendar.Parse(strings.TrimSpace(text))
	if err != nil {
		return time.Time{}, fmt.Errorf("%.40q is not a time; write one such as %s", text, Examples)
	}
	if _, err := calendar.Time(date); err != nil {
		return time.Time{}, fmt.Errorf("%.40q could have the day or the month first; begin with the year", text)
	}
	instants, err := calendar.Instants(date)
	if err != nil {
		return time.Time{}, err
	}
	if instants[0].After(now) {
		return instants[0], nil
	}
	return instants[len(instants)-1], nil
}
