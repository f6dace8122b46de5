package integration

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// webFile writes a job file for the example server, with more keys.
func webFile(tb testing.TB, keys ...string) string {
	tb.Helper()
	server, err := webServer()
	must(tb, err)
	return writeFile(tb, "web.yaml", fmt.Sprintf(`kind: service
command: [%s]
health: {http: /health, interval: 200ms, timeout: 1m}
load: http_requests_total
drain: 3s
%s`, server, strings.Join(keys, "\n")))
}

// awaitService returns the cluster's first job once it is as wanted.
func (c *cluster) awaitService(what string, wanted func(protocol.Service) bool) (service protocol.Service) {
	c.Helper()
	testenv.Eventually(c, "the service "+what, func() bool {
		var err error
		service, err = c.api.Service(c.Context(), 1)
		return err == nil && wanted(service)
	})
	return service
}

// awaitReplicas waits until the service has so many replicas, all healthy.
func (c *cluster) awaitReplicas(count int) protocol.Service {
	c.Helper()
	return c.awaitService(fmt.Sprintf("has just %d replicas, all healthy", count), func(s protocol.Service) bool {
		return s.Healthy == count && len(s.Replicas) == count
	})
}

func TestAServiceIsUpdatedAndMovedWithNoFailedRequest(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "haproxy")
	c := startDev(t, wakeful, "--fleet", cheapAndDear(t))
	c.hepor("submit", webFile(t, "replicas: 2"))
	c.awaitReplicas(2)
	v := c.visit(c.startProxy("haproxy", "web"), 100)
	c.awaitPage(v, "hello from cheap-1")

	c.refuses("revision 2 failed: replica 2 could not be started", "service", "update", "web",
		writeFile(t, "bad.yaml", "kind: service\nreplicas: 2\ncommand: [no-such-program]"))
	c.hepor("service", "update", "web", webFile(t, "replicas: 2", "env: {GREETING: hi}"))
	c.awaitPage(v, "hi from cheap-1")
	c.hepor("service", "rollback", "web")
	c.awaitPage(v, "hello from cheap-1")

	c.hepor("host", "drain", "cheap-1")
	c.awaitPage(v, "hello from dear-1")
	service := c.awaitReplicas(2)
	if service.Revision != 1 || service.Restarts != 1 || service.Replicas[0].Host != "dear-1" {
		t.Errorf("the service is %+v", service)
	}
}

func TestPrometheusFindsTheHealthyReplicasAcrossRestarts(t *testing.T) {
	t.Parallel()
	promtool := testenv.Program(t, "promtool")
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a"))
	c.hepor("submit", webFile(t, "replicas: 2"))
	before := c.awaitReplicas(2)

	// One replica dies. The other outlives the controller, and keeps its address.
	must(t, syscall.Kill(c.explain("1").Attempts[0].PID, syscall.SIGKILL))
	c.awaitService("has restarted one", func(s protocol.Service) bool { return s.Restarts == 1 })
	c.signal("controller-1", syscall.SIGKILL)
	if after := c.awaitReplicas(2); after.Replicas[1].Address != before.Replicas[1].Address || after.Restarts != 1 {
		t.Errorf("the service was %+v and is %+v", before, after)
	}

	config, err := client.Load(c.clientFile)
	must(t, err)
	settings := writeFile(t, "prometheus.yml", fmt.Sprintf(`scrape_configs:
  - job_name: hepor-services
    http_sd_configs:
      - url: https://%s/v1/discovery/prometheus?name=web
        authorization: {type: Bearer, credentials: %q}
        tls_config: {ca_file: %s, server_name: controller.hepor}
`, config.Addresses[0], config.Token, writeFile(t, "ca.pem", config.CA)))
	var targets []struct{ Labels map[string]string }
	testenv.Eventually(t, "promtool finds targets", func() bool {
		check := exec.Command(promtool, "check", "service-discovery", "--timeout=1s", settings, "hepor-services")
		output, err := check.Output()
		return err == nil && json.Unmarshal(output, &targets) == nil && len(targets) > 0
	})
	var found []string
	for _, target := range targets {
		labels := target.Labels
		found = append(found, labels["instance"])
		page, err := fetchPage("http://" + labels["instance"] + labels["__metrics_path__"])
		if err != nil || !strings.Contains(page, "http_requests_total") || labels["service"] != "web" {
			t.Errorf("the target %v gives %q and %v", labels, page, err)
		}
	}
	want := strings.Fields(c.hepor("service", "backends", "web"))
	slices.Sort(found)
	if len(found) != 2 || !slices.Equal(found, slices.Sorted(slices.Values(want))) {
		t.Errorf("promtool finds %v, and the backends are %v", found, want)
	}
}

func TestAServiceFollowsItsLoadWithNoFailedRequest(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "nginx")
	c := startDev(t, sleepy, "--fleet", fleetOf(t, "name: a, count: 2"))
	c.change(func(s *protocol.Settings) {
		s.Heartbeat, s.ScaleWindow = protocol.Duration(300*time.Millisecond), protocol.Duration(4*time.Second)
	})
	model := c.awaitHost("a-1", "has reported", func(h protocol.Host) bool { return h.Model != "" }).Model
	c.hepor("submit", webFile(t, "replicas: 1-2", "exclusive: true", fmt.Sprintf("capacity: {%q: 100}", model)))
	first, second := c.awaitReplicas(1).Replicas[0].Host, protocol.HostName("a-2")
	if first == second {
		second = "a-1"
	}
	v := c.visit(c.startProxy("nginx", "web"), 25)
	c.awaitPower(second, protocol.PowerOff)

	v.rate.Store(140)
	c.awaitPage(v, "hello from "+string(second))
	c.awaitReplicas(2)

	v.rate.Store(25)
	left := c.awaitReplicas(1).Replicas[0].Host
	if left == second {
		second = first
	}
	c.awaitPower(second, protocol.PowerOff)
	if c.truth(second).Power != protocol.PowerOff {
		t.Errorf("%s is %s", second, c.truth(second).Power)
	}
	c.awaitPage(v, "hello from "+string(left))
}
