package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// smallDisk is a tmpfs of 32 MiB.
type smallDisk struct {
	testing.TB
	path string
}

// startOnSmallDisk runs a cluster of the host a-1, with one of its folders on a disk of its own.
func startOnSmallDisk(t *testing.T, folder string, flags ...string) (*cluster, smallDisk) {
	testenv.Root(t)
	t.Parallel()
	dir := t.TempDir()
	disk := smallDisk{t, filepath.Join(dir, folder)}
	must(t, os.MkdirAll(disk.path, 0o700))
	if err := syscall.Mount("tmpfs", disk.path, "tmpfs", 0, "size=32m,mode=700"); err != nil {
		testenv.Missing(t, "the right to mount a tmpfs (%v)", err)
	}
	t.Cleanup(func() { must(t, syscall.Unmount(disk.path, syscall.MNT_DETACH)) })
	c := &cluster{terminal: terminal{t, filepath.Join(dir, "client.yaml")}, dir: dir}
	t.Cleanup(c.showLogs)
	c.start(append(flags, wakeful, "--fleet", fleetOf(t, "name: a"))...)
	return c, disk
}

// fill takes all the room that there is now, but for spare.
func (d smallDisk) fill(spare protocol.Bytes) {
	d.Helper()
	file, err := os.OpenFile(filepath.Join(d.path, "ballast"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(d, err)
	defer file.Close()
	if _, err := file.Write(make([]byte, 32*protocol.MiB)); !errors.Is(err, syscall.ENOSPC) {
		d.Fatalf("filling the disk gave %v", err)
	}
	info, err := file.Stat()
	must(d, err)
	must(d, file.Truncate(info.Size()-int64(spare)))
}

func (d smallDisk) empty() { must(d, os.Remove(filepath.Join(d.path, "ballast"))) }

// submitUntilPaused has large jobs stored, which then wait, until controller-1 can store no more.
func (c *cluster) submitUntilPaused(disk smallDisk) (acknowledged []protocol.JobID) {
	c.Helper()
	spec := protocol.JobSpec{Command: []string{"true", strings.Repeat("x", 100_000)}}
	spec.Hold = true
	testenv.Eventually(c, "the controller pauses", func() bool {
		disk.fill(0)
		if id, err := c.api.Submit(c.Context(), spec); err == nil {
			acknowledged = append(acknowledged, id)
		}
		log, _ := os.ReadFile(filepath.Join(c.dir, "controller-1", "log"))
		return strings.Contains(string(log), "it has paused")
	})
	return acknowledged
}

// requireJobs waits for a leader, which must have the jobs.
func (c *cluster) requireJobs(ids []protocol.JobID) {
	c.Helper()
	for _, id := range ids {
		_, err := c.api.Patient(func(error) {}).Job(c.Context(), id)
		must(c, err)
	}
}

func (c *cluster) awaitAlert(words string) {
	c.Helper()
	testenv.Eventually(c, "an alert says "+words, func() bool {
		events, _ := c.api.Events(c.Context(), client.EventQuery{}) // there are none without a leader
		return slices.ContainsFunc(events, func(e protocol.LoggedEvent) bool {
			return e.Kind == protocol.EventAlert && strings.Contains(e.Message, words)
		})
	})
}

func TestTheOnlyControllerPausesOnAFullDiskAndLosesNothing(t *testing.T) {
	c, disk := startOnSmallDisk(t, "controller-1/data")
	ended, job := c.hepor("submit", "--", "echo", "early"), c.hold()
	c.hepor("wait", ended)
	pid := readPID(t, c.dir, "controller-1", "pid")

	disk.fill(3 * protocol.MiB)
	c.awaitAlert("controller-1 takes no output")
	job.release()
	stored := c.submitUntilPaused(disk)
	c.refuses("the disk of controller-1 is full", "jobs")

	disk.empty()
	c.requireJobs(append(stored, 1))
	job.finish(1)
	if output := c.hepor("logs", ended); output != "early" || !alive(pid) {
		t.Errorf("the earlier output is %q, and the controller's process lives: %v", output, alive(pid))
	}
}

func TestTwoControllersGoOnWhileTheDiskOfTheThirdIsFull(t *testing.T) {
	c, disk := startOnSmallDisk(t, "controller-1/data", "--controllers", "3")
	if c.awaitFullStrength() != "controller-1" {
		c.hepor("controller", "transfer", "controller-1")
	}
	job := c.hold()
	stored := c.submitUntilPaused(disk)
	c.requireJobs(stored)
	job.finish(1)
	if list := c.try("controller", "list").stdout; !strings.Contains(list, "the disk of controller-1 is full") {
		t.Errorf("the list of controllers is\n%s", list)
	}

	disk.empty()
	c.awaitFullStrength()
	c.hepor("controller", "transfer", "controller-1")
	c.requireJobs(stored)
	job.finish(1)
}

func TestAHostWithAFullDiskStartsNothingAndKeepsResults(t *testing.T) {
	c, disk := startOnSmallDisk(t, "hosts/a-1/state")
	quiet := c.hold()
	const flood = 1_000_000
	loud := &heldJob{cluster: c, folder: t.TempDir()}
	loud.id = c.hepor("submit", "--", "sh", "-c", fmt.Sprint(heldScript, "; head -c ", flood, " /dev/zero"), loud.folder)
	loud.pid = readPID(t, loud.folder, "starts")

	disk.fill(0)
	quiet.release()
	loud.release()
	testenv.Eventually(t, "the tasks end", func() bool { return !alive(quiet.pid) && !alive(loud.pid) })
	late := c.hepor("submit", "--", "echo", "late")
	testenv.Eventually(t, "the host says what is the matter", func() bool {
		disk.fill(0)
		return strings.Contains(c.hepor("host", "show", "a-1"), "no space left on device")
	})

	disk.empty()
	quiet.finish(1)
	c.hepor("wait", late, loud.id)
	got, missing := c.try("logs", loud.id), 0
	_, notice, _ := strings.Cut(got.stderr, "the host's disk was full (")
	_, err := fmt.Sscan(notice, &missing)
	if kept := strings.Count(got.stdout, "\x00"); err != nil || kept+missing != flood || got.code != 1 {
		t.Errorf("of %d bytes it kept %d, says %q and exits %d", flood, kept, got.stderr, got.code)
	}
}
