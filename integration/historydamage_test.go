package integration

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

func TestChangedBytesInARunningControllersHistoryAreMended(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.startController("c1", "init: true")
	s.startAgent("first")
	ended := s.hepor("submit", "--name", "marker", "--", "true")
	s.hepor("wait", ended)
	s.snapshot("c1")

	file, err := os.OpenFile(s.path("c1", "history.db"), os.O_RDWR, 0)
	must(t, err)
	defer file.Close()
	content, err := os.ReadFile(file.Name())
	must(t, err)
	for at := bytes.Index(content, []byte("marker")); at >= 0; at = bytes.Index(content, []byte("marker")) {
		content[at] = 'p'
		_, err = file.WriteAt(content[at:at+1], int64(at))
		must(t, err)
	}

	testenv.Eventually(t, "the damage is reported", func() bool {
		if said := s.try("jobs", "--all").stdout; strings.Contains(said, "parker") {
			t.Fatalf("it serves the changed bytes:\n%s", said)
		}
		return strings.Contains(s.try("events", "--kind", "alert").stdout, "changed bytes in its history")
	})
	if job := ask[protocol.Explanation](s.terminal, "explain", ended); job.Name != "marker" {
		t.Errorf("afterwards it has %+v", job)
	}
}
