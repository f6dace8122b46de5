package sizing

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

var nightly = Request{User: "ada", Name: "nightly", Tasks: 1, Memory: 8 * protocol.GiB}

func (p *Peaks) run(job Request, used protocol.Bytes, runtime time.Duration) Advice {
	advice := p.Advise(job, runtime)
	p.Add(job, advice, used, runtime)
	return advice
}

func TestTheMarginNarrowsWithEvidence(t *testing.T) {
	var p Peaks
	var sizes []protocol.Bytes
	for range 100 {
		sizes = append(sizes, p.run(nightly, protocol.GiB, time.Hour).Memory)
	}
	if sizes[0] != nightly.Memory || sizes[3] > 3*protocol.GiB || sizes[99] != protocol.GiB*11/10 {
		t.Errorf("the first, fourth and last runs get %v, %v and %v", sizes[0], sizes[3], sizes[99])
	}
	for _, other := range []Request{
		{"bob", "nightly", 1, nightly.Memory}, {"ada", "weekly", 1, nightly.Memory},
		{"ada", "nightly", 1, 2 * nightly.Memory},
	} {
		if advice := p.Advise(other, time.Hour); advice.Memory != other.Memory {
			t.Errorf("%+v gets %v", other, advice.Memory)
		}
	}
}

// Uses scatter widely here, so that every margin carries some risk.
func TestRiskIsKeptLowAndSpentOnLongJobs(t *testing.T) {
	const jobs = 40_000
	var p Peaks
	random, short, reserved := rand.New(rand.NewPCG(1, 2)), 0, map[time.Duration]protocol.Bytes{}
	for i := range jobs {
		runtime := []time.Duration{time.Minute, 10 * time.Hour}[i%2]
		used := min(protocol.Bytes(float64(200*protocol.MiB)/(random.Float64()+0.001)/4)+200*protocol.MiB, nightly.Memory)
		advice := p.run(nightly, used, runtime)
		reserved[runtime] += advice.Memory
		if advice.Memory < used {
			short++
		}
	}
	if short > jobs/200 || short < jobs/1000 || reserved[10*time.Hour] > reserved[time.Minute]*9/10 {
		t.Errorf("%d of %d jobs ran short, with %v reserved", short, jobs, reserved)
	}
}

func TestPeaksAreBoundedAndSurviveEncoding(t *testing.T) {
	var p, copied Peaks
	for i := range 2 * maxUsers {
		p.run(Request{User: fmt.Sprint(i), Tasks: 1 << 30, Memory: 64 * protocol.TiB}, 1<<62, 1<<62)
		p.run(Request{User: "ada", Name: fmt.Sprint(i), Tasks: 1, Memory: protocol.GiB}, protocol.MiB, time.Hour)
	}
	if users, runs := len(p.kept.Users), len(p.kept.Users[hash("ada")].Runs); users != maxUsers || runs != runsPerUser ||
		p.kept.Risk.Stakes <= 0 {
		t.Errorf("%d users, %d runs of one, and stakes of %d", users, runs, p.kept.Risk.Stakes)
	}
	text, err := json.Marshal(p)
	if err != nil || json.Unmarshal(text, &copied) != nil {
		t.Fatal("no round trip", err)
	}
	p.run(nightly, protocol.GiB, time.Hour)
	copied.run(nightly, protocol.GiB, time.Hour)
	text, _ = json.Marshal(p)
	if again, _ := json.Marshal(copied); !bytes.Equal(text, again) {
		t.Error("the copy has parted from the original")
	}
	if json.Unmarshal([]byte(`{"users":{"1":{"runs":[{"u":0}]}}}`), &copied) == nil {
		t.Error("a peak of nothing was accepted")
	}
}
