package autoscale

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/heporcloud/hepor/protocol"
)

const window = 30 * time.Minute

func hardware(kind string, capacity Load, idle, full protocol.Watts, boot time.Duration) Host {
	return Host{Kind: kind, Capacity: capacity, Share: 1, Slots: 1, Asleep: true, Delay: boot, Model: &protocol.PowerModel{
		Watts: protocol.Curve{idle, full}, Boot: protocol.Transition{Time: protocol.Duration(boot), Watts: full * 2 / 3},
	}}
}

// kinds are named by a host's first letter: big and efficient when full, small, old and wasteful, and small and hungry.
var kinds = map[byte]Host{
	'x': hardware("x86", 80, 76, 174, 10*time.Minute),
	'a': hardware("arm", 10, 6, 30, 2*time.Minute),
	'o': hardware("old", 80, 300, 600, time.Minute),
	'h': hardware("hungry", 10, 60, 90, time.Minute),
}

func host(name string) *Host {
	h := kinds[name[0]]
	h.Name = protocol.HostName(name)
	return &h
}

// round has replicas on the hosts that serve, and may wake the others. Its load holds throughout.
func round(load Load, serving, asleep string) *Round {
	r := &Round{CapacityNeed: Flat(window, load/0.8, Basis{Now: load}), Min: 1, Max: 20, Target: 0.8, MaxHeat: 0.9}
	for i, name := range strings.Fields(serving) {
		h := host(name)
		h.Asleep, h.Slots, h.Delay = false, 0, 0
		r.Replicas = append(r.Replicas, Replica{Task: i, Host: h})
	}
	for _, name := range strings.Fields(asleep) {
		r.Hosts = append(r.Hosts, host(name))
	}
	return r
}

// rising makes the load another from some minutes ahead on.
func (r *Round) rising(minutes int, load Load) *Round {
	for i := minutes; i < len(r.Need); i++ {
		r.Need[i] = load / 0.8
	}
	r.Keep = load / 0.8
	return r
}

func (r *Round) with(change func(*Round)) *Round {
	change(r)
	return r
}

func (d Decision) brief() string {
	var words []string
	for _, addition := range d.Add {
		words = append(words, "+"+string(addition.Host.Name))
		if addition.Replaces != nil {
			words = append(words, "for", string(addition.Replaces.Host.Name))
		}
	}
	for _, removal := range d.Remove {
		words = append(words, "-"+string(removal.Host.Name))
	}
	if d.Unmet != "" {
		words = append(words, "unmet")
	}
	return strings.Join(words, " ")
}

func TestPlan(t *testing.T) {
	swap, surge := func(r *Round) { r.Swap = true }, func(r *Round) { r.Surge = true }
	coming := func(task int) func(*Round) { return func(r *Round) { r.Replicas[task].Delay = 5 * time.Minute } }
	most := func(replicas int) func(*Round) { return func(r *Round) { r.Max = replicas } }
	for _, c := range []struct {
		name  string
		round *Round
		want  string
		// says is part of the reason.
		says string
	}{
		{"enough", round(60, "x1", "x2 a1"), "", ""},
		{"a rise that is still far off", round(60, "x1", "x2").rising(11, 120), "", ""},
		{"a rise a boot ahead", round(60, "x1", "x2").rising(10, 120), "+x2", "needs a capacity of 150 in 10 min"},
		{"a large rise takes the efficient host", round(60, "x1", "a1 o1 x2").rising(10, 120), "+x2", ""},
		{"a small rise takes the small host", round(60, "x1", "x2 a1").rising(2, 70), "+a1", ""},
		{"a slow host is passed over", round(60, "x1", "x2 a1 a2 a3").rising(2, 85), "+a1 +a2 +a3", ""},
		{"no second boot for one need", round(120, "x1 x2", "x3").with(coming(1)), "", ""},

		{"efficiency filter", round(75, "x1", "o1 x2"), "+x2", "1 too wasteful"},
		{"efficiency yields to an overload", round(100, "x1", "x2 o1"), "+o1", ""},
		{"performance filter", round(100, "x1", "a1 x2").with(most(2)), "+x2", "1 too slow"},
		{"thermal filter", round(70, "x1", "x2 x3").with(func(r *Round) { r.Hosts[0].Heat = 0.95 }), "+x3", "1 too hot"},
		{"heat breaks a tie", round(70, "x1", "x2 x3").with(func(r *Round) { r.Hosts[0].Heat = 0.8 }), "+x3", ""},

		{"a surge takes the fastest", round(70, "x1", "x2 a1 h1 o1").with(surge), "+o1", "o1 is the fastest"},
		{"a surge finds no host", round(70, "x1", "").with(surge), "unmet", "no host fits"},
		{"a surge at the maximum", round(70, "x1", "x2").with(surge).with(most(1)), "unmet", "its maximum of 1"},
		{"only a surge raises an alert", round(70, "x1", ""), "", ""},
		{"a larger host at the maximum", round(20, "a1", "a2 x1").with(most(1)), "+x1 for a1", ""},

		{"the least efficient goes first", round(100, "x1 o1 x2", ""), "-o1", "the other replicas have 160"},
		{"at night the large host goes", round(5, "x1 a1", ""), "-x1", ""},
		{"by day the small ones go", round(60, "a1 a2 x1", ""), "-a2 -a1", ""},
		{"the minimum stays", round(1, "x1 x2 x3", "").with(func(r *Round) { r.Min = 2 }), "-x3", ""},
		{"what the window needs stays", round(10, "x1 x2", "").rising(29, 100), "", ""},
		{"nothing goes before another serves", round(5, "x1 a1", "").with(coming(1)), "", ""},
		{"nothing goes in an update", round(5, "x1 x2", "").with(func(r *Round) { r.Busy = true }), "", ""},
		{"one that never comes", round(5, "x1 a1", "").with(coming(1)).with(func(r *Round) { r.Stalled = true }), "-a1", ""},

		{"a swap for the night", round(12, "x1", "x2 a1 a2 a3").with(swap), "+a1 +a2", "moving from x1 to a1 and 1 more"},
		{"no swap between plans", round(12, "x1", "a1 a2"), "", ""},
		{"a swap at the maximum", round(5, "x1", "a1").with(swap).with(most(1)), "+a1 for x1", ""},
		{"a swap of many for one", round(30, "h1 h2 h3 h4", "x1").with(swap), "+x1", "from h4 and 3 more to x1"},
		{"a swap that its boot outweighs", round(56, "a1 a2 a3 a4 a5 a6 a7", "x1").with(swap), "", ""},
		{"the same without the boot", round(56, "a1 a2 a3 a4 a5 a6 a7", "x1").with(swap).with(func(r *Round) {
			r.Hosts[0].Asleep = false
		}), "+x1", ""},
		{"no swap for a twin", round(12, "x1", "x2").with(swap), "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := Plan(c.round)
			if got := d.brief(); got != c.want || !strings.Contains(fmt.Sprint(d), c.says) {
				t.Errorf("got %q, want %q because %q: %v", got, c.want, c.says, d)
			}
		})
	}
}

// Whatever the fleet, a steady load leads to a set of replicas that no later round changes, and never through one that
// is too small or out of bounds.
func TestASteadyLoadSettles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var fleet []*Host
		for i, kind := range rapid.SliceOfN(rapid.SampledFrom([]rune("xaaoh")), 1, 12).Draw(t, "fleet") {
			h := host(fmt.Sprintf("%c%d", kind, i))
			h.Share, h.Needed = 1/float64(rapid.IntRange(1, 3).Draw(t, "slots")), rapid.Bool().Draw(t, "needed")
			h.Capacity *= Load(h.Share)
			fleet = append(fleet, h)
		}
		r := round(Load(rapid.IntRange(0, 300).Draw(t, "load")), "", "")
		r.Max, r.Swap, r.Hosts = rapid.IntRange(1, 12).Draw(t, "max"), true, fleet
		r.Replicas = []Replica{{Host: fleet[0]}}
		for step := 1; ; step++ {
			for _, h := range fleet {
				here := countByHost(r.Replicas)[h]
				h.Slots, h.Asleep, h.Delay = int(1/h.Share+0.5)-here, here == 0 && !h.Needed, 0
				if h.Asleep {
					h.Delay = h.Model.Boot.Time.Std()
				}
			}
			d, before := Plan(r), capacity(r.Replicas)
			if d.brief() == "" {
				break
			}
			leave := func(gone Replica) {
				r.Replicas = slices.DeleteFunc(r.Replicas, func(x Replica) bool { return x == gone })
			}
			for i, addition := range d.Add {
				addition.Host.Slots--
				if addition.Host.Slots < 0 {
					t.Fatalf("%s is overfilled by %s", addition.Host.Name, d.brief())
				}
				r.Replicas = append(r.Replicas, Replica{Task: 100*step + i, Host: addition.Host})
				if addition.Replaces != nil {
					leave(*addition.Replaces)
				}
			}
			for _, removal := range d.Remove {
				leave(removal.Replica)
			}
			if n := len(r.Replicas); n < r.Min || n > r.Max || !covers(capacity(r.Replicas), min(before, r.Keep)) || step > 50 {
				t.Fatalf("round %d, %s, leaves %d replicas with %v of %v", step, d.brief(), n, capacity(r.Replicas), r.Keep)
			}
		}
		room := slices.ContainsFunc(fleet, func(h *Host) bool { return h.Slots > 0 })
		if !covers(capacity(r.Replicas), r.Keep) && room && len(r.Replicas) < r.Max {
			t.Fatalf("it settled at %v of %v, with room left", capacity(r.Replicas), r.Keep)
		}
	})
}
