package slurm

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func FuzzHostList(f *testing.F) {
	for _, list := range []string{"n[1-3,07-10],gpu1", "rack[1-2]-n[01-02]", "a,b"} {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		hosts, err := ExpandHosts(list)
		if err != nil || slices.ContainsFunc(hosts, func(h string) bool { return h == "" || strings.ContainsAny(h, "[]") }) {
			return
		}
		short := CompressHosts(hosts)
		if again, err := ExpandHosts(short); err != nil || !slices.Equal(again, hosts) {
			t.Errorf("%q became %q, which is %.200q (%v)", list, short, again, err)
		}
	})
}

func FuzzBegin(f *testing.F) {
	for _, text := range []string{"now+1hour", "now+90", "teatime", "16:00", "2031-01-20T12:34:00", "01/20/31"} {
		f.Add(text)
	}
	now := time.Date(2030, 3, 30, 12, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		at, err := parseBegin(text, now)
		if err != nil {
			return
		}
		if _, err := at.MarshalJSON(); err != nil || strings.HasPrefix(text, "now+") && at.Before(now) {
			t.Errorf("%q became %v (%v)", text, at, err)
		}
	})
}
