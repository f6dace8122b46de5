package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller"
	"github.com/heporcloud/hepor/internal/testenv"
)

// site is controllers and the agent of the host h1, which unlike those of "hepor dev" stay down once they have ended.
// Each has a folder and a configuration file of its name.
type site struct {
	terminal
	dir string
}

func newSite(tb testing.TB) *site {
	dir := tb.TempDir()
	tb.Cleanup(func() { must(tb, agent.KillTasks(filepath.Join(dir, "agent"))) })
	return &site{terminal{tb, filepath.Join(dir, "client.yaml")}, dir}
}

func (s *site) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

func (s *site) api() *client.Client {
	config, err := client.Load(s.clientFile)
	must(s, err)
	api, err := client.New(config)
	must(s, err)
	s.Cleanup(api.Close)
	return api
}

// configure writes a controller's file, with more keys. It snapshots often, and lets nothing expire.
func (s *site) configure(name string, keys ...string) (file string) {
	must(s, os.WriteFile(s.path(name+".yaml"), fmt.Appendf(nil, `name: %s
machine: controllers
listen: 127.0.0.1:0
data_dir: %s
key_file: %s
client_file: %s
snapshot_every: 32
retention: {jobs: 18000d, events: 18000d, audit: 18000d, rollups: 18000d, totals: 18000d}
%s`, name, s.path(name), s.path("seal.key"), s.clientFile, strings.Join(keys, "\n")), 0o600))
	return s.path(name + ".yaml")
}

func (s *site) startController(name string, keys ...string) *daemon {
	s.Helper()
	ready := s.path(name, controller.ReadyFile)
	must(s, os.RemoveAll(ready))
	d := startDaemon(s.TB, s.command(context.Background(), "controller", "run", "--config", s.configure(name, keys...)))
	d.awaitFile(ready)
	return d
}

const fillerCause = "to fill the log"

// snapshot adds to the log until a controller has a snapshot of all that came before.
func (s *site) snapshot(name string) {
	s.Helper()
	api, pattern := s.api(), s.path(name, "raft", "snapshots", "*[0-9]")
	for range 2 { // the first may have been under way
		before, _ := filepath.Glob(pattern)
		testenv.Eventually(s, name+" takes a snapshot", func() bool {
			now, _ := filepath.Glob(pattern)
			if len(now) == 1 && !slices.Equal(now, before) {
				return true
			}
			for range 2 {
				must(s, api.Freeze(s.Context(), fillerCause))
				must(s, api.Thaw(s.Context()))
			}
			return false
		})
	}
}

func (s *site) configureAgent(boot string) {
	must(s, os.WriteFile(s.path("agent.yaml"), fmt.Appendf(nil, `name: h1
state_dir: %s
scratch_dir: /tmp
no_cgroups: true
emulated: {machine: m1, boot: %s, arch: amd64, model: test, mhz: 2400, cores: 8, memory: 8GiB}
`, s.path("agent"), boot), 0o600))
}

// startAgent boots the host, joins it and runs its agent.
func (s *site) startAgent(boot string) *daemon {
	s.Helper()
	s.configureAgent(boot)
	s.joinAgent()
	d, api := s.runAgent(), s.api()
	testenv.Eventually(s, "the host is up", func() bool {
		host, err := api.Host(s.Context(), "h1")
		return err == nil && string(host.Boot) == boot
	})
	return d
}

func (s *site) joinAgent() {
	s.Helper()
	config, err := client.Load(s.clientFile)
	must(s, err)
	s.hepor("agent", "join", config.Addresses[0], "--token", s.hepor("join-token"), "--config", s.path("agent.yaml"))
}

func (s *site) runAgent() *daemon {
	return startDaemon(s.TB, s.command(context.Background(), "agent", "run", "--config", s.path("agent.yaml")))
}
