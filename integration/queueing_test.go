package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestJobsWaitForEachOtherAndCanBeChanged(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a, labels: [ib]", "name: b"))
	log := filepath.Join(t.TempDir(), "log")
	noting := func(word string, flags ...string) string {
		return c.hepor(slices.Concat([]string{"submit"}, flags, []string{"--", "sh", "-c", "echo " + word + " >>" + log})...)
	}
	first := noting("first", "--hold")
	second := noting("$HEPOR_HOST", "--after", first, "--constraint", "!ib")
	never := noting("never", "--after", "afternotok:"+first)
	if waiting := c.explain(second).Waiting; !strings.Contains(waiting, "afterok:"+first) {
		t.Errorf("the second job waits with %q", waiting)
	}
	c.hepor("update", first, "--hold=false")
	c.hepor("wait", second)
	c.refuses("can never be met", "wait", never)
	// Jobs that have ended are found in history.
	c.hepor("wait", noting("third", "--after", first+","+second))
	c.refuses("can never be met", "wait", noting("never", "--after", never))
	c.refuses("there is no job 999", "submit", "--after", "999", "--", "true")
	if text, _ := os.ReadFile(log); string(text) != "first\nb-1\nthird\n" {
		t.Errorf("they ran as %q", text)
	}

	long := c.hold("--time-limit", "1h")
	c.hepor("update", long.id, "--time-limit", "10ms")
	c.refuses("timed out", "wait", long.id)

	array := noting("$HEPOR_INDEX", "--array", "5-7", "--hold")
	c.hepor("cancel", array+"_5,7")
	c.refuses("has no task 9", "cancel", array+"_9")
	if job := c.explain(array); job.Pending != 1 || !job.Held {
		t.Errorf("after cancelling two of three tasks: %+v", job.Job)
	}
	c.hepor("update", array, "--hold=false")
	c.refuses("cancelled", "wait", array)
	if text, _ := os.ReadFile(log); !strings.HasSuffix(string(text), "third\n6\n") {
		t.Errorf("after the array the log is %q", text)
	}

	windows := ask[[]protocol.MaintenanceWindow](c.terminal, "maintenance", "add", "--from", "+1h", "--for", "1h")
	late := noting("late", "--time-limit", "2h")
	if waiting := c.explain(late).Waiting; len(windows) != 1 || !strings.Contains(waiting, "maintenance") {
		t.Errorf("with the windows %+v a long job waits with %q", windows, waiting)
	}
	c.hepor("maintenance", "remove", "1")
	c.hepor("wait", late)
	if shares := ask[[]protocol.UserShare](c.terminal, "shares"); len(shares) != 1 || shares[0].Used <= 0 {
		t.Errorf("the shares are %+v", shares)
	}
}

func TestGPUsAreAssignedAndBilled(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--fleet", fleetOf(t, "name: a", "name: g, gpus: 2, gpu_model: Fake X1, gpu_watts: 50000"))
	holder := c.hold("--gpus", "1")
	id := c.hepor("submit", "--gpu-type", "x1", "--", "sh", "-c", "echo $HEPOR_HOST $CUDA_VISIBLE_DEVICES; sleep 0.2")
	c.hepor("wait", id)
	if output := c.hepor("logs", id); output != "g-1 1" {
		t.Errorf("the second job printed %q", output)
	}
	if receipt := ask[protocol.Receipt](c.terminal, "receipt", id); receipt.Energy < 5000 {
		t.Errorf("0.2 s of 50 kW came to %v", receipt.Energy)
	}
	holder.finish(1)
}
