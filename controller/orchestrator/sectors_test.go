package orchestrator

import (
	"slices"
	"testing"

	"github.com/heporcloud/hepor/controller/state"
)

func TestARoundTakesEveryHostOnceAndRoundsMixThem(t *testing.T) {
	o := &Orchestrator{state: state.New()}
	for range 2501 {
		o.hosts = append(o.hosts, &Host{})
	}
	met := map[*Host]bool{}
	for round := range 80 {
		seen := map[*Host]int{}
		for o.moves.rounds == round {
			sector := o.nextSector()
			together := slices.Contains(sector, o.hosts[0])
			for _, h := range sector {
				seen[h]++
				met[h] = met[h] || together
			}
			if len(sector) > sectorSize*5/4 {
				t.Fatalf("a sector has %d hosts", len(sector))
			}
		}
		if slices.ContainsFunc(o.hosts, func(h *Host) bool { return seen[h] != 1 }) {
			t.Fatalf("round %d does not take each host once", round)
		}
	}
	if at := slices.IndexFunc(o.hosts, func(h *Host) bool { return !met[h] }); at >= 0 {
		t.Errorf("the first host never shared a sector with number %d", at)
	}
}
