package controller

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

func TestOwnersWhoAskAreToldOfTheEnd(t *testing.T) {
	mailbox := filepath.Join(t.TempDir(), "mail")
	c := newCluster(t, 1, func(config *Config) {
		config.NotifyCommand = []string{"sh", "-c", `{ echo "$HEPOR_SUBJECT"; cat; } >>"$0"`, mailbox}
	})
	c.roomForJobs()
	c.endedJob("silent")
	asking := c.submission("asking")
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

func TestOwnersWhoAskAreToldOfAChangeOfContract(t *testing.T) {
	mailbox := filepath.Join(t.TempDir(), "mail")
	c := newCluster(t, 1, func(config *Config) {
		config.NotifyCommand = []string{"sh", "-c", `{ echo "$HEPOR_SUBJECT"; cat; } >>"$0"`, mailbox}
	})
	c.roomForJobs()
	asking := c.submission("asking")
	asking.Spec.Notify = true
	asking.Spec.Flexibility = &protocol.Flexibility{
		Deadline:  time.Now().Add(time.Hour),
		Durations: []protocol.SizedDuration{{Cores: asking.Spec.Width(), Duration: protocol.Duration(24 * time.Hour)}},
	}
	c.do(asking)
	var mail []byte
	testenv.Eventually(t, "the command has run", func() bool {
		mail, _ = os.ReadFile(mailbox)
		return strings.HasSuffix(string(mail), ".\n")
	})
	if !strings.HasPrefix(string(mail), "Hepor job 1 has a change of contract\nYour job 1 gets no contract") {
		t.Errorf("the mail is %q", mail)
	}
}
