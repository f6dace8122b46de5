package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

func TestWhatRelease1CannotCarryIsReportedAtEachStepOfAnUpgrade(t *testing.T) {
	t.Parallel()
	u := startRelease1(t)
	replace := func(name string) {
		u.controllers[name].stop(syscall.SIGTERM)
		u.start("", name)
	}
	check := func(step string) {
		t.Helper()
		piped := u.attach("--", "wc", "-l")
		piped.send(strings.NewReader("1\n2\n3\n"))
		if got := piped.wait(); got.code != 1 || !strings.Contains(got.stderr, "without your stdin") {
			t.Errorf("%s, with stdin: %+v", step, got)
		}
		if got := u.attach("--", "echo", "hi").wait(); got.code != 0 || got.stdout != "hi\n" {
			t.Errorf("%s, with an idle stdin: %+v", step, got)
		}
	}
	check("under release 1")
	// Release 1 recorded a loss in no other way than by this line.
	gap := u.hepor("submit", "--", "printf", `a\n[hepor: the host's disk was full; 5 bytes are missing here]\nb`)
	whole := u.hepor("submit", "--", "echo", "marker")
	u.hepor("wait", gap, whole)

	replace("c1")
	testenv.Eventually(t, "c1 leads", func() bool { return u.client.Transfer(t.Context(), "c1") == nil })
	check("with followers of release 1")
	u.lacks(protocol.LossHostDisk, gap)
	u.hepor("logs", whole)
	own := u.path("c1", "output", whole, "*.stdout")
	damage(t, "one bit off", own, "marker")
	paths, _ := filepath.Glob(own)
	said := u.hepor("logs", whole)
	if stored, _ := os.ReadFile(paths[0]); said != "marker" || string(stored) != "marker\n" {
		t.Errorf("after a repair from release 1, it serves %q and stores %q", said, stored)
	}

	replace("c2")
	replace("c3")
	testenv.Eventually(t, "the cluster takes up the latest format", func() bool {
		return u.awaitAgreement("c3")[0].Format == int(state.LatestFormat)
	})
	check("with an agent of release 1")
	flood := u.attach("--", "head", "-c", fmt.Sprint(pastTheLimit), "/dev/zero").wait()
	if flood.code != 1 || !strings.Contains(flood.stderr, protocol.LossLimit.Describe()) {
		t.Errorf("too much output gives the code %d and %q", flood.code, flood.stderr)
	}
}
