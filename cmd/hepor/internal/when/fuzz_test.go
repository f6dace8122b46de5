package when

import (
	"testing"
	"time"
)

func FuzzNext(f *testing.F) {
	for _, text := range []string{"18:00", "tomorrow 7:30", "fri 17:00", "+90m", "2031-02-03 04:05"} {
		f.Add(text)
	}
	now := time.Date(2030, 3, 30, 12, 0, 0, 0, time.FixedZone("east", 3600))
	f.Fuzz(func(t *testing.T, text string) {
		at, err := Next(text, now)
		if err != nil {
			return
		}
		if _, err := at.MarshalJSON(); err != nil || text[0] == '+' && at.Before(now) {
			t.Errorf("%q became %v (%v)", text, at, err)
		}
	})
}
