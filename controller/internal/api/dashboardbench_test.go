package api

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/heporcloud/hepor/controller/internal/core"
	pages "github.com/heporcloud/hepor/controller/internal/dashboard"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/browser"
	"github.com/heporcloud/hepor/protocol"
)

// largeCluster is the real engine and handlers, without Raft, with hosts whose loads are made up.
type largeCluster struct {
	*fakeReplica
	*node
	token  string
	random *rand.Rand
}

// withoutHistory is a controller without history.
type withoutHistory struct{ *fakeCore }

func (withoutHistory) Usage(protocol.HostName, core.Period, func(core.Usage)) error { return nil }
func (withoutHistory) Events(core.EventQuery) ([]core.Event, error)                 { return nil, nil }

func newLargeCluster(b *testing.B, hosts int) *largeCluster {
	l := &largeCluster{fakeReplica: newFakeReplica(), node: &node{}, random: rand.New(rand.NewPCG(1, 2))}
	l.leader = protocol.Endpoints{Name: "c1"}
	only := withoutHistory{&fakeCore{fakeReplica: l.fakeReplica, self: l.leader}}
	l.Server = New(Options{Core: only, Log: slog.New(slog.DiscardHandler)})
	l.token = must(FirstToken(b.Context(), only))
	for i := range hosts {
		l.boot(protocol.HostName(fmt.Sprintf("rack%d-%d", i/100+1, i%100+1)), here, true)
	}
	l.changeLoads(1)
	return l
}

// changeLoads gives a share of the hosts another load.
func (l *largeCluster) changeLoads(share float64) {
	l.change(func() {
		for _, host := range l.state.Hosts {
			if load := l.random.Float64(); l.random.Float64() < share {
				stats := &protocol.Stats{Load: load, Watts: protocol.Watts(50 + 100*load), WattsSource: protocol.FromModel}
				l.live[host.Name] = core.Live{Stats: stats}
			}
		}
	})
}

// BenchmarkDashboard shows 10,000 hosts, of which a tenth change between two updates.
func BenchmarkDashboard(b *testing.B) {
	l := newLargeCluster(b, 10_000)
	b.Run("LookAtTheFleet", func(b *testing.B) {
		for b.Loop() {
			if _, _, err := scanFleet(b.Context(), l.core); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("AllTiles", func(b *testing.B) {
		var answer string
		for b.Loop() {
			answer = must(l.raw(l.token, "GET", "/v1/dashboard/tiles", ""))
		}
		b.ReportMetric(float64(len(answer))/1000, "kB")
	})
	b.Run("Chromium", l.browse)
}

// browse reports the processor time of the page's main thread, which is what keeps a page from answering its user.
func (l *largeCluster) browse(b *testing.B) {
	var asked atomic.Int64
	site := httptest.NewServer(pages.Around(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/dashboard/tiles" {
			l.changeLoads(0.1)
			asked.Add(1)
		}
		l.ServeHTTP(w, r)
	})))
	b.Cleanup(site.Close)
	tab := browser.Start(b)
	tab.Open(site.URL + "/#/decisions")
	tab.Click("input", "")
	tab.Type(l.token + kb.Enter)
	tab.See("h1", "Decisions")
	const updates = 10
	var draw, follow, filter time.Duration
	for b.Loop() {
		tab.Open(site.URL + "/#/decisions")
		tab.See(".empty", "")
		draw += tab.Cost(func() {
			tab.Click("nav a", "Overview")
			tab.Await("document.querySelector('.block')")
		})
		tab.Await("document.querySelectorAll('.block a').length === 10000")
		follow += tab.Cost(func() {
			asked.Store(0)
			testenv.Eventually(b, "the page has followed", func() bool { return asked.Load() >= updates })
		})
		tab.Review("large")
		tab.Click("[type=search]", "")
		filter += tab.Cost(func() { tab.Type("1") })
		tab.See(".chips", "3,600 on")
	}
	each := func(total time.Duration) float64 { return total.Seconds() * 1000 / float64(b.N) }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(each(draw), "ms-to-draw")
	b.ReportMetric(each(follow)/updates, "ms-to-update")
	b.ReportMetric(each(filter), "ms-to-filter")
}
