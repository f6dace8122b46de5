package controller

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/internal/testenv"
)

func TestOwnersWhoAskAreToldOfTheEnd(t *testing.T) {
	mailbox := filepath.Join(t.TempDir(), "mail")
	c := newCluster(t, 1, func(config *Config) {
		config.NotifyCommand = []string{"sh", "-c", `{ echo "$HEPOR_SUBJECT"; cat; } >>"$0"`, mailbox}
	})
	c.roomForJobs()
	c.endedJob("silent")
	asking := submission("asking")
	asking.Spec.Name, asking.Spec.Notify = "$(false)", true
	c.do(&state.Cancel{Job: c.do(asking).Job})
	var mail []byte
	testenv.Eventually(t, "the command has run", func() bool {
		mail, _ = os.ReadFile(mailbox)
		return strings.Contains(string(mail), "ended")
	})
	if want := "Hepor job 2 cancelled\nJob 2, \"$(false)\", has ended: cancelled.\n"; string(mail) != want {
		t.Errorf("the mail is %q", mail)
	}
}
