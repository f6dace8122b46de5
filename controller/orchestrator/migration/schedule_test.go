package migration

import (
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
)

func fleet(size int) (hosts []*Host) {
	for range size {
		hosts = append(hosts, &Host{})
	}
	return hosts
}

func TestARoundTakesEveryHostOnceAndRoundsMixThem(t *testing.T) {
	var s schedule
	hosts, met := fleet(2501), map[*Host]bool{}
	for round := range 80 {
		seen := map[*Host]int{}
		for s.rounds == round {
			sector := s.nextSector(hosts, s.at, roundPeriod)
			together := slices.Contains(sector, hosts[0])
			for _, h := range sector {
				seen[h]++
				met[h] = met[h] || together
			}
			if len(sector) > sectorSize*5/4 {
				t.Fatalf("a sector has %d hosts", len(sector))
			}
		}
		if slices.ContainsFunc(hosts, func(h *Host) bool { return seen[h] != 1 }) {
			t.Fatalf("round %d does not take each host once", round)
		}
	}
	if at := slices.IndexFunc(hosts, func(h *Host) bool { return !met[h] }); at >= 0 {
		t.Errorf("the first host never shared a sector with number %d", at)
	}
}

func TestARequestDuringARoundBringsAnotherAfterTheGap(t *testing.T) {
	for requested, want := range map[bool]time.Duration{false: roundPeriod, true: roundGap} {
		s, hosts := schedule{at: state.Time(time.Hour)}, fleet(2501)
		s.nextSector(hosts, s.at, roundPeriod)
		if requested {
			s.request(s.last)
		}
		for s.rounds == 0 {
			s.nextSector(hosts, s.at, roundPeriod)
		}
		if got := s.at.Sub(s.last); got != want {
			t.Errorf("requested %v: the next round comes after %v, want %v", requested, got, want)
		}
	}
}
