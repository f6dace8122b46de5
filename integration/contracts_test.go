package integration

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func TestABookingSurvivesItsLeaderAndStartsOnTimeOnAWokenHost(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--controllers", "3", "--fleet", fleetOf(t, "name: a"))
	leader := c.awaitFullStrength()
	c.awaitAllAsleep()

	var quote protocol.Quote
	quoted := c.hepor("quote", "--json", "--flexible", "20s", "--duration", "1s", "--", "true")
	must(t, json.Unmarshal([]byte(quoted), &quote))
	delayed := quote.Contracts[1]
	id := c.hepor("accept", string(delayed.ID))
	c.signal(leader, syscall.SIGKILL)
	asleep := c.awaitPower("a-1", protocol.PowerOff)

	c.hepor("wait", id)
	if again := c.hepor("accept", string(delayed.ID)); again != id {
		t.Errorf("accepting again gave job %s beside job %s", again, id)
	}
	// A job that is more than 15 s late is placed again, so one that was not has started on time.
	job := c.explain(id)
	promised := job.Contract.Promised
	early := job.Started.Before(delayed.Start.Add(-5 * time.Millisecond)) // an election may shift engine time by 1 ms
	if promised.Kind != protocol.ContractDelayed || job.Contract.Change != "" || early ||
		!strings.HasPrefix(job.Attempts[0].Reason, "by contract") {
		t.Errorf("it was promised %+v, and ran as %+v; %s", promised, job.Attempts, job.Contract.Change)
	}
	c.awaitHost("a-1", "has booted for it", func(h protocol.Host) bool { return h.Boot != asleep.Boot })
	t.Logf("it started %v after the promised time", job.Started.Sub(promised.Start))
}
