package contracts

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func cores(count int) protocol.Resources {
	return protocol.Resources{CPU: protocol.CPU(count) * protocol.Core}
}

func minute(count int) state.Time { return state.Time(time.Duration(count) * time.Minute) }

// r430 is the server of the paper's section IV-A1.
func r430(name protocol.HostName) Host {
	return Host{
		Name: name, Capacity: cores(32), Pace: 1, Switching: 16_800,
		Model: &protocol.PowerModel{Watts: protocol.Curve{75.83, 272.25}, OffWatts: 8.81},
	}
}

func TestEq2AgainstArithmetic(t *testing.T) {
	h := r430("a")
	h.Spans = []Span{{End: minute(10), Held: cores(24)}}
	h.Booked = h.Booked.Plus(minute(20), minute(90), cores(8))
	if got := float64(h.coreWatts()); math.Abs(got-6.138125) > 1e-9 { // (272.25 - 75.83) / 32, the paper's 6.14
		t.Errorf("Eq. 1 gives %v W", got)
	}
	b := Board{Hosts: []Host{h}}
	r := Request{Each: cores(8), Tasks: 1}
	got := b.Energy(&Placement{Start: 0, End: minute(30), Seats: []Seat{r.seat(&b.Hosts[0], 1)}}, nil)

	// For 600 s each, the job has 8 of 32 cores in use, then 8 of 8, then 8 of 16.
	// Idle: 75.83 x 600 x (0.25 + 1 + 0.5) = 79,621.5 J. Dynamic: 6.138125 x 8 x 1,800 = 88,389 J.
	if math.Abs(float64(got)-168_010.5) > 1e-6 {
		t.Errorf("got %f J", float64(got))
	}
}

func TestNarrowTakesTheBalancedCandidateInAnyUnits(t *testing.T) {
	for _, scale := range []protocol.Joules{1e-3, 1, 1e9} {
		points := []Point{{0, 100 * scale}, {time.Hour, 90 * scale}, {2 * time.Hour, 55 * scale}, {6 * time.Hour, 50 * scale}}
		if got := Narrow(points); got != 2 {
			t.Errorf("with a scale of %g it took %v", float64(scale), points[got])
		}
	}
	if got := Narrow([]Point{{0, 2}, {time.Hour, 1}}); got != 1 {
		t.Error("of two equally near it took the dearer")
	}
}

func TestTheForecastOfOtherLoadDrawsAJobAndSharesItsIdleWatts(t *testing.T) {
	b := Board{Hosts: []Host{r430("a")}}
	r := Request{Each: cores(8), Tasks: 1, Duration: 30 * time.Minute, Latest: minute(360), EndBy: state.Never}
	r.Window = 6 * time.Hour
	alone := b.Cheapest(&r)
	aloneEnergy := b.Energy(&alone, nil)
	b.Forecast(minute(420), func(at state.Time) protocol.CPU {
		if at >= minute(120) {
			return 8 * protocol.Core
		}
		return 0
	})
	shared := b.Cheapest(&r)
	if saved := aloneEnergy - b.Energy(&shared, nil); alone.Start != 0 || shared.Start != minute(120) ||
		math.Abs(float64(saved)-75.83*900) > 1 {
		t.Errorf("it starts at %v, and with the forecast at %v, saving %v", alone.Start, shared.Start, saved)
	}
}

func TestNeighbours(t *testing.T) {
	sized := func(count int, duration time.Duration) protocol.SizedDuration {
		return protocol.SizedDuration{Cores: cores(count).CPU, Duration: protocol.Duration(duration)}
	}
	table := []protocol.SizedDuration{
		sized(1, 8*time.Hour), sized(3, 3*time.Hour), sized(4, 2*time.Hour), sized(8, 90*time.Minute), sized(16, time.Hour),
	}
	for name, c := range map[string]struct {
		spec   protocol.JobSpec
		wish   protocol.Flexibility
		learnt []protocol.SizedDuration
		want   []protocol.SizedDuration
	}{
		"unknown":  {},
		"declared": {wish: protocol.Flexibility{Durations: table}, want: []protocol.SizedDuration{table[1], table[3]}},
		"a gang keeps whole tasks": {
			spec: protocol.JobSpec{Cores: 2 * protocol.Core, Tasks: 2, Gang: true},
			wish: protocol.Flexibility{Durations: table}, want: []protocol.SizedDuration{table[3]},
		},
		"Amdahl": { // 0.5 + 0.5/4 = 0.625 of the serial time, against 0.75 and 0.5625
			wish: protocol.Flexibility{Serial: new(0.5)},
			want: []protocol.SizedDuration{sized(2, 72*time.Minute), sized(8, 54*time.Minute)},
		},
		"learnt, and this run half as long": {
			learnt: table, want: []protocol.SizedDuration{sized(3, 90*time.Minute), sized(8, 45*time.Minute)},
		},
	} {
		c.spec.Flexibility = &c.wish
		if c.spec.Cores == 0 {
			c.spec.Cores = 4 * protocol.Core
		}
		if got, _ := Neighbours(&c.spec, time.Hour, c.learnt); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

// A placement fits and keeps its bounds, whatever the rule, and Soonest misses no earlier minute at which one would.
func TestPlacementsFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b Board
		for i := range rapid.IntRange(1, 4).Draw(t, "hosts") {
			h := r430(protocol.HostName(rune('a' + i)))
			h.From = minute(rapid.IntRange(0, 3).Draw(t, "from"))
			for range rapid.IntRange(0, 6).Draw(t, "bookings") {
				start := rapid.IntRange(0, 90).Draw(t, "start")
				end := start + rapid.IntRange(1, 60).Draw(t, "length")
				h.Booked = h.Booked.Plus(minute(start), minute(end), cores(rapid.IntRange(1, 24).Draw(t, "held")))
			}
			b.Hosts = append(b.Hosts, h)
		}
		b.Arrivals = float64(rapid.IntRange(0, 5).Draw(t, "arrivals"))
		r := Request{
			Each: cores(rapid.IntRange(1, 16).Draw(t, "cores")), Tasks: rapid.IntRange(1, 8).Draw(t, "tasks"),
			Duration: time.Duration(rapid.IntRange(1, 50).Draw(t, "takes"))*time.Minute - time.Second,
			Latest:   minute(60), EndBy: minute(rapid.IntRange(30, 200).Draw(t, "deadline")), Window: time.Hour,
		}
		first := state.Never
		for start := state.Time(0); first == state.Never && start <= r.latest(r.durationAt(1)); start += minute(1) {
			slots := 0
			for i := range b.Hosts {
				slots += room(&r, &b.Hosts[i], start)
			}
			if slots >= r.Tasks {
				first = start
			}
		}
		soonest := b.Soonest(&r)
		if soonest.Exists() != (first != state.Never) || soonest.Exists() && soonest.Start != first {
			t.Fatalf("the soonest is %+v, and the first minute with room %v", soonest, first)
		}
		for _, p := range append(b.find(&r, paretoFront), soonest, b.Cheapest(&r)) {
			tasks := 0
			for _, seat := range p.Seats {
				tasks += seat.Tasks
				if room(&r, seat.Host, p.Start) < seat.Tasks {
					t.Fatalf("%+v does not fit", p)
				}
			}
			if p.Exists() != soonest.Exists() || p.Exists() && (tasks != r.Tasks || p.Start > r.Latest || p.End > r.EndBy) {
				t.Fatalf("%+v does not meet the request", p)
			}
		}
	})
}

// room counts the tasks that fit on a host from a start, without the search's code.
func room(r *Request, h *Host, start state.Time) int {
	if start < h.From {
		return 0
	}
	most := h.Booked.Before(h.Booked.After(start)).CPU
	for _, step := range h.Booked {
		if step.At > start && step.At < start.Add(r.durationAt(1)) {
			most = max(most, step.Held.CPU)
		}
	}
	return max(int((h.Capacity.CPU-most)/r.Each.CPU), 0)
}

// A review that saw a gain in the slot that a job has would move it for ever.
func TestAGangOnMixedHostsGainsNothingByStaying(t *testing.T) {
	var b Board
	for i, pace := range []float64{1, 1.1, 1.2, 1.3, 1.4, 2} {
		h := r430(protocol.HostName(rune('a' + i)))
		h.Pace, h.Asleep, h.Switching = pace, true, 500_000
		b.Hosts = append(b.Hosts, h)
	}
	r := Request{Each: cores(1), Tasks: 64, Duration: 10 * time.Minute, Latest: minute(60), EndBy: state.Never}
	r.Window = time.Hour
	p := b.Cheapest(&r)
	if exact, _ := b.rescore(&r, &p); p.score > exact*0.97 {
		t.Fatalf("the search's estimate, %g, is too near to %g for this test", p.score, exact)
	}
	if gain := b.Gain(&r, &p, &p); gain != 0 {
		t.Errorf("it gains %g", gain)
	}
}
