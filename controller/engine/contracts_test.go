package engine_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// contract plays the verbs about execution contracts.
func (l line) contract(verb string) bool {
	w := l.w
	switch verb {
	case "flexible": // flexible RUNTIME submits in one step
		w.request("ada", &state.Submit{Submission: l.flexible(protocol.LeastEnergy)})
	case "quote": // quote NAME RUNTIME
		id := l.words[0]
		l.words = l.words[1:]
		quote := w.quote(protocol.QuoteID(id), l.flexible(protocol.Balance))
		for i := range quote.Offers {
			w.say("? %s", w.offerWords(&quote.Offers[i].Promise))
		}
	case "accept": // accept NAME NUMBER
		w.request("ada", &state.Accept{Quote: protocol.QuoteID(l.words[0]), Offer: w.number(l.words[1]) - 1})
	case "rates": // rates price|carbon VALUE... gives one for each step from the scenario's start on
		step, extend := l.time("step").Std(), &state.ExtendTariff{Quantity: protocol.Quantity(l.words[0])}
		for i, value := range l.words[1:] {
			extend.Points = append(extend.Points,
				protocol.RatePoint{Time: began.Add(time.Duration(i) * step), Value: float64(w.number(value))})
		}
		w.request("admin", extend)
		w.run(10 * time.Millisecond)
	default:
		return false
	}
	return true
}

// flexible makes a job that declares its true runtime, or what says= gives.
func (l line) flexible(goal protocol.Goal) state.Submission {
	spec := protocol.JobSpec{
		Name: l.option("name", "work"), Command: []string{l.words[0], "none"}, Tasks: l.w.number(l.option("tasks", "1")),
		Gang: l.flag("gang"), TimeLimit: l.time("limit"),
	}
	l.parse(l.option("cores", "1"), &spec.Cores)
	if host := l.option("on", ""); host != "" {
		spec.Hosts = []protocol.HostName{protocol.HostName(host)}
	}
	wish := &protocol.Flexibility{Window: l.time("window")}
	if due := l.time("deadline"); due > 0 {
		wish.Deadline = l.w.wall().Add(due.Std())
	}
	if says := l.option("says", l.words[0]); says != "nothing" {
		wish.Durations = []protocol.SizedDuration{{Cores: spec.Width(), Duration: protocol.Duration(l.w.duration(says))}}
	}
	if serial := l.option("serial", ""); serial != "" {
		wish.Serial = new(float64(l.w.number(serial)) / 100)
	}
	spec.Flexibility = wish
	if spec.Flexible() {
		wish.Minimise = protocol.Goal(l.option("minimise", string(goal)))
	}
	return state.Submission{Owner: "ada", Spec: spec.WithDefaults("amd64")}
}

func (w *world) quote(id protocol.QuoteID, job state.Submission) state.Quote {
	quote, refusal := w.leader.engine.Quote(&job, state.At(w.leader.offset.Add(w.now), w.wall()))
	if refusal != nil {
		w.say("refused: %v", refusal)
		return state.Quote{}
	}
	quote.ID = id
	for i := range quote.Offers {
		quote.Offers[i].Promise.ID = protocol.ContractID(fmt.Sprintf("%s-%d", id, i+1))
	}
	w.request("ada", &state.AddQuote{Quote: quote})
	w.run(10 * time.Millisecond)
	return quote
}

func (w *world) offerWords(c *protocol.Contract) string {
	since := func(at time.Time) protocol.Duration { return protocol.Duration(at.Sub(began).Round(time.Second)) }
	words := fmt.Sprintf("%s %s: %v to %v, %d x %v cores on %v, %v, saving %g%%", c.ID, c.Kind, since(c.Start),
		since(c.End), c.Tasks, c.Cores, c.Hosts, c.Energy, c.Saving.Energy)
	if c.CO2 != nil {
		words += fmt.Sprintf(", %v of CO2, saving %g%%", *c.CO2, c.Saving.CO2)
	}
	if c.Best {
		words += ", best"
	}
	if c.Late {
		words += ", late"
	}
	return strings.TrimSpace(words)
}

// Two servers, of which one holds three VMs and the other is off. A job of 8 vCPUs takes half an hour, and twice
// that with 4.
func TestFigure2OfThePaperYieldsItsThreeContracts(t *testing.T) {
	w := newWorld(t)
	w.do("hosts server1 cores=16; hosts server2 cores=16 +off")
	w.do("flexible 3h cores=4; flexible 1h cores=4; flexible 2h cores=4; wait 1s")
	job := state.Submission{Owner: "ada", Spec: protocol.JobSpec{
		Command: []string{"30m", "none"}, Cores: 8 * protocol.Core,
		Flexibility: &protocol.Flexibility{
			Window: protocol.DefaultWindow, Minimise: protocol.Balance,
			Durations: []protocol.SizedDuration{
				{Cores: 4 * protocol.Core, Duration: protocol.Duration(time.Hour)},
				{Cores: 8 * protocol.Core, Duration: protocol.Duration(30 * time.Minute)},
			},
		},
	}.WithDefaults("amd64")}
	offers := w.quote("q", job).Offers

	// The hosts idle at 100 W, and a core adds 6.25 W: 90 kJ at either size. Alone, the job pays 100 W for 1,800 s.
	// Beside 8 cores it pays half of that, and with 4 cores beside 12 a quarter, for twice as long.
	want := []struct {
		kind         protocol.ContractKind
		host         protocol.HostName
		start, takes time.Duration
		cores        protocol.CPU
		energy       protocol.Joules
	}{
		{protocol.ContractNow, "server2", 30 * time.Second, 30 * time.Minute, 8 * protocol.Core, 270_000},
		{protocol.ContractDelayed, "server1", time.Hour, 30 * time.Minute, 8 * protocol.Core, 180_000},
		{protocol.ContractResized, "server1", 0, time.Hour, 4 * protocol.Core, 180_000},
	}
	if len(offers) != len(want) {
		t.Fatalf("got %+v", offers)
	}
	for i, c := range want {
		got := offers[i].Promise
		if got.Kind != c.kind || got.Hosts[0] != c.host || got.Cores != c.cores ||
			(got.Start.Sub(began)-c.start).Abs() > 2*time.Second || (got.End.Sub(got.Start)-c.takes).Abs() > time.Second ||
			math.Abs(float64(got.Energy-c.energy)) > 100 || i > 0 && got.Saving.Energy != 33.3 {
			t.Errorf("C%d is %s, want %+v", i+1, w.offerWords(&got), c)
		}
	}
}
