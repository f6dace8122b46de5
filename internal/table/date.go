package table

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/lazy"
)

// Order says how to read a date such as 01/02/2024.
type Order string

// The orders of day and month.
const (
	DayFirst   Order = "dmy"
	MonthFirst Order = "mdy"
)

// Calendar parses the dates of one file. One date such as 13/02/2024 decides the order of day and month for all others,
// so call Parse for every date before calling Time for any.
type Calendar struct {
	// Order is empty until it is given or a date shows it.
	Order Order
	// Zone is the zone in which Instants reads a time that names none. It is UTC if nil.
	Zone *time.Location
	// DayNumbers admits a spreadsheet's count of days, which is what a date becomes when its cell loses its format.
	DayNumbers bool
}

// Date is a date and time whose day and month may not yet be told apart. The zero value is no date.
type Date struct {
	// time is the reading with the day first, if there are two.
	time      time.Time
	ambiguous bool
	// zoned is set if the text named its zone.
	zoned bool
}

// IsZero reports whether d is no date.
func (d Date) IsZero() bool { return d.time.IsZero() }

const sortable = "2006-01-02T15:04:05"

var (
	dateAndClock = lazy.Regexp(`^(.*?)(?:(?:T|,? +)(\d{1,2}:\d\d.*))?$`)
	yearLast     = lazy.Regexp(`^(\d{1,2})([-/.])(\d{1,2})[-/.](\d{4}|\d\d)$`)
	dateLayouts  = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06",
		"Jan 2, 2006", "January 2, 2006", "Jan 2 2006",
	}
	clockLayouts = []string{
		"15:04:05", "15:04", "15:04:05Z07:00", "15:04:05Z0700", "15:04:05 Z07:00", "15:04:05 Z0700", "15:04:05 UTC",
		"15:04Z07:00", "15:04 Z07:00", "15:04 UTC", "15:04:05Z07", "3:04:05 PM", "3:04 PM",
	}
)

// Parse reads a date in a common spelling, with or without a time of day, or a Unix time. A time without a zone is
// taken as UTC, which keeps its hour of the day.
func (c *Calendar) Parse(text string) (Date, error) {
	parsed, err := time.ParseInLocation(sortable, text, time.UTC)
	date := Date{time: parsed}
	if err != nil {
		date, err = c.parseOther(text)
		if err != nil {
			return Date{}, err
		}
	}
	if year := date.time.Year(); year < 1971 || year > 2200 {
		return Date{}, notADate(text)
	}
	return date, nil
}

func notADate(text string) error {
	return fmt.Errorf("%.40q is not a date from 1971 to 2200; write one such as 2024-02-01T13:30:00", text)
}

func (c *Calendar) parseOther(text string) (Date, error) {
	if days, err := parseNumber(text, false); c.DayNumbers && err == nil && days > 30_000 && days < 100_000 {
		const daysTo1970 = 25569
		return Date{time: time.Unix(int64(math.Round((days-daysTo1970)*86400)), 0).UTC()}, nil
	}
	if unix, err := strconv.ParseUint(text, 10, 33); err == nil {
		return Date{time: time.Unix(int64(unix), 0).UTC(), zoned: true}, nil
	}
	part := dateAndClock().FindStringSubmatch(strings.ToUpper(text))
	if part == nil {
		return Date{}, notADate(text)
	}
	day, ambiguous, err := c.yearFirst(part[1])
	if err != nil {
		return Date{}, err
	}
	date, isDate := firstMatch(dateLayouts, day)
	clock, isClock := firstMatch(clockLayouts, cmp.Or(part[2], "00:00"))
	if !isDate || !isClock {
		return Date{}, notADate(text)
	}
	zoned := strings.ContainsAny(part[2], "ZU+-")
	return Date{time: atClock(date.Year(), date.Month(), date.Day(), clock), ambiguous: ambiguous, zoned: zoned}, nil
}

// yearFirst rewrites a date of three numbers that ends in its year, and learns the file's order from it.
func (c *Calendar) yearFirst(text string) (_ string, ambiguous bool, _ error) {
	part := yearLast().FindStringSubmatch(text)
	if part == nil {
		return text, false, nil
	}
	day, month, year := part[1], part[3], part[4]
	if len(year) == 2 {
		year = "20" + year
	}
	first, _ := strconv.Atoi(day) // the pattern admits only digits
	second, _ := strconv.Atoi(month)
	var shown Order
	switch {
	case second > 12:
		shown, day, month = MonthFirst, month, day
	case first > 12 || part[2] == "." && c.Order == "": // nobody writes the month first between dots
		shown = DayFirst
	}
	if shown != "" && c.Order != "" && shown != c.Order {
		return "", false, fmt.Errorf("%q is in the order %s, and the other dates are read as %s; spell them all alike",
			text, shown, c.Order)
	}
	c.Order = cmp.Or(c.Order, shown)
	return year + "-" + month + "-" + day, shown == "" && first != second, nil
}

func firstMatch(layouts []string, text string) (time.Time, bool) {
	for _, layout := range layouts {
		if parsed, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return parsed, true
		}
	}
	return time.Time{}, false
}

func atClock(year int, month time.Month, day int, clock time.Time) time.Time {
	hour, minute, second := clock.Clock()
	return time.Date(year, month, day, hour, minute, second, clock.Nanosecond(), clock.Location())
}

// Time returns the time of a date. It fails if the date has two readings and nothing has settled the order.
func (c *Calendar) Time(d Date) (time.Time, error) {
	if !d.ambiguous || c.Order == DayFirst {
		return d.time, nil
	}
	swapped := atClock(d.time.Year(), time.Month(d.time.Day()), int(d.time.Month()), d.time)
	if c.Order == MonthFirst {
		return swapped, nil
	}
	const layout = "2 January 2006"
	return time.Time{}, fmt.Errorf("a date could be %s or %s, and no other date shows which",
		d.time.Format(layout), swapped.Format(layout))
}

// Instants returns the times that a date may mean in the calendar's Zone, earliest first. There are two in the hour
// that is repeated when the clocks go back, and a time that they skip is refused.
func (c *Calendar) Instants(d Date) ([]time.Time, error) {
	clock, err := c.Time(d)
	if err != nil {
		return nil, fmt.Errorf("%w; pass --date-order dmy or mdy", err)
	}
	if d.zoned || c.Zone == nil {
		return []time.Time{clock}, nil
	}
	var instants []time.Time
	for _, near := range []time.Time{clock.AddDate(0, 0, -1), clock.AddDate(0, 0, 1)} {
		_, offset := near.In(c.Zone).Zone()
		instant := clock.Add(-time.Duration(offset) * time.Second)
		if _, then := instant.In(c.Zone).Zone(); then == offset && !slices.ContainsFunc(instants, instant.Equal) {
			instants = append(instants, instant)
		}
	}
	if instants == nil {
		return nil, fmt.Errorf("the clocks of %s skip %s; are the times in UTC?", c.Zone, clock.Format(time.DateTime))
	}
	return instants, nil
}
