package attached

import (
	"context"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

type clock struct{ now time.Time }

func newRelay() (*Relay, *clock) {
	c := &clock{time.Unix(1, 0)}
	return New(func() {}, func() time.Time { return c.now }), c
}

var stream = Stream{Attempt: 7, Name: protocol.Stdout}

// offer does not wait for a reader.
func offer(r *Relay, offset protocol.Bytes, text string, stopping bool) (protocol.Bytes, error) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	chunk := wire.OutputChunk{Attempt: stream.Attempt, Stream: stream.Name, Offset: offset, Data: []byte(text)}
	return r.OfferOutput(ctx, 1, Offer{OutputChunk: chunk, Task: 2, Stopping: stopping})
}

func TestOutputIsAcknowledgedOnlyOnceTheClientHasAskedForWhatFollows(t *testing.T) {
	r, _ := newRelay()
	for range 2 { // an answer may be lost
		held, err := offer(r, 10, "hello", false)
		if data, _ := r.ReadOutput(1, stream, 12); held > 12 || err != nil || string(data) != "llo" {
			t.Errorf("held %d, %v, and read %q", held, err, data)
		}
	}
	if blocked := r.Poll(1).Blocked; len(blocked) != 1 || blocked[0] != 2 {
		t.Errorf("the blocked tasks are %v", blocked)
	}
	r.ReadOutput(1, stream, 15)
	if held, err := offer(r, 10, "hello", false); held != 15 || err != nil || r.held != 0 {
		t.Errorf("held %d, %v, with %d bytes in memory", held, err, r.held)
	}
}

func TestATaskWaitsForAStalledReaderUnlessItIsStoppedOrDeserted(t *testing.T) {
	for _, c := range []struct{ attended, stopping, waits bool }{
		{true, false, true}, {true, true, false}, {false, false, false},
	} {
		r, clock := newRelay()
		var err error
		for end := clock.now.Add(2 * ClientTimeout); clock.now.Before(end) && err == nil; {
			clock.now = clock.now.Add(time.Second)
			if c.attended {
				r.Poll(1)
			}
			_, err = offer(r, 0, "hello", c.stopping)
		}
		if (err == nil) != c.waits || (r.held > 0) != c.waits {
			t.Errorf("%+v: %v, with %d bytes in memory", c, err, r.held)
		}
	}
}

func TestStdinGoesOnlyWhereItWasAskedForAndIsAskedForAgainIfLost(t *testing.T) {
	r, clock := newRelay()
	at, notices := protocol.InputPosition{Attempt: 7, Offset: 3}, 0
	take := func() (*protocol.InputChunk, error) { return r.TakeInput(1, at, func() { notices++ }) }
	for round := 1; round <= 2; round++ {
		before := r.Poll(1).Version
		chunk, err := take()
		if needs := r.Poll(1); chunk != nil || err != nil || needs.Version == before || needs.Wanted[0] != at {
			t.Fatalf("got %v, %v, and the client sees %+v", chunk, err, needs)
		}
		for _, offset := range []protocol.Bytes{0, 3} {
			position := protocol.InputPosition{Attempt: 7, Offset: offset}
			if err := r.PutInput(1, protocol.InputChunk{InputPosition: position, Data: []byte("abc")}); err != nil {
				t.Fatal(err)
			}
		}
		if chunk, _ := take(); chunk == nil || chunk.InputPosition != at || notices != round || r.held != 0 {
			t.Fatalf("got %+v after %d notices", chunk, notices)
		}
	}
	clock.now = clock.now.Add(2 * ClientTimeout)
	began := clock.now
	for _, err := take(); err == nil && clock.now.Sub(began) < 2*ClientTimeout; _, err = take() {
		clock.now = clock.now.Add(time.Second)
	}
	if waited := clock.now.Sub(began); waited != ClientTimeout+time.Second {
		t.Errorf("after a time without this leader, a client that has gone is awaited for %v", waited)
	}
}
