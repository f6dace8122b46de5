package bmcsim_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/internal/bmcsim"
)

// counter counts what reaches a BMC.
type counter struct {
	http.Handler
	requests, logins, active, overlaps atomic.Int64
}

func (c *counter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.requests.Add(1)
	if _, _, basic := r.BasicAuth(); basic || r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "Sessions") {
		c.logins.Add(1)
	}
	if c.active.Add(1) > 1 {
		c.overlaps.Add(1)
	}
	defer c.active.Add(-1)
	c.Handler.ServeHTTP(w, r)
}

func TestAThousandFaultyPollsHoldOneSession(t *testing.T) {
	t.Parallel()
	r := chassisRig(t)
	pool := newPool(t, bmc.Options{Backoff: time.Nanosecond})
	host := hostOf(t, pool, r.target)
	random := rand.New(rand.NewPCG(3, 3))
	faults := []bmcsim.Fault{bmcsim.Unauthorized, bmcsim.Unavailable, bmcsim.Hang}
	for i := range 1000 {
		if pick := random.IntN(20); pick < len(faults) {
			timeout := time.Minute
			if faults[pick] == bmcsim.Hang {
				timeout = 5 * time.Millisecond
			}
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			r.fault(t, faults[pick], true)
			if power, err := host.Power(ctx); power != protocol.PowerUnknown || !errors.Is(err, bmc.ErrUnreachable) {
				t.Fatalf("poll %d, %s: %s, %v", i, faults[pick], power, err)
			}
			r.fault(t, faults[pick], false)
			cancel()
		} else if power, err := host.Power(t.Context()); power != protocol.PowerOff {
			t.Fatalf("poll %d: %s, %v", i, power, err)
		}
		if open := r.bmc.Sessions(); open > 1 {
			t.Fatalf("%d sessions after poll %d", open, i)
		}
	}
	must(t, pool.Close())
	if open := r.bmc.Sessions(); open != 0 {
		t.Errorf("%d sessions after Close", open)
	}
}

func TestASpurious401LeaksNoSession(t *testing.T) {
	chassis, _ := newChassis()
	var rejections atomic.Int64
	flaky := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rejections.Add(-1) >= 0 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		chassis.ServeHTTP(w, r)
	})
	host := rig{target: serve(t, flaky, "arm-1")}.open(t)
	for _, count := range []int64{0, 1, 2, 1, 2} {
		rejections.Store(count)
		if _, err := host.Power(t.Context()); err != nil || chassis.Sessions() != 1 {
			t.Fatalf("%d sessions after %d rejections: %v", chassis.Sessions(), count, err)
		}
	}
}

func TestALoginWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	chassis, _ := newChassis()
	lossy := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			chassis.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		chassis.ServeHTTP(w, r)
	})
	host := hostOf(t, newPool(t, bmc.Options{Backoff: time.Nanosecond}), serve(t, lossy, "arm-1"))
	for i := range 10 {
		if _, err := host.Power(t.Context()); (err == nil) != (i > 0) || chassis.Sessions() != 1 {
			t.Fatalf("%d sessions after poll %d: %v", chassis.Sessions(), i, err)
		}
	}
}

func TestALoginCancelledMidwayIsStillClosed(t *testing.T) {
	chassis, _ := newChassis()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelling := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			cancel()
		}
		chassis.ServeHTTP(w, r)
	})
	pool := newPool(t, bmc.Options{})
	if _, err := hostOf(t, pool, serve(t, cancelling, "arm-1")).Power(ctx); err == nil || chassis.Sessions() != 1 {
		t.Fatalf("%d sessions: %v", chassis.Sessions(), err)
	}
	if err := pool.Close(); err != nil || chassis.Sessions() != 0 {
		t.Errorf("%d sessions after Close: %v", chassis.Sessions(), err)
	}
}

func TestAnIPMISessionIsReusedRenewedAndClosed(t *testing.T) {
	t.Parallel()
	r := ipmiRig(t, 3)
	pool := newPool(t, bmc.Options{Timeout: 450 * time.Millisecond, Backoff: time.Nanosecond})
	host := hostOf(t, pool, r.target)
	answers := func() bool { _, err := host.Power(t.Context()); return err == nil }
	for _, fault := range []bmcsim.Fault{bmcsim.Unavailable, bmcsim.Unauthorized} {
		testenv.Eventually(t, "the BMC answers", answers)
		r.fault(t, fault, true)
		if _, err := host.Power(t.Context()); !errors.Is(err, bmc.ErrUnreachable) {
			t.Errorf("%s: %v", fault, err)
		}
		r.fault(t, fault, false)
	}
	testenv.Eventually(t, "the BMC answers again", answers)

	r = ipmiRig(t, 3)
	pool = newPool(t, bmc.Options{})
	for range 100 {
		read(t, hostOf(t, pool, r.target))
	}
	held := r.bmc.Sessions()
	if err := pool.Close(); err != nil || held != 1 || r.bmc.Sessions() != 0 {
		t.Errorf("%d sessions, and %d after Close: %v", held, r.bmc.Sessions(), err)
	}
}

func TestSystemsOfAChassisShareOneSessionAndTakeTurns(t *testing.T) {
	chassis, _ := newChassis()
	seen := &counter{Handler: chassis}
	target, pool := serve(t, seen, ""), newPool(t, bmc.Options{})
	var polls sync.WaitGroup
	for _, target.System = range []string{"arm-1", "arm-2", "arm-3"} {
		host := hostOf(t, pool, target)
		for range 10 {
			polls.Go(func() {
				if _, err := host.Read(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
	}
	polls.Wait()
	if seen.logins.Load() != 1 || seen.overlaps.Load() != 0 {
		t.Errorf("%d logins, %d overlapping requests", seen.logins.Load(), seen.overlaps.Load())
	}
}

func TestANinthClientGetsByWithoutASession(t *testing.T) {
	r := rackRig(t)
	for range 9 {
		read(t, r.open(t))
	}
	if open := r.bmc.Sessions(); open != 8 {
		t.Errorf("%d sessions", open)
	}
}

func TestARefusedPasswordIsSentOnce(t *testing.T) {
	chassis, _ := newChassis()
	seen := &counter{Handler: chassis}
	right, pool := serve(t, seen, "arm-1"), newPool(t, bmc.Options{Backoff: time.Nanosecond})
	wrong := right
	wrong.System, wrong.Password = "arm-2", "mistyped"
	for range 20 {
		power, err := hostOf(t, pool, wrong).Power(t.Context())
		if power != protocol.PowerUnknown || !errors.Is(err, bmc.ErrRefused) || strings.Contains(err.Error(), "mistyped") {
			t.Fatalf("%s, %v", power, err)
		}
		if err := hostOf(t, pool, wrong).On(t.Context()); !errors.Is(err, bmc.ErrRefused) {
			t.Fatal(err)
		}
		read(t, hostOf(t, pool, right))
	}
	if logins := seen.logins.Load(); logins != 2 {
		t.Errorf("%d logins, want one with each password", logins)
	}
}

func TestARefusalStandsUntilItsBackoffEnds(t *testing.T) {
	onEveryBMC(t, func(t *testing.T, r rig) {
		patient, eager := r.open(t), hostOf(t, newPool(t, bmc.Options{RefusalBackoff: time.Nanosecond}), r.target)
		r.fault(t, bmcsim.RefusePassword, true)
		for _, host := range []*bmc.Host{patient, eager} {
			if _, err := host.Power(t.Context()); !errors.Is(err, bmc.ErrRefused) {
				t.Fatal(err)
			}
		}
		r.fault(t, bmcsim.RefusePassword, false)
		read(t, eager)
		if _, err := patient.Power(t.Context()); !errors.Is(err, bmc.ErrRefused) {
			t.Errorf("the password was tried again: %v", err)
		}
	})
}

func TestASilentBMCIsUnknown(t *testing.T) {
	onEveryBMC(t, func(t *testing.T, r rig) {
		r.fault(t, bmcsim.Hang, true)
		got, err := hostOf(t, newPool(t, bmc.Options{Timeout: 60 * time.Millisecond}), r.target).Read(t.Context())
		if got.Power != protocol.PowerUnknown || got.Watts != nil || !errors.Is(err, bmc.ErrUnreachable) {
			t.Errorf("%+v, %v", got, err)
		}
	})
}

func TestReadsBackOffButCommandsTry(t *testing.T) {
	chassis, machines := newChassis()
	seen := &counter{Handler: chassis}
	host := hostOf(t, newPool(t, bmc.Options{Backoff: time.Hour}), serve(t, seen, "arm-1"))
	must(t, chassis.SetFault("", bmcsim.Unavailable, true))
	for range 10 {
		if _, err := host.Power(t.Context()); !errors.Is(err, bmc.ErrUnreachable) || seen.requests.Load() != 1 {
			t.Fatalf("%d requests: %v", seen.requests.Load(), err)
		}
	}
	must(t, chassis.SetFault("", bmcsim.Unavailable, false))
	must(t, host.On(t.Context()))
	machines[0].expect(t, protocol.PowerBooting)
	read(t, host)
}

func TestAHungBMCDelaysNoOther(t *testing.T) {
	chassis, machines := newChassis()
	seen, pool := &counter{Handler: chassis}, newPool(t, bmc.Options{Timeout: time.Hour})
	hung, sound := hostOf(t, pool, serve(t, seen, "arm-1")), hostOf(t, pool, rackRig(t).target)
	must(t, chassis.SetFault("", bmcsim.Hang, true))
	ended := make(chan error, 1)
	go func() { _, err := hung.Power(t.Context()); ended <- err }()
	testenv.Eventually(t, "the request hangs", func() bool { return seen.active.Load() == 1 })
	read(t, sound)

	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := hung.On(ctx); !errors.Is(err, bmc.ErrUnreachable) || len(ended) != 0 {
		t.Errorf("a command behind the hung request: %v", err)
	}
	must(t, pool.Close())
	if <-ended == nil || seen.requests.Load() != 1 {
		t.Errorf("the hung request succeeded, or %d were sent", seen.requests.Load())
	}
	machines[0].expect(t, protocol.PowerOff)
}
