package integration

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func TestExplainShowsTheClassThatEarlierRunsTaught(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a"))
	c.refuses("ci-di", "settings", "set", "classes=16-9")
	c.hepor("settings", "set", "classes=16-10:cpu")
	c.change(func(s *protocol.Settings) { s.Heartbeat = protocol.Duration(100 * time.Millisecond) })
	run := func(name, script string) (id string) {
		id = c.hepor("submit", "--name", name, "--", "sh", "-c", script)
		c.hepor("wait", id)
		return id
	}
	const spin = "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done"
	first := c.explain(run("spin", spin))
	napped := c.explain(run("nap", "sleep 2"))
	if first.Class != nil || napped.Attempts[0].Result.Activity == nil {
		t.Fatalf("a first run has the class %v, and a sampled one the result %+v", first.Class, napped.Attempts[0].Result)
	}
	again := run("spin", "true")
	if class := c.explain(again).Class; class == nil || !slices.Contains(class.High, "cpu") {
		t.Errorf("the busy job has the class %v", class)
	}
	text := c.hepor("explain", again)
	if !strings.Contains(text, "class:") || !strings.Contains(text, "as cpu-intensive work") {
		t.Errorf("explain says:\n%s", text)
	}
	if class := c.explain(run("nap", "true")).Class; class == nil || class.Name != "normal" {
		t.Errorf("the idle job has the class %v", class)
	}
}
