package loop

import (
	"context"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/raft"

	"github.com/heporcloud/hepor/controller/internal/history"
	"github.com/heporcloud/hepor/controller/state"
)

func TestOnlyCommitsWaitWhileTheStateIsCopied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		store, err := history.Open(filepath.Join(t.TempDir(), "history.db"))
		check(err)
		defer store.Close()
		l := Start(store, func(*state.State, *state.Result) {}, func(err error) { t.Error(err) })
		defer l.Close()
		entry, err := state.Batch{Entries: []state.Entry{{Command: &state.Enrol{
			Host: "a", Identity: state.Identity{Key: "k", Machine: "m"},
		}}}}.Encode()
		check(err)
		hosts := func() (count int) {
			synctest.Wait()
			check(l.Peek(t.Context(), func(s *state.State) { count = len(s.Hosts) }))
			return count
		}

		check(l.lockState(t.Context()))
		go l.Apply(&raft.Log{Index: 7, Data: entry})
		if hosts() != 0 {
			t.Error("the state changed while it was held")
		}
		givenUp, cancel := context.WithCancel(t.Context())
		cancel()
		if _, _, err := l.Digest(givenUp); err == nil {
			t.Error("a second copy began beside the first")
		}
		l.unlockState()
		if hosts() != 1 {
			t.Error("the entry was not applied afterwards")
		}
		if index, _, err := l.Digest(t.Context()); index != 7 || err != nil {
			t.Errorf("the digest is at %d: %v", index, err)
		}
	})
}
