package integration

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/guest"
	"github.com/heporcloud/hepor/protocol"
)

// The loops are bounded, so that a task ends by itself even if its test is killed.
const (
	counter = `n=0; while [ $n -lt 3000 ]; do n=$((n+1)); echo "count $n."; sleep 0.2; done`
	// resumableCounter counts until it is signalled. Once it has been moved it counts three more, and exits with 7.
	resumableCounter = `cd "$HEPOR_CHECKPOINT"; n=$(cat n 2>/dev/null || echo 0); last=6000; [ $n = 0 ] || last=$((n+3))
trap 'save=1' TERM
until [ "$save" ]; do n=$((n+1)); echo "count $n."; [ $n = $last ] && exit 7; sleep 0.1; done; echo $n >n`
)

var countLine = regexp.MustCompile(`count (\d+)\.`)

// counted returns how far a job has counted, and fails the test at a number that is missing or comes twice.
func (c *cluster) counted(id string) int {
	c.Helper()
	output := c.hepor("logs", id)
	lines := countLine.FindAllStringSubmatch(output, -1)
	for i, line := range lines {
		if line[1] != fmt.Sprint(i+1) {
			c.Fatalf("job %s counts %s after %d:\n%s", id, line[1], i, output)
		}
	}
	return len(lines)
}

func (c *cluster) awaitCounting(id string) {
	c.Helper()
	before := c.counted(id)
	testenv.Eventually(c, "job "+id+" counts on", func() bool {
		if job := c.explain(id); job.State.Ended() {
			c.Fatalf("job %s has ended as %+v, after %+v", id, job.Job, c.try("logs", id))
		}
		return c.counted(id) > before+2
	})
}

func (c *cluster) awaitPlatform(platform protocol.Platform, names ...protocol.HostName) {
	c.Helper()
	for _, name := range names {
		c.awaitHost(name, "offers "+string(platform), func(h protocol.Host) bool {
			return slices.Contains(h.Platforms, platform)
		})
	}
}

func TestTwoHalfEmptyHostsEndAsOne(t *testing.T) {
	t.Parallel()
	linux := guest.Linux(t)
	c := startDev(t, sleepy, "--fleet", fleetOf(t, "name: a, count: 2, cores: 2, bmc: ipmi"))
	c.awaitPlatform(protocol.VM, "a-1", "a-2")
	// Each VM shares its host with another job at first, so they begin apart.
	fillers := []*heldJob{c.hold("--hosts", "a-1"), c.hold("--hosts", "a-2")}
	const options = "loglevel=1" // so that a panic is seen in the logs
	var vms []string
	for range fillers {
		vms = append(vms, c.hepor("submit", "--kernel", linux.Kernel, "--initramfs", linux.Initramfs, "--append",
			options, "--memory", "128MiB", "--estimate", "10h", "--", "sh", "-c", counter))
	}
	for _, id := range vms {
		c.awaitCounting(id)
	}
	if first, second := c.explain(vms[0]).Hosts, c.explain(vms[1]).Hosts; slices.Equal(first, second) {
		t.Fatalf("both VMs began on %v", first)
	}
	for _, filler := range fillers {
		filler.release()
	}

	testenv.Eventually(t, "a VM moves", func() bool { return ask[protocol.Status](c.terminal, "status").Moves.Done > 0 })
	var moves []*protocol.TaskMove
	for _, id := range vms {
		for _, attempt := range c.explain(id).Attempts[1:] {
			moves = append(moves, attempt.Move)
		}
	}
	if len(moves) != 1 || moves[0] == nil || !moves[0].Live || moves[0].Expected == nil || *moves[0].Expected <= 0 {
		t.Fatalf("the moves are %+v, want a live one that is expected to save energy", moves)
	}
	if emptied := c.awaitPower(moves[0].From, protocol.PowerOff); emptied.Inferred ||
		c.truth(emptied.Name).Power != protocol.PowerOff {
		t.Errorf("%s is %s, and its BMC has not confirmed otherwise", emptied.Name, c.truth(emptied.Name).Power)
	}
	for _, id := range vms {
		c.awaitCounting(id)
		if !slices.Equal(c.explain(id).Hosts, []protocol.HostName{moves[0].To}) {
			t.Errorf("job %s runs on %v", id, c.explain(id).Hosts)
		}
	}
	c.hepor("cancel", vms[0], vms[1])
	testenv.Eventually(t, "the move is judged", func() bool {
		return ask[protocol.Status](c.terminal, "status").Moves.Judged == 1
	})
}

func TestADrainMovesARestartableProcess(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", cheapAndDear(t))
	c.awaitPlatform(protocol.Process, "cheap-1", "dear-1")
	staying := c.hold("--hosts", "cheap-1")
	c.refuses("only VMs and restartable jobs", "migrate", staying.id)
	id := c.hepor("submit", "--restartable", "--", "sh", "-c", resumableCounter)
	c.awaitCounting(id)

	told := c.try("host", "drain", "cheap-1").stderr
	if !strings.Contains(told, "job "+id+" will move") || !strings.Contains(told, "job "+staying.id+" cannot move") {
		t.Errorf("the drain says %q", told)
	}
	c.wantOneRunWithAMove(id)
	staying.finish(1)
}

func TestAContainerIsMovedByHand(t *testing.T) {
	t.Parallel()
	image := guest.Image(t)
	testenv.Root(t)
	c := startDev(t, wakeful, "--fleet", cheapAndDear(t))
	c.awaitPlatform(protocol.Container, "cheap-1", "dear-1")
	id := c.hepor("submit", "--image", image, "--restartable", "--", "sh", "-c", resumableCounter)
	c.awaitCounting(id)
	if told := c.hepor("migrate", id, "--to", "dear-1"); !strings.HasSuffix(told, "runs on dear-1") {
		t.Errorf("migrate says %q", told)
	}
	c.wantOneRunWithAMove(id)
	if platform := c.explain(id).Attempts[1].Platform; platform != protocol.Container {
		t.Errorf("the task went on as a %s", platform)
	}
}

// wantOneRunWithAMove waits for a resumableCounter that has gone from cheap-1 to dear-1.
func (c *cluster) wantOneRunWithAMove(id string) {
	c.Helper()
	followed := c.try("logs", "--follow", id)
	c.try("wait", id)
	if code := *c.explain(id).ExitCode; code != 7 || c.counted(id) < 6 || strings.Contains(followed.stderr, "afresh") ||
		strings.TrimSpace(followed.stdout) != c.hepor("logs", id) {
		c.Errorf("the job exited with %d after %+v", code, followed)
	}
	explained := c.hepor("explain", id)
	if !strings.Contains(explained, "moved on to dear-1") || !strings.Contains(explained, "a move from cheap-1") {
		c.Errorf("the explanation is:\n%s", explained)
	}
	receipt := ask[protocol.Receipt](c.terminal, "receipt", id)
	if receipt.Moves != 1 || len(receipt.Hosts) != 2 || receipt.Hosts[0].Energy <= 0 || receipt.Hosts[1].Energy <= 0 ||
		math.Abs(float64(receipt.Hosts[0].Energy+receipt.Hosts[1].Energy-receipt.Energy)) > 0.01 {
		c.Errorf("the receipt is %+v", receipt)
	}
}
