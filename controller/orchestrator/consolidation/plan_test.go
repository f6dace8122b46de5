package consolidation_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/protocol"
)

const (
	clock protocol.MHz = 2000
	day                = 24 * time.Hour
)

// task uses all its cores, has 1 GiB, and moves in 10 s for 500 J.
func task(id protocol.AttemptID, cores protocol.CPU, remaining time.Duration) consolidation.Task {
	work := consolidation.WorkOf(cores*protocol.Core, clock)
	return consolidation.Task{
		ID: id, Size: protocol.Resources{CPU: cores * protocol.Core, Memory: protocol.GiB},
		Demand: consolidation.Demand{Mean: work}, Latest: work, Remaining: remaining, Cost: 500, Takes: 10 * time.Second,
	}
}

func fixed(t consolidation.Task) consolidation.Task {
	t.Fixed = true
	return t
}

// host has 8 cores and 8 GiB, and draws 100 to 200 W.
func host(name protocol.HostName, tasks ...consolidation.Task) *consolidation.Host {
	capacity := protocol.Resources{CPU: 8 * protocol.Core, Memory: 8 * protocol.GiB}
	h := &consolidation.Host{
		Name: name, Cores: capacity.CPU, Clock: clock,
		Model: &protocol.PowerModel{Watts: protocol.Curve{100, 200}, OffWatts: 5},
		Tasks: tasks, Room: capacity, Open: true,
	}
	for i := range tasks {
		h.Room = h.Room.Minus(tasks[i].Size)
	}
	return h
}

func round(hosts ...*consolidation.Host) *consolidation.Round {
	return &consolidation.Round{
		Hosts: hosts, Budget: 100,
		Route: func(*consolidation.Task, *consolidation.Host) (consolidation.Route, bool) {
			return consolidation.Route{Platform: protocol.VM, Slowdown: 1}, true
		},
	}
}

func words(moves []consolidation.Move) string {
	var texts []string
	for _, move := range moves {
		texts = append(texts, fmt.Sprintf("%d>%s", move.Task.ID, move.To.Name))
	}
	return strings.Join(texts, " ")
}

// Each case changes a round in which the tasks 1 and 2 on a can join the fixed task 9 on b.
func TestPlan(t *testing.T) {
	type hosts struct {
		*consolidation.Round
		a, b *consolidation.Host
	}
	for _, c := range []struct {
		name   string
		change func(hosts)
		want   string
	}{
		{"the largest saving goes first", func(hosts) {}, "2>b 1>b"},
		{"room for one is room for none", func(h hosts) { h.b.Room.CPU = 2 * protocol.Core }, ""},
		{"memory counts as room", func(h hosts) { h.b.Room.Memory = protocol.GiB }, ""},
		{"a fixed task keeps the others", func(h hosts) { h.a.Tasks[0].Fixed = true }, ""},
		{"so does one that is cooling down", func(h hosts) { h.a.Tasks[0].CoolingDown = true }, ""},
		{"so does one that ends before it has arrived", func(h hosts) { h.a.Tasks[0].Remaining = time.Second }, ""},
		{"a cost that is never won back", func(h hosts) { h.a.Tasks[0].Cost = 1e8 }, ""},
		{"a host that would stay on", func(h hosts) { h.a.Needed = true }, ""},
		{"a closed target", func(h hosts) { h.b.Open = false }, ""},
		{"a wasteful target", func(h hosts) { h.b.Model.Watts = protocol.Curve{100, 2000} }, ""},
		{"no budget", func(h hosts) { h.Budget = 0 }, ""},
		{"drains only", func(h hosts) { h.DrainOnly = true }, ""},
		{"a drain takes what fits", func(h hosts) { h.a.Drained, h.b.Room.CPU = true, protocol.Core }, "2>b"},
		{"a drain ignores cooldown and cost", func(h hosts) {
			h.a.Drained, h.DrainOnly, h.a.Tasks[0].CoolingDown, h.a.Tasks[1].Cost = true, true, true, 1e8
		}, "1>b 2>b"},
		{"a drain keeps to the budget", func(h hosts) { h.a.Drained, h.Budget = true, 1 }, "1>b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			a, b := host("a", task(1, 2, time.Hour), task(2, 1, day)), host("b", fixed(task(9, 2, 2*day)))
			r := round(a, b)
			c.change(hosts{r, a, b})
			if got := words(consolidation.Plan(r)); got != c.want {
				t.Errorf("got the moves %q, want %q", got, c.want)
			}
		})
	}
}

func TestTheBudgetEndsARoundBetweenHosts(t *testing.T) {
	for budget, want := range map[int]int{2: 2, 3: 2, 4: 4} {
		r := round(host("a", task(1, 1, day), task(2, 1, day)), host("b", task(3, 1, day), task(4, 1, day)),
			host("c", fixed(task(9, 4, day))))
		r.Hosts[0].Open, r.Hosts[1].Open, r.Budget = false, false, budget
		if moves := consolidation.Plan(r); len(moves) != want {
			t.Errorf("a budget of %d gave %q", budget, words(moves))
		}
	}
}

func TestATargetIsNotGivenMoreThanItHolds(t *testing.T) {
	r := round(host("a", task(1, 5, day)), host("b", task(2, 5, day)), host("c", fixed(task(9, 3, day))))
	if moves := consolidation.Plan(r); len(moves) != 1 || moves[0].To.Name != "c" {
		t.Errorf("got %q, want one move to c", words(moves))
	}
}

func TestTheSavingIsTheIdleWattsOverTheStayLessTheCost(t *testing.T) {
	moves := consolidation.Plan(round(host("a", task(1, 2, 1010*time.Second)), host("b", fixed(task(9, 2, day)))))
	const want = (100-5)*1000 - 500
	if len(moves) != 1 || moves[0].Saving < want-1 || moves[0].Saving > want+1 {
		t.Errorf("got %+v, want a saving of %d J", moves, want)
	}
}

func TestAnOverloadedHostIsRelievedAndNoMore(t *testing.T) {
	r := round(host("a", task(1, 3, day), task(2, 3, day), task(3, 3, day)), host("b"))
	r.Oversubscribed = true
	if moves := consolidation.Plan(r); len(moves) != 1 || moves[0].Purpose != consolidation.ToRelieve {
		t.Errorf("got %+v, want one move for relief", moves)
	}
}

func TestOversubscribedHostsArePackedByMeanAndVariance(t *testing.T) {
	core := consolidation.WorkOf(protocol.Core, clock)
	for deviation, want := range map[consolidation.Work]string{0: "1>b", 10 * core: ""} {
		mover := task(1, 6, day)
		mover.Demand, mover.Latest = consolidation.Demand{Mean: core, Variance: float64(deviation * deviation)}, core
		r := round(host("a", mover), host("b", fixed(task(9, 4, day))))
		r.Oversubscribed, r.Hosts[1].Room.CPU = true, 12*protocol.Core
		if got := words(consolidation.Plan(r)); got != want {
			t.Errorf("a deviation of %v gave %q, want %q", deviation, got, want)
		}
	}
}
