package power

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// fixture is a leader with one host, "plug", whose outlet is a file.
type fixture struct {
	t       *testing.T
	fleet   *Fleet
	state   *state.State
	outlet  string
	deposed atomic.Bool

	mu      sync.Mutex
	events  []engine.Event
	metered protocol.Watts
	relayed string
}

func newFixture(t *testing.T) *fixture {
	shell := testenv.Program(t, "sh")
	b := &fixture{t: t, state: state.New(), outlet: filepath.Join(t.TempDir(), "outlet")}
	if err := os.WriteFile(b.outlet, []byte("on\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	b.fleet = NewFleet(&Switches{Key: seal.NewKey(), Commands: map[string]bmc.Command{"file": {
		On: []string{shell, "-c", `echo on > "$F"`}, Off: []string{shell, "-c", `echo off > "$F"`},
		Status: []string{"cat", b.outlet}, Watts: []string{"echo", "42"}, Env: []string{"F=" + b.outlet},
	}}}, b)
	t.Cleanup(func() { _ = b.fleet.Close() })
	return b
}

func (b *fixture) add(name protocol.HostName, control protocol.PowerControl) {
	command := &state.Configure{Host: name, Config: protocol.HostConfig{Control: control}}
	b.state.Apply(state.Batch{Entries: []state.Entry{{Command: command}}})
	b.fleet.Follow(b.state, b.state.Host(name))
}

func (b *fixture) locked(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func (b *fixture) Post(_ context.Context, event engine.Event) {
	b.locked(func() { b.events = append(b.events, event) })
}

func (b *fixture) Meter(_ protocol.HostName, reading wire.MeterReading) {
	b.locked(func() { b.metered = reading.Watts })
}

func (b *fixture) Relay(via protocol.HostName, request wire.WakeRelay) error {
	b.locked(func() { b.relayed = fmt.Sprint(via, " ", request.MAC) })
	return nil
}

func (b *fixture) Confirm(context.Context) error {
	if b.deposed.Load() {
		return errors.New("deposed")
	}
	return nil
}

// next returns the next event, which must be a T.
func next[T engine.Event](b *fixture) T {
	b.t.Helper()
	var event engine.Event
	testenv.Eventually(b.t, "an event comes", func() bool {
		b.locked(func() {
			if len(b.events) > 0 {
				event, b.events = b.events[0], b.events[1:]
			}
		})
		return event != nil
	})
	typed, ok := event.(T)
	if !ok {
		b.t.Fatalf("got %#v, want a %T", event, typed)
	}
	return typed
}

func (b *fixture) send(action engine.Action, within time.Duration) (engine.Switched, protocol.Power) {
	b.t.Helper()
	if err := b.fleet.Switch(engine.Switch{Host: "plug", Action: action}, time.Now().Add(within)); err != nil {
		b.t.Fatal(err)
	}
	return next[engine.Switched](b), next[engine.BMCReading](b).Power
}

var plug = protocol.PowerControl{Driver: protocol.CommandDriver, URL: "file"}

func TestPowerIsCutOnlyByALeaderInTime(t *testing.T) {
	b := newFixture(t)
	b.add("plug", plug)
	next[engine.BMCReading](b)
	if reading, _ := b.fleet.Reading("plug"); *reading.Watts != 42 || b.metered != 42 {
		t.Errorf("read %+v and relayed %v", reading, b.metered)
	}
	if result, power := b.send(orchestrator.ForceOff, -time.Second); result.Failure == "" || power != protocol.PowerOn {
		t.Errorf("past the deadline: %+v, %s", result, power)
	}
	b.deposed.Store(true)
	if result, power := b.send(orchestrator.ForceOff, time.Hour); result.Failure == "" || power != protocol.PowerOn {
		t.Errorf("from a deposed leader: %+v, %s", result, power)
	}
	b.deposed.Store(false)
	if result, power := b.send(orchestrator.Shutdown, time.Hour); !result.Unsupported || power != protocol.PowerOn {
		t.Errorf("an outlet has no graceful shutdown: %+v, %s", result, power)
	}
	if result, power := b.send(orchestrator.ForceOff, time.Hour); result.Failure != "" || power != protocol.PowerOff {
		t.Errorf("from the leader: %+v, %s", result, power)
	}
}

func TestHungBMCDelaysNoOther(t *testing.T) {
	var asked atomic.Bool
	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(hung.Close)
	b := newFixture(t)
	b.add("hung", protocol.PowerControl{Driver: protocol.Redfish, URL: hung.URL})
	testenv.Eventually(t, "the BMC hangs", asked.Load)
	b.add("plug", plug)
	if event := next[engine.BMCReading](b); event.Host != "plug" {
		t.Errorf("the plug waited for %+v", event)
	}
}

func TestAReplacedBMCIsNotHeard(t *testing.T) {
	var asked atomic.Bool
	replaced, replace := context.WithCancel(t.Context())
	defer replace()
	old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Store(true)
		<-replaced.Done()
		w.WriteHeader(http.StatusNotFound)
	}))
	t.Cleanup(old.Close)
	b := newFixture(t)
	b.add("plug", protocol.PowerControl{Driver: protocol.Redfish, URL: old.URL})
	testenv.Eventually(t, "the old BMC is being read", asked.Load)
	b.add("plug", plug)
	replace()
	if event := next[engine.BMCReading](b); event.Power != protocol.PowerOn {
		t.Errorf("the engine heard %+v", event)
	}
}

func TestWakeOnLANGoesThroughTheRelay(t *testing.T) {
	b := newFixture(t)
	b.add("desk", protocol.PowerControl{Driver: protocol.WakeOnLAN})
	err := b.fleet.Switch(engine.Switch{Host: "desk", Action: orchestrator.On, Relay: "near", MAC: "02:01"}, time.Time{})
	if result := next[engine.Switched](b); err != nil || result.Failure != "" || b.relayed != "near 02:01" {
		t.Errorf("%v, %+v, relayed %q", err, result, b.relayed)
	}
}

func TestLearnerPairsSteadyLoadsAndTellsOnlyNews(t *testing.T) {
	var l learner
	known := &hostConfig{curve: protocol.Curve{10, 20}}
	now, previous := time.Unix(0, 0), 0.0
	sweep := func(idle protocol.Watts) {
		for step := range 600 {
			// The meter lags a heartbeat behind the load, which jumps.
			load := float64(step/3*5%11) / 10
			l.measure(protocol.PowerOn, protocol.PowerOn, idle+protocol.Watts(100*previous), now.Add(time.Second/2))
			now, previous = now.Add(time.Second), load
			l.sample(&protocol.Stats{Load: load, WattsSource: protocol.FromBMC}, time.Second, now)
		}
	}
	sweep(50)
	for range 3 {
		l.measure(protocol.PowerOff, protocol.PowerOff, 6, now)
		l.measure(protocol.PowerBooting, protocol.PowerOn, 90, now)
		l.measure(protocol.PowerOff, protocol.PowerOn, 500, now)
	}
	fitted, changes := l.changes(known)
	if !changes || fitted.OffWatts != 6 || fitted.BootWatts != 90 || math.Abs(float64(fitted.Curve.Idle()-50)) > 1 ||
		math.Abs(float64(fitted.Curve.Peak()-150)) > 1 {
		t.Fatalf("fitted %+v", fitted)
	}
	known.learnt.Watts = fitted.Curve
	sweep(50.5)
	if again, changes := l.changes(known); changes {
		t.Errorf("a change of 1%% was told: %+v", again)
	}
	sweep(70)
	if _, changes := l.changes(known); !changes {
		t.Error("a change of 20 W was not told")
	}
}
