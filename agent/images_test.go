package agent_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// pullByHand does what somebody with access to Docker would, and returns the image's name.
func pullByHand(t *testing.T, registry, password string) string {
	t.Helper()
	name, dir := registry+"/tool", t.TempDir()
	login := base64.StdEncoding.EncodeToString([]byte("ada:" + password))
	config := fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, registry, login)
	if err := os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = exec.Command("docker", "rmi", name).Run() })
	if text, err := exec.Command("docker", "--config", dir, "pull", name).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return name
}

func inspectImage(name, format string) string {
	return strings.TrimSpace(string(must(exec.Command("docker", "image", "inspect", "-f", format, name).Output())))
}

func (m *machine) runImage(spec protocol.JobSpec, image, account string) finished {
	m.t.Helper()
	spec.Image, spec.Command = image, []string{"/busybox", "echo", "ran"}
	return m.finished(m.placeAs(wire.SpecReply{Spec: spec, Account: account, Root: account == "root"}))
}

func (m *machine) restartWith(rules map[string][]string) {
	m.end(syscall.SIGTERM)
	m.config.PrivateImages = rules
	m.start()
}

func wantRan(t *testing.T, got finished) {
	t.Helper()
	if !got.Succeeded() || got.stdout != "ran\n" {
		t.Errorf("the image did not run: %+v", got)
	}
}

func wantPrivate(t *testing.T, got finished) {
	t.Helper()
	wantEnd(t, got, protocol.NotStarted, 126, "private_images")
}

func TestAPrivateImageRunsOnlyForThoseWhoAreListed(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	for _, platform := range []platformUnderTest{containerUnderTest, vmContainerUnderTest} {
		t.Run(string(platform.name), func(t *testing.T) {
			t.Parallel()
			m, spec := platform.host(t)
			registry, _ := serveImage(t, "secret")
			wantEnd(t, m.runImage(spec, registry+"/tool", "nobody"), protocol.NotStarted, 126, "pull the image")
			name := pullByHand(t, registry, "secret")
			wantPrivate(t, m.runImage(spec, name, "nobody"))

			m.restartWith(map[string][]string{registry + "/*": {"daemon"}, registry + "/other": {"*"}})
			wantRan(t, m.runImage(spec, name, "daemon"))

			t.Log("another account's run, and the disk that it left, give no right to the image under any name")
			id := inspectImage(name, "{{.Id}}")
			short := strings.TrimPrefix(id, "sha256:")[:12]
			for _, alias := range []string{name, name + ":latest", inspectImage(name, "{{index .RepoDigests 0}}"), id, short} {
				got := m.runImage(spec, alias, "nobody")
				wantPrivate(t, got)
				if !strings.Contains(alias, registry) && strings.Contains(got.Message, registry) {
					t.Errorf("the refusal tells where the image came from: %s", got.Message)
				}
			}
			other, _ := serveImage(t, "")
			_, digest, _ := strings.Cut(inspectImage(name, "{{index .RepoDigests 0}}"), "@")
			t.Cleanup(func() { _ = exec.Command("docker", "rmi", other+"/tool@"+digest).Run() })
			wantEnd(t, m.runImage(spec, other+"/tool@"+digest, "nobody"), protocol.NotStarted, 126, "pull the image")
			disks := must(filepath.Glob(m.path("state/disks/*.ext4")))
			if platform.name == protocol.VMContainer && len(disks) != 1 {
				t.Fatalf("the disks are %v", disks)
			}
			for _, disk := range disks {
				boot := protocol.JobSpec{Guest: &protocol.Guest{Disk: disk}}
				got := m.finished(m.placeAs(wire.SpecReply{Spec: boot, Account: "nobody"}))
				wantEnd(t, got, protocol.NotStarted, 126, "permission denied")
			}

			m.restartWith(nil)
			wantPrivate(t, m.runImage(spec, name, "daemon"))
		})
	}
}

func TestWhoMayRunAnImageThatWasBuiltOnTheHost(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	m, spec := containerUnderTest.host(t)
	spec.Script = "echo ran"
	run := func(account string) finished {
		return m.finished(m.placeAs(wire.SpecReply{Spec: spec, Account: account, Root: account == "root"}))
	}
	repository, _, _ := strings.Cut(spec.Image, ":")
	group := must(user.LookupGroupId(must(user.Lookup("daemon")).Gid)).Name
	m.restartWith(map[string][]string{repository: {"@" + group}, repository + ":other": {"nobody"}})
	wantRan(t, run("daemon"))
	wantRan(t, run("root")) // It may use Docker itself.
	wantPrivate(t, run("nobody"))
	m.restartWith(map[string][]string{"*": {"*"}})
	wantRan(t, run("nobody"))
}

func TestAPublicImageRunsForEverybodyWhoeverPulledIt(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	m, spec := containerUnderTest.host(t)
	byHand, handRequests := serveImage(t, "")
	byJob, jobRequests := serveImage(t, "")
	t.Cleanup(func() { _ = exec.Command("docker", "rmi", byJob+"/tool").Run() })
	names := []string{pullByHand(t, byHand, ""), byJob + "/tool"}
	for _, name := range names {
		wantRan(t, m.runImage(spec, name, "nobody"))
	}
	byDigest := inspectImage(names[1], "{{index .RepoDigests 0}}")
	m.check(exec.Command("docker", "rmi", names[1]).Run())
	t.Cleanup(func() { _ = exec.Command("docker", "rmi", byDigest).Run() })
	names[1] = byDigest
	wantRan(t, m.runImage(spec, byDigest, "nobody"))
	m.restartWith(nil)
	before := handRequests.Load() + jobRequests.Load()
	for _, name := range names {
		wantRan(t, m.runImage(spec, name, "daemon"))
	}
	if more := handRequests.Load() + jobRequests.Load() - before; more > 0 {
		t.Errorf("the registries were asked %d more times", more)
	}
}
