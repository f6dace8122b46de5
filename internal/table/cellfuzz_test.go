package table

import (
	"math"
	"strconv"
	"testing"
	"time"
)

func FuzzDate(f *testing.F) {
	for _, text := range []string{
		"2024-03-31T02:30:00+02:00", "13/02/2024 1:30 PM", "27.10.2024 02:30", "1711848600", "45382.5", "3 Feb 2024",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		calendar := Calendar{Order: DayFirst, DayNumbers: true}
		date, err := calendar.Parse(text)
		if err != nil {
			return
		}
		at, err := calendar.Time(date)
		if err != nil {
			return
		}
		written := at.UTC().Format(time.RFC3339Nano)
		date, err = calendar.Parse(written)
		if err != nil {
			t.Fatalf("%q became %s: %v", text, written, err)
		}
		if again, err := calendar.Time(date); err != nil || !again.Equal(at) {
			t.Errorf("%q became %s, and then %v (%v)", text, written, again, err)
		}
	})
}

func FuzzNumber(f *testing.F) {
	for _, text := range []string{"1.060,5", "1,060.5", "1 060", "-2e3", "NaN", "1e999"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := ParseNumber(text)
		if err != nil {
			return
		}
		again, err := ParseNumber(strconv.FormatFloat(value, 'f', -1, 64))
		if err != nil || again != value || math.IsInf(value, 0) {
			t.Errorf("%q became %v, and then %v (%v)", text, value, again, err)
		}
	})
}
