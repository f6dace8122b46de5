package slurm

import (
	"errors"
	"strings"
	"time"
)

// parseBegin reads a time as --begin does, in the zone of now. A time of day or a date without a year is the next such.
func parseBegin(text string, now time.Time) (time.Time, error) {
	bad := errors.New("write a time such as 16:00, now+2hours, tomorrow or 2030-01-20T12:30")
	text = strings.ToLower(strings.TrimSpace(text))
	if offset, relative := strings.CutPrefix(strings.ReplaceAll(text, " ", ""), "now"); relative {
		delay, ok := parseOffset(offset)
		if !ok {
			return now, bad
		}
		return now.Add(delay), nil
	}
	date, rest, dated := cutDate(text, now)
	rest = strings.NewReplacer("midnight", "0:00", "elevenses", "11:00", "noon", "12:00", "fika", "15:00",
		"teatime", "16:00").Replace(rest)
	if clock, tomorrow := strings.CutSuffix(rest, "tomorrow"); tomorrow && !dated {
		date, rest, dated = now.AddDate(0, 0, 1), clock, true
	}
	rest = strings.TrimLeft(rest, "t-, ")
	clock, ok := parseClock(strings.ReplaceAll(rest, " ", ""))
	if !ok || rest == "" && !dated {
		return now, bad
	}
	begin := time.Date(date.Year(), date.Month(), date.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0,
		now.Location())
	if !dated && begin.Before(now) {
		begin = begin.AddDate(0, 0, 1)
	}
	return begin, nil
}

func parseOffset(text string) (time.Duration, bool) {
	if text == "" {
		return 0, true
	}
	digits := strings.TrimRight(text[1:], "abcdefghijklmnopqrstuvwxyz")
	number, ok := parseNatural(digits)
	for i, name := range []string{"seconds", "minutes", "hours", "days", "weeks"} {
		if unit := []time.Duration{time.Second, time.Minute, time.Hour, day, 7 * day}[i]; ok && text[0] == '+' &&
			strings.HasPrefix(name, text[1+len(digits):]) && time.Duration(number) < 100*366*day/unit {
			return time.Duration(number) * unit, true
		}
	}
	return 0, false
}

// cutDate returns today if the text starts with no date.
func cutDate(text string, now time.Time) (date time.Time, rest string, found bool) {
	for days, word := range []string{"today", "tomorrow"} {
		if rest, found := strings.CutPrefix(text, word); found {
			return now.AddDate(0, 0, days), rest, true
		}
	}
	for _, layout := range []string{"2006-01-02", "01/02/06", "01.02.06", "010206", "01/02", "01.02", "0102"} {
		if date, err := time.Parse(layout, text[:min(len(layout), len(text))]); err == nil {
			if date.Year() == 0 {
				date = date.AddDate(now.Year(), 0, 0)
				if date.YearDay() < now.YearDay() {
					date = date.AddDate(1, 0, 0)
				}
			}
			return date, text[len(layout):], true
		}
	}
	return now, text, false
}

func parseClock(text string) (time.Time, bool) {
	for _, layout := range []string{"", "15:04", "15:04:05", "3pm", "3:04pm", "3:04:05pm"} {
		if clock, err := time.Parse(layout, text); err == nil {
			return clock, true
		}
	}
	return time.Time{}, false
}
