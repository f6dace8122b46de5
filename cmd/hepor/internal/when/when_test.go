package when

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestNext(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	// A Saturday, on the eve of a day of 25 hours.
	now := time.Date(2030, 10, 26, 12, 0, 0, 0, berlin)
	for text, want := range map[string]time.Duration{
		"now": 0, "+90m": 90 * time.Minute, "now+1hour": time.Hour, "In 2 days": 48 * time.Hour,
		"18:00": 6 * time.Hour, "6:30 pm": 390 * time.Minute, "noon": 25 * time.Hour, "midnight": 12 * time.Hour,
		"8:00": 21 * time.Hour, "2:30": 870 * time.Minute, "Tomorrow": 12 * time.Hour, "today 9:00": -3 * time.Hour,
		"mon 12:00": 49 * time.Hour, "Saturday 11:00": 168 * time.Hour, "2030-10-27T12:00": 25 * time.Hour,
		"2030-10-26T12:00:00Z": 2 * time.Hour, "27.10.2030 12:00": 25 * time.Hour,
	} {
		if at, err := Next(text, now); err != nil || at.Sub(now) != want {
			t.Errorf("%q is %v away, want %v (%v)", text, at.Sub(now), want, err)
		}
	}
	for text, want := range map[string]string{
		"": "is not a time", "soon": "is not a time", "25:00": "is not a time", "+5": "unit",
		"01/02/2031": "day or the month", "2031-03-30 02:30": "Berlin",
	} {
		if _, err := Next(text, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want an error with %q", text, err, want)
		}
	}
}
