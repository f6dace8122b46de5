package output

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

func stdout(job protocol.JobID) core.OutputID {
	return core.OutputID{Job: job, Attempt: protocol.AttemptID(job), Stream: protocol.Stdout}
}

// open returns a store in which jobs from 3 on are live.
func open(t *testing.T, dir string, limit protocol.Bytes) *Store {
	s, err := Open(dir, limit, func(job protocol.JobID) bool { return job >= 3 })
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func code(err error) protocol.Code {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal.Code
	}
	return ""
}

type link struct {
	store *Store
	down  atomic.Bool
}

var errDown = errors.New("down")

func (l *link) Append(_ context.Context, p Piece) (protocol.Bytes, error) {
	if l.down.Load() {
		return 0, errDown
	}
	return l.store.Mirror(p)
}

func (l *link) Read(_ context.Context, from Copy) (Piece, protocol.Bytes, error) {
	if l.down.Load() {
		return Piece{}, 0, errDown
	}
	piece, size, err := l.store.Serve(from)
	if size < protocol.KiB {
		piece.Data = piece.Data[:min(len(piece.Data), 2)]
	}
	return piece, size, err
}

func (l *link) List(context.Context) ([]Copy, error) { return l.store.List() }

func TestMajority(t *testing.T) {
	var links [3]*link
	for i := range links {
		links[i] = &link{store: open(t, t.TempDir(), protocol.MiB)}
	}
	on := func(i int) *Replicas {
		return Replicate(links[i].store, func() []Peer { return []Peer{links[(i+1)%3], links[(i+2)%3]} })
	}
	// Each step leaves one controller out, so that no write goes on behind the test's back.
	alone := &link{}
	alone.down.Store(true)
	pair := func(i, j int) *Replicas {
		return Replicate(links[i].store, func() []Peer { return []Peer{alone, links[j]} })
	}
	write := func(r *Replicas, offset protocol.Bytes, text string, want protocol.Bytes) {
		t.Helper()
		held, err := r.Write(t.Context(), Piece{OutputID: stdout(3), Offset: offset, Data: []byte(text)})
		if held != want || err != nil {
			t.Errorf("%q at %d: held %d, %v", text, offset, held, err)
		}
	}
	write(pair(0, 1), 0, "hello", 5)
	write(pair(0, 1), 3, "lo, ", 7)
	write(pair(2, 1), 7, "wor", 10) // a leader without the start
	write(pair(2, 0), 10, "ld", 12) // a follower with a gap
	if data, err := pair(1, 0).Read(t.Context(), stdout(3), 10, 100); string(data) != "ld" {
		t.Errorf("a controller without the end serves %q, %v", data, err)
	}

	links[1].down.Store(true)
	links[2].down.Store(true)
	if _, err := on(0).Write(t.Context(), Piece{OutputID: stdout(3), Offset: 12, Data: []byte("!")}); err == nil {
		t.Error("a minority acknowledged output")
	}
	if _, err := on(0).Read(t.Context(), stdout(4), 0, 100); err == nil {
		t.Error("a minority vouched that there is no output")
	}
}

func TestReadersAreToldWhereRunningJobsFilledTheLimit(t *testing.T) {
	leader, follower := &link{store: open(t, t.TempDir(), 10)}, &link{store: open(t, t.TempDir(), 4)}
	leading := Replicate(leader.store, func() []Peer { return []Peer{follower} })
	if _, err := leading.Write(t.Context(), Piece{OutputID: stdout(3), Data: []byte("kept up")}); err != nil {
		t.Fatal(err)
	}
	_, err := leading.Write(t.Context(), Piece{OutputID: stdout(3), Offset: 7, Data: []byte(" to here")})
	if code(err) != protocol.TooLarge {
		t.Errorf("beyond the limit: %v", err)
	}
	for _, at := range []*link{leader, follower} {
		data, _, _ := at.store.Read(stdout(3), 0, protocol.KiB)
		if loss := at.store.Loss(stdout(3)); string(data) != "kept up" || loss != protocol.LossRetention {
			t.Errorf("a copy holds %q, with the loss %q", data, loss)
		}
	}
	// A new leader that has room, and has seen nothing of the stream, does not go on with it.
	next := Replicate(open(t, t.TempDir(), protocol.MiB), func() []Peer { return []Peer{follower} })
	_, err = next.Write(t.Context(), Piece{OutputID: stdout(3), Offset: 15, Data: []byte("later")})
	if !errors.Is(err, ErrCut) || next.End(stdout(3)).Loss != protocol.LossRetention {
		t.Errorf("under a new leader: %v, and %+v", err, next.End(stdout(3)))
	}
}

func TestADamagedRecordOfALossIsNotBelieved(t *testing.T) {
	s := open(t, t.TempDir(), protocol.MiB)
	must(t, s.recordLoss(stdout(3), protocol.LossLimit))
	path, err := s.path(stdout(3))
	must(t, errors.Join(err, os.WriteFile(path+lossSuffix, []byte("garbage"), 0o600)))
	if loss := s.Loss(stdout(3)); loss != "" {
		t.Errorf("the loss is %q", loss)
	}
}

func TestSizeLimitAndExpiry(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 100)
	fill := func(job protocol.JobID, size int) error {
		_, err := s.Append(stdout(job), 0, []byte(strings.Repeat("x", size)))
		return err
	}
	if err := errors.Join(fill(1, 40), fill(2, 40), fill(3, 40)); err != nil {
		t.Fatal(err)
	}
	s = open(t, dir, 100)
	if _, _, err := s.Read(stdout(1), 0, 1); code(err) != protocol.NotFound {
		t.Errorf("the oldest ended job: %v", err)
	}
	if _, size, _ := s.Read(stdout(2), 0, 1); size != 40 {
		t.Errorf("the next has %d bytes", size)
	}
	if err := fill(4, 70); code(err) != protocol.TooLarge {
		t.Errorf("with only live jobs left: %v", err)
	}
	if err := errors.Join(s.Expire(func(job protocol.JobID) bool { return job <= 3 }), fill(4, 70)); err != nil {
		t.Errorf("after expiry: %v", err)
	}
	if copies, _ := s.List(); len(copies) != 1 || len(s.evicted) != 0 {
		t.Errorf("left %v and %v", copies, s.evicted)
	}
	if _, err := s.Append(core.OutputID{Job: 4, Stream: "../x"}, 0, []byte("x")); code(err) != protocol.Invalid {
		t.Errorf("a stream that is a path: %v", err)
	}
}
