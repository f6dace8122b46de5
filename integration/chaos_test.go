package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// Hosts with odd numbers are in the container hosts-1, and those with even numbers in hosts-2.
var (
	// anchorHosts each run one task from before the first fault until after the last.
	anchorHosts = []protocol.HostName{"anchor-1", "anchor-2"}
	// sleeperHosts get a job now and then, and sleep in between.
	sleeperHosts = []protocol.HostName{"rack-1", "rack-2", "old-1", "old-2"}
)

// drainedHost takes no work, so the jobs that ask for it wait until they are cancelled.
const drainedHost = "drained-1"

// chaos is a Compose cluster under a stream of jobs.
type chaos struct {
	*compose
	stream *stream
}

// This is also the field cases C1, C3 and C4, with every part real but the hosts' hardware.
func TestChaosInComposeLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	c := &chaos{compose: startCompose(t, fleetOf(t,
		"name: anchor, count: 2", "name: rack, count: 2", "name: old, count: 2, bmc: ipmi", "name: drained"))}
	c.inside("hosts-1", "hepor", "settings", "set", "sleep_after=500ms", "silent_after=6s", "boot_grace=2m")
	c.inside("hosts-1", "hepor", "host", "drain", drainedHost)
	c.stream = startStream(t, c.apis)
	testenv.Eventually(t, "the anchors run", func() bool {
		book := c.ledger()
		return book.count(started, 0) > 0 && book.count(started, 1) > 0
	})

	for _, fault := range []struct {
		name  string
		cause func()
	}{
		{"kill the leader", func() { c.depose(c.verb("kill"), c.verb("start")) }},
		{"partition the leader", func() { c.depose(c.disconnect, c.connect) }},
		{"pause the leader", func() { c.depose(c.verb("pause"), c.verb("unpause")) }},
		{"cut off agents and their BMCs", func() { c.silence(c.disconnect, c.connect) }},
		{"stop an agent whose BMC answers", func() { c.silence(c.signalAnchor("STOP"), c.signalAnchor("CONT")) }},
		{"restart each controller", c.restartInTurn},
	} {
		t.Logf("at job %d: %s", c.stream.next(), fault.name)
		fault.cause()
		c.awaitAgreement()
		c.awaitProgress()
	}
	testenv.Eventually(t, "each sleeper has worked in two boots", func() bool {
		book := c.ledger()
		return !slices.ContainsFunc(sleeperHosts, func(h protocol.HostName) bool { return book.boots(h) < 2 })
	})
	c.judge(c.finish())
}

func (c *chaos) verb(verb string) func(service string) {
	return func(service string) { c.do(verb, service) }
}

func (c *chaos) signalAnchor(signal string) func(service string) {
	return func(service string) {
		c.inside(service, "sh", "-c", fmt.Sprintf(`kill -%s "$(cat /data/hosts/%s/pid)"`, signal, anchorHosts[1]))
	}
}

// depose lets the leader return only when another has done work without it.
func (c *chaos) depose(harm, mend func(service string)) {
	leader := c.awaitLeader("")
	harm(leader)
	c.awaitLeader(leader)
	c.awaitProgress()
	mend(leader)
}

// silence lets the second anchor's agent return only when it has been missed, and others have done work since.
func (c *chaos) silence(harm, mend func(service string)) {
	await := func(agent string) {
		awaitAnswer(c.compose, "the anchor's agent is "+agent, "/v1/hosts/"+string(anchorHosts[1]),
			func(h protocol.Host) bool { return h.Agent == agent })
	}
	await("live")
	harm("hosts-2")
	await("silent")
	c.awaitProgress()
	mend("hosts-2")
	await("live")
}

func (c *chaos) restartInTurn() {
	for _, controller := range composeControllers {
		c.do("restart", controller)
		c.awaitAgreement()
	}
}

// awaitProgress waits until some jobs that are submitted from now on have run.
func (c *chaos) awaitProgress() {
	c.Helper()
	first := c.stream.next()
	testenv.Eventually(c, "new jobs have run", func() bool { return c.ledger().endedFrom(first) >= 3 })
}

func (c *chaos) ledger() ledger {
	c.Helper()
	book, err := parseLedger(c.inside("hosts-1", "sh", "-c", "touch /shared/ledger; cat /shared/ledger"))
	must(c, err)
	c.stream.noteDone(book.endedFrom(0))
	return book
}

// finish ends the stream, and returns all the cluster's jobs once they have ended.
func (c *chaos) finish() []protocol.Job {
	c.stream.stop()
	c.inside("hosts-1", "touch", "/shared/release")
	awaitAnswer(c.compose, "all jobs have ended", "/v1/jobs", func(live []protocol.Job) bool {
		for _, job := range live {
			if n := numberOf(job); parked(n) {
				c.stream.cancel(c.apis[0], n, job.ID)
			}
		}
		return len(live) == 0
	})
	c.awaitAgreement()
	for n := range c.stream.next() {
		testenv.Eventually(c, "a last read is answered", func() bool { return c.stream.find(c.apis[n%len(c.apis)], n) })
	}
	return awaitAnswer(c.compose, "the jobs are listed", "/v1/jobs?all=true", func([]protocol.Job) bool { return true })
}

func (c *chaos) judge(jobs []protocol.Job) {
	book, history := c.ledger(), c.stream.history
	for _, err := range []error{
		book.checkRuns(c.stream.next(), c.stream.acknowledged), book.checkPower(), checkHistory(history),
	} {
		if err != nil {
			c.Error(err)
		}
	}
	// An attempt that is lost before it starts leaves nothing in the ledger.
	for _, job := range jobs {
		attempts := awaitAnswer(c.compose, "a job is explained", "/v1/jobs/"+job.ID.String()+"/explanation",
			func(protocol.Explanation) bool { return true }).Attempts
		if !parked(numberOf(job)) && (job.State != protocol.Succeeded || len(attempts) != 1) {
			shown, _ := json.Marshal(attempts)
			c.Errorf("job %s is %s after the attempts %s", job.Name, job.State, shown)
		}
	}
	answered, unanswered := map[verb]int{}, 0
	for _, operation := range history {
		if operation.Output.(reply).lost {
			unanswered++
		} else {
			answered[operation.Input.(request).verb]++
		}
	}
	if answered[submit] == 0 || answered[read] == 0 || answered[cancel] == 0 || unanswered == 0 {
		c.Error("the history lacks a kind of request, or the faults met none")
	}
	boots := 0
	for _, host := range sleeperHosts {
		boots += book.boots(host)
	}
	c.Logf("%d jobs, %d acknowledged, in %d boots of the sleepers; answered %v; %d changes unanswered",
		c.stream.next(), len(c.stream.acknowledged), boots, answered, unanswered)
}
