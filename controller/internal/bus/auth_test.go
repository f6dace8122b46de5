package bus

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAHerdShakesHandsInTurnOrIsSentOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, began := newAuthenticator(Options{}, nil), time.Now()
		a.open = true
		room := handshakesAtOnce + int(float64(a.handshakes.Limit())*maxHandshakeWait.Seconds())
		var atOnce, later, sentOn atomic.Int64
		var herd sync.WaitGroup
		for range room + 100 {
			herd.Go(func() {
				switch err, waited := a.await(t.Context()), time.Since(began); {
				case err == nil && waited == 0:
					atOnce.Add(1)
				case err == nil:
					later.Add(1)
				case waited == 0:
					sentOn.Add(1)
				}
			})
		}
		// The last in line is due at its very deadline, and may go either way.
		herd.Wait()
		if atOnce.Load() != handshakesAtOnce || int(atOnce.Load()+later.Load()) < room-1 || sentOn.Load() < 100 {
			t.Errorf("%d passed at once and %d later, and %d were sent on", atOnce.Load(), later.Load(), sentOn.Load())
		}
	})
}
