package integration

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// What the bus, Raft and the routes refuse is tested in package controller, which can make certificates.

func TestARequestWithoutATokenIsRefused(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a"))
	api := endpointsOf(t, c.clientFile)[0]
	for _, api.token = range []string{"", "made-up"} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			var refusal *protocol.Error
			testenv.Eventually(t, "the controller refuses", func() bool {
				return errors.As(api.call(method, "/v1/jobs", "", []byte(`{"command":["true"]}`), new(struct{})), &refusal)
			})
			if refusal.Code != protocol.Unauthenticated {
				t.Errorf("%s with the token %q: %+v", method, api.token, refusal)
			}
		}
	}
	if jobs := ask[[]protocol.Job](c.terminal, "jobs", "--all"); len(jobs) > 0 {
		t.Errorf("there are jobs: %+v", jobs)
	}
}

func TestAnotherUsersJobIsRefused(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a"))
	job := c.hold()
	other := terminal{t, filepath.Join(t.TempDir(), "client.yaml")}
	c.hepor("user", "add", "other", "--client-file", other.clientFile)
	other.refuses("is admin's", "cancel", job.id)
	other.refuses("is admin's", "logs", job.id)
	if shown := other.hepor("explain", job.id, "--json"); strings.Contains(shown, job.folder) {
		t.Errorf("another user sees the command: %s", shown)
	}
	job.finish(1)
}

// spareAgent returns a file that configures the agent of a-1 as another machine, with a state folder of its own.
func (c *cluster) spareAgent(name protocol.HostName, stateDir string) string {
	c.Helper()
	config, err := agent.ReadConfig(filepath.Join(c.dir, "hosts", "a-1", "agent.yaml"))
	must(c, err)
	config.Name, config.StateDir, config.WakeAddress, config.NoCgroups = name, stateDir, "", true
	config.Emulated.Machine, config.Emulated.Boot, config.Emulated.LoadFile = "another-machine", "another-boot", ""
	text, err := yaml.Marshal(config)
	must(c, err)
	return writeFile(c, "agent.yaml", string(text))
}

func TestAnExpiredJoinTokenIsRefused(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a"))
	config := c.spareAgent("late", t.TempDir())
	join := func(lifetime time.Duration) ([]byte, error) {
		token, err := c.api.CreateToken(t.Context(), protocol.TokenRequest{Join: true, Lifetime: protocol.Duration(lifetime)})
		must(t, err)
		if lifetime <= time.Second {
			testenv.Eventually(t, "the token has expired", func() bool { return time.Since(token.Expires) > time.Second })
		}
		return exec.CommandContext(t.Context(), binary(t, "hepor-agent"),
			"join", c.api.Addresses()[0], "--token", token.Secret, "--config", config).CombinedOutput()
	}
	if output, err := join(time.Second); err == nil || !strings.Contains(string(output), "expired") {
		t.Errorf("an expired token: %v\n%s", err, output)
	}
	if hosts := ask[[]protocol.Host](c.terminal, "hosts"); len(hosts) != 1 {
		t.Errorf("the hosts are %+v", hosts)
	}
	if output, err := join(time.Hour); err != nil {
		t.Errorf("a live token: %v\n%s", err, output)
	}
}

func TestACloneIsRefusedAndTheOriginalWorksOn(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a"))
	job, disk := c.hold(), t.TempDir()
	identity, err := os.ReadFile(filepath.Join(c.dir, "hosts", "a-1", "state", "identity.json"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(disk, "identity.json"), identity, 0o600))
	log := filepath.Join(disk, "log")
	startDaemon(t, exec.Command("sh", "-c", `exec "$0" run --config "$1" 2>"$2"`,
		binary(t, "hepor-agent"), c.spareAgent("a-1", disk), log))
	testenv.Eventually(t, "the clone and the administrator are told why", func() bool {
		told, _ := os.ReadFile(log)
		return strings.Contains(string(told), "clone") && strings.Contains(c.hepor("events"), "clone")
	})
	job.finish(1)
}
