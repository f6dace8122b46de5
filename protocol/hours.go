package protocol

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/lazy"
)

// Window is a weekly stretch of local time, written as "mon-fri 08:00-18:00", "sat,sun" or "22:00-06:00". One that
// passes midnight belongs to the day on which it starts.
type Window struct {
	days     [7]bool
	from, to time.Duration
}

// Hours is a set of windows.
type Hours []Window

const day = 24 * time.Hour

var (
	dayNames  = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}
	timeRange = lazy.Regexp(`(\d\d?)(?:[:.]([0-5]\d))? *- *(\d\d?)(?:[:.]([0-5]\d))?$`)
)

// Contains reports whether the local time t lies in one of the windows.
func (h Hours) Contains(t time.Time) bool {
	hour, minute, _ := t.Clock()
	clock := time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute
	today, yesterday := t.Weekday(), (t.Weekday()+6)%7
	return slices.ContainsFunc(h, func(w Window) bool {
		if w.from < w.to {
			return w.days[today] && clock >= w.from && clock < w.to
		}
		return w.days[today] && clock >= w.from || w.days[yesterday] && clock < w.to
	})
}

func (w Window) String() string {
	var days []string
	for i := range dayNames {
		if weekday := (i + 1) % 7; w.days[weekday] {
			days = append(days, dayNames[weekday][:3])
		}
	}
	clock := func(d time.Duration) string { return fmt.Sprintf("%02d:%02d", d/time.Hour, d%time.Hour/time.Minute) }
	if len(days) == len(dayNames) {
		return clock(w.from) + "-" + clock(w.to)
	}
	return strings.Join(days, ",") + " " + clock(w.from) + "-" + clock(w.to)
}

// MarshalText writes the window as it is typed.
func (w Window) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText reads days, a range of times, or both.
func (w *Window) UnmarshalText(text []byte) error {
	const maxText = 200
	refusal := Invalid.Errorf(`%.80q is not a weekly window; write one such as "mon-fri 08:00-18:00"`, text)
	if len(text) > maxText {
		return refusal
	}
	days := strings.ToLower(strings.TrimSpace(strings.ReplaceAll(string(text), "–", "-")))
	read := Window{to: day}
	if part := timeRange().FindStringSubmatch(days); part != nil {
		days = strings.TrimSpace(strings.TrimSuffix(days, part[0]))
		if days == "" {
			days = "mon-sun"
		}
		read.from, read.to = timeOfDay(part[1], part[2]), timeOfDay(part[3], part[4])
		if read.from >= day || read.to > day {
			return refusal
		}
	}
	for span := range strings.SplitSeq(days, ",") {
		firstName, lastName, isRange := strings.Cut(span, "-")
		if !isRange {
			lastName = firstName
		}
		first, last := weekday(firstName), weekday(lastName)
		if first < 0 || last < 0 {
			return refusal
		}
		read.days[last] = true
		for ; first != last; first = (first + 1) % 7 {
			read.days[first] = true
		}
	}
	*w = read
	return nil
}

func timeOfDay(hours, minutes string) time.Duration {
	return time.Duration(numberOr(hours, 0))*time.Hour + time.Duration(numberOr(minutes, 0))*time.Minute
}

func weekday(name string) int {
	name = strings.TrimSpace(name)
	return slices.IndexFunc(dayNames, func(full string) bool { return len(name) >= 2 && strings.HasPrefix(full, name) })
}
