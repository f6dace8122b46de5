package protocol

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/lazy"
)

// Duration is a time.Duration that is a number of seconds in JSON, and text with a unit in YAML and flags.
type Duration time.Duration

// Std returns d as a time.Duration.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String writes d exactly and without zero parts, such as 1h30m.
func (d Duration) String() string {
	text := d.Std().String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// About writes d for people, rounded, such as "3 s" or "2.5 h".
func (d Duration) About() string {
	switch t := d.Std(); {
	case t < 950*time.Millisecond:
		return fmt.Sprintf("%.1f s", max(t, 0).Seconds())
	case t < 3*time.Minute:
		return fmt.Sprintf("%.0f s", t.Seconds())
	case t < 2*time.Hour:
		return fmt.Sprintf("%.0f min", t.Minutes())
	case t < 48*time.Hour:
		return fmt.Sprintf("%.1f h", t.Hours())
	default:
		return fmt.Sprintf("%.1f days", t.Hours()/24)
	}
}

// MarshalJSON writes seconds, exactly.
func (d Duration) MarshalJSON() ([]byte, error) { return appendFixed(nil, int64(d), 9), nil }

// MarshalYAML writes text with units.
func (d Duration) MarshalYAML() (any, error) { return d.String(), nil }

// UnmarshalJSON reads seconds, and so all that MarshalJSON writes.
func (d *Duration) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	nanoseconds, ok := parseFixed(string(data), 9)
	if !ok {
		return fmt.Errorf("%.40s is not a number of seconds, or is over the limit of 50 years", data)
	}
	*d = Duration(nanoseconds)
	return nil
}

var (
	clockTime    = lazy.Regexp(`^(?:(\d+)-)?(\d+):(\d\d):(\d\d)$`)
	durationPart = lazy.Regexp(`^(\d+(?:\.\d+)?) *([a-zµ]+) *`)
	timeUnits    = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": 24 * time.Hour, "day": 24 * time.Hour,
		"w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour,
	}
)

// UnmarshalText reads 90s, 1h30m, "2 days" or [D-]HH:MM:SS. A bare number other than 0 is refused, and so is 10:30,
// since tools disagree on what they mean.
func (d *Duration) UnmarshalText(text []byte) error {
	rest, err := decimal(strings.ToLower(string(text)))
	if err != nil {
		return err
	}
	if part := clockTime().FindStringSubmatch(rest); part != nil {
		rest = fmt.Sprintf("0%sd%sh%sm%ss", part[1], part[2], part[3], part[4])
	}
	if rest == "0" {
		rest = "0s"
	}
	var total float64
	for first := true; first || rest != ""; first = false {
		part := durationPart().FindStringSubmatch(rest)
		if part == nil {
			return fmt.Errorf("%q is not a duration with a unit; write one such as 90s, 1h30m, 2d or 01:30:00", text)
		}
		unit, known := timeUnits[part[2]]
		if !known {
			unit, known = timeUnits[strings.TrimSuffix(part[2], "s")]
		}
		count, err := strconv.ParseFloat(part[1], 64)
		if !known || err != nil {
			return fmt.Errorf("%q in %q is not a unit of time; use s, m, h or d", part[2], text)
		}
		total, rest = total+count*float64(unit), rest[len(part[0]):]
	}
	if total > float64(MaxDuration) {
		return fmt.Errorf("%q is longer than 50 years", text)
	}
	*d = Duration(math.Round(total))
	return nil
}
