package slurm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const day = 24 * time.Hour

// parseLimit reads a time limit. Like Slurm it rounds up to a minute.
func parseLimit(text string) (protocol.Duration, error) {
	if slices.Contains([]string{"infinite", "unlimited", "-1"}, strings.ToLower(text)) {
		return 0, nil
	}
	bad := errors.New("write minutes, M:S, H:M:S, D-H, D-H:M or D-H:M:S, of up to 100 years")
	days, clock, hasDays := strings.Cut(text, "-")
	parts, units := strings.Split(text, ":"), []int{60, 1}
	if hasDays {
		parts, units = append([]string{days}, strings.Split(clock, ":")...), []int{86400, 3600, 60, 1}
	} else if len(parts) == 3 {
		units = []int{3600, 60, 1}
	}
	seconds := 0
	for i, part := range parts {
		number, ok := natural(part)
		if !ok || i >= len(units) {
			return 0, bad
		}
		seconds += number * units[i]
	}
	if seconds > 100*366*86400 {
		return 0, bad
	}
	return protocol.Duration(time.Duration((seconds+59)/60) * time.Minute), nil
}

// Clock writes a duration as squeue does.
func Clock(d time.Duration) string {
	seconds := int(max(d, 0) / time.Second)
	switch {
	case d >= day:
		return fmt.Sprintf("%d-%02d:%02d:%02d", seconds/86400, seconds/3600%24, seconds/60%60, seconds%60)
	case d >= time.Hour:
		return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	}
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}

// parseMemory reads a size, in which every unit is a power of 1024 and the default is M. It rounds up to that.
func parseMemory(text string) (protocol.Bytes, error) {
	digits := strings.TrimRight(text, "KMGTBIkmgtbi")
	number, ok := natural(digits)
	unit := protocol.Bytes(0)
	for i, letter := range []string{"K", "M", "G", "T"} {
		if slices.Contains([]string{letter, letter + "B", letter + "IB"}, strings.ToUpper(text[len(digits):])) {
			unit = protocol.KiB << (10 * i)
		}
	}
	if digits == text {
		unit = protocol.MiB
	}
	if !ok || unit == 0 || protocol.Bytes(number) > 64*protocol.TiB/unit {
		return 0, errors.New("write a whole number of megabytes, or one with K, M, G or T, up to 64T")
	}
	return (protocol.Bytes(number)*unit + protocol.MiB - 1) / protocol.MiB * protocol.MiB, nil
}

// parseCount reads a number from 1 on, in which k stands for 1024.
func parseCount(text string) (int, error) {
	digits, thousands := strings.CutSuffix(strings.ToLower(text), "k")
	number, ok := natural(digits)
	if thousands {
		number *= 1024
	}
	if !ok || number < 1 || number > protocol.MaxTasks {
		return 0, fmt.Errorf("write a whole number from 1 to %d", protocol.MaxTasks)
	}
	return number, nil
}

// ParseBegin reads a time as --begin does, in the zone of now. A time of day or a date without a year is the next such.
func ParseBegin(text string, now time.Time) (time.Time, error) {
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
	number, ok := natural(digits)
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
				if date = date.AddDate(now.Year(), 0, 0); date.YearDay() < now.YearDay() {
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
