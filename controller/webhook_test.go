package controller

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

func TestAnAlertOutlastsItsLeaderAndAWebhookThatIsDown(t *testing.T) {
	var down, missed atomic.Bool
	var mu sync.Mutex
	taken := map[string]int{}
	count := func(message string) int {
		mu.Lock()
		defer mu.Unlock()
		return taken[message]
	}
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body alert
		switch {
		case json.NewDecoder(r.Body).Decode(&body) != nil || body.Message == "rejected":
			w.WriteHeader(http.StatusBadRequest)
		case down.Load():
			missed.Store(true)
			w.WriteHeader(http.StatusBadGateway)
		default:
			mu.Lock()
			defer mu.Unlock()
			taken[body.Message]++
		}
	}))
	t.Cleanup(hook.Close)
	c := newCluster(t, 1, func(config *Config) { config.Webhook = hook.URL })
	c.do(&state.Note{Kind: protocol.EventAlert, Message: "first"})
	testenv.Eventually(t, "the first is marked as posted", func() (marked bool) {
		c.read(func(v core.View) { marked = v.State().AlertsPosted > 0 })
		return marked
	})
	before := count("first")
	down.Store(true)
	c.do(&state.Note{Kind: protocol.EventAlert, Message: "rejected"})
	c.do(&state.Note{Kind: protocol.EventAlert, Message: "second"})
	testenv.Eventually(t, "the second is tried", missed.Load)
	config := c.members[0].given
	c.stop(c.members[0])
	down.Store(false)
	c.start(config)
	testenv.Eventually(t, "the second arrives", func() bool { return count("second") > 0 })
	if before == 0 || count("first") != before {
		t.Errorf("the first arrived %d times, and then %d", before, count("first"))
	}
}
