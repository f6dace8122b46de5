package protocol

import (
	"testing"
	"time"
)

func TestWindows(t *testing.T) {
	for _, test := range []struct {
		window, time string // 2024-01-01 is a Monday
		inside       bool
	}{
		{"mon-fri 08:00-18:00", "2024-01-01 08:00", true},
		{"mon-fri 08:00-18:00", "2024-01-01 18:00", false},
		{"Monday – Friday 8.30 - 18", "2024-01-05 08:30", true},
		{"mon-fri 08:00-18:00", "2024-01-06 12:00", false},
		{"fri 22:00-06:00", "2024-01-06 05:59", true},
		{"fri 22:00-06:00", "2024-01-05 05:59", false},
		{"sat-mon", "2024-01-07 23:59", true},
		{"sat, sun", "2024-01-01 00:00", false},
	} {
		var window Window
		if err := window.UnmarshalText([]byte(test.window)); err != nil {
			t.Fatal(err)
		}
		at, err := time.Parse("2006-01-02 15:04", test.time)
		if err != nil || (Hours{window}).Contains(at) != test.inside {
			t.Errorf("%s in %q: want %t", test.time, test.window, test.inside)
		}
	}
	checkParser(t, map[string]Window{}, map[string]string{
		"": "weekly window", "s": "weekly window", "mon 25:00-26:00": "weekly window", "mon 08:00": "weekly window",
	})
}
