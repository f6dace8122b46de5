package controller

import (
	"bytes"
	"crypto/sha256"
	"os"
	"testing"
)

func TestABackupShowsNothingWithoutTheKey(t *testing.T) {
	const secret = "a-password-in-a-script"
	c := newCluster(t, 1, nil)
	c.roomForJobs()
	job := c.submission("a")
	job.Spec.Command, job.Spec.Script = []string{secret}, "echo "+secret
	c.do(job)
	c.endedJob("b")
	content := must(os.ReadFile(c.backup()))
	for _, clear := range []string{secret, "command", "admin"} {
		if bytes.Contains(content, []byte(clear)) {
			t.Errorf("the backup holds %q", clear)
		}
	}
	if info := must(CheckBackup(bytes.NewReader(content))); info.Jobs != 1 || info.Hosts != 1 || info.Time.IsZero() {
		t.Errorf("without the key it shows %+v", info)
	}
	for at := 0; at < len(content); at += 1 + at/8 {
		changed := bytes.Clone(content)
		changed[at] ^= 1
		for _, bad := range [][]byte{changed, content[:at]} {
			if _, err := CheckBackup(bytes.NewReader(bad)); err == nil {
				t.Errorf("the check missed damage at byte %d of %d", at, len(bad))
			}
		}
	}

	// A checksum that has been made to fit passes the check, but not the key.
	forged := bytes.Clone(content[:len(content)-sha256.Size])
	forged[len(forged)-1] ^= 1
	sum := sha256.Sum256(forged)
	forged = append(forged, sum[:]...)
	must(CheckBackup(bytes.NewReader(forged)))
	if _, err := Restore(c.file(forged), c.config("fresh")); err == nil {
		t.Error("restored a backup that was changed")
	}
}
