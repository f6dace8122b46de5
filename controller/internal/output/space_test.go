package output

import (
	"testing"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

func TestPruningFreesOnlyTheAttemptsThatAreGone(t *testing.T) {
	store, err := Open(t.TempDir(), 100, func(protocol.JobID) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	old := core.OutputID{Job: 1, Attempt: 1, Stream: protocol.Stdout}
	kept := core.OutputID{Job: 1, Attempt: 11, Stream: protocol.Stdout}
	for _, id := range []core.OutputID{old, kept} {
		if _, err := store.Append(id, 0, make([]byte, 40)); err != nil {
			t.Fatal(err)
		}
	}
	if err := store.Prune(1, func(id protocol.AttemptID) bool { return id == old.Attempt }); err != nil {
		t.Fatal(err)
	}
	_, oldSize, _ := store.Read(old, 0, 0)
	_, keptSize, _ := store.Read(kept, 0, 0)
	if oldSize != 0 || keptSize != 40 || store.free() != 60 {
		t.Errorf("%d and %d bytes are left, and %d are free", oldSize, keptSize, store.free())
	}
}
