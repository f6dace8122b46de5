package core

import (
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func TestATaskDoesNotPayForForeignLoad(t *testing.T) {
	// In 10 s a host that idles at 50 W draws 900 J, while others use three cores.
	for used, want := range map[time.Duration]protocol.Millijoules{10 * time.Second: 600_000, 0: 500_000} {
		r := newRig(t, Options{})
		r.want(one)
		r.Observe(protocol.Conditions{Foreign: protocol.Resources{CPU: 3 * protocol.Core}})
		r.Account(Interval{Until: r.now + 10*time.Second, Energy: 900_000, Idle: 50_000},
			func(protocol.AttemptID) time.Duration { return used })
		if task, rest := r.Memory().Attempts[0].Energy.Total, r.Memory().Idle.Total; task != want || task+rest != 900_000 {
			t.Errorf("a task that used %v pays %v, and the host %v; want %v", used, task, rest, want)
		}
	}
}
