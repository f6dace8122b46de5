package api

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

var monitoring = filepath.Join(testenv.Checkout(), "deploy", "monitoring")

func promtool(t *testing.T, dir, input string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "promtool"), args...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

// everyMetric scrapes a cluster in which each metric has a sample.
func (l *testCluster) everyMetric() string {
	ctx, settings := l.t.Context(), protocol.DefaultSettings()
	settings.Budgets = []protocol.Budget{{Watts: 5000}}
	l.ok(l.admin.SetSettings(ctx, settings))
	l.ok(l.admin.ExtendTariff(ctx, protocol.Carbon,
		protocol.SeriesRequest{Points: []protocol.RatePoint{{Time: time.Now().Add(-time.Minute), Value: 300}}}))
	must(l.admin.Submit(ctx, command("true")))
	l.boot("h2", here, true)
	l.change(func() {
		charge, host := tariff.Charge{Nano: 2e9, Rated: 1}, l.state.Host("h2")
		host.Power, host.Fault = protocol.PowerOff, "it did not boot"
		host.Energy.HostBills = state.HostBills{Bill: tariff.Bill{Cost: charge, CO2: charge}}
	})
	return must(l.first.raw(l.token("prometheus", protocol.RoleViewer), "GET", metricsPath, ""))
}

func TestOnlyTheLeaderGivesTheClustersMetrics(t *testing.T) {
	l := newTestCluster(t)
	scraped := l.everyMetric()
	for _, want := range []string{
		`hepor_controller_leader 1`, `hepor_hosts{power="off"} 1`, `hepor_cores{of="reserved"} 1`,
		`hepor_jobs{state="running"} 1`, `hepor_host_trouble{host="h2",trouble="faulty"} 1`,
		`hepor_tariff_per_kwh{quantity="carbon"} 300`, `hepor_host_cores{host="h1"} 4`,
	} {
		if !strings.Contains(scraped, "\n"+want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if brief := must(l.first.raw(l.adminToken, "GET", metricsPath+"?hosts=false", "")); strings.Contains(brief, `"h1"`) {
		t.Errorf("without hosts the metrics are %s", brief)
	}
	follower := l.start("c2")
	l.refused(failure(follower.raw("", "GET", metricsPath, "")), protocol.Unauthenticated, "no token")
	for _, led := range []int{1, 0} {
		got := must(follower.raw(l.adminToken, "GET", metricsPath, ""))
		if !strings.Contains(got, fmt.Sprint("\nhepor_controller_has_leader ", led)) || strings.Contains(got, "hepor_hosts") {
			t.Errorf("with %d leaders a follower gives %s", led, got)
		}
		l.elect(protocol.Endpoints{})
	}
	promtool(t, "", scraped, "check", "metrics")
}

func TestMonitoringExamplesWork(t *testing.T) {
	l, dir := newTestCluster(t), t.TempDir()
	scraped := l.everyMetric()
	l.ok(os.CopyFS(dir, os.DirFS(monitoring)))
	read := func(name string) []byte { return must(os.ReadFile(filepath.Join(dir, name))) }
	examples := append(read("alerts.yaml"), read("grafana.json")...)
	for _, name := range regexp.MustCompile(`hepor_\w+`).FindAll(examples, -1) {
		if !strings.Contains(scraped, "# TYPE "+string(name)+" ") {
			t.Errorf("the examples use %s, which is no metric", name)
		}
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	l.ok(json.Unmarshal(read("grafana.json"), &dashboard))
	queries := "groups:\n- name: panels\n  rules:\n"
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries += fmt.Sprintf("  - {record: panel, expr: %q}\n", target.Expr)
		}
	}
	for name, text := range map[string]string{"panels.yaml": queries, "hepor-token": "token", "hepor-ca.pem": l.ca} {
		l.ok(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	promtool(t, dir, "", "check", "config", "prometheus.yaml")
	promtool(t, dir, "", "check", "rules", "--lint=none", "panels.yaml")
	promtool(t, dir, "", "test", "rules", "alerts_test.yaml")
}

func TestRemovingAHostDoesNotLowerTheEnergyCounter(t *testing.T) {
	l := newTestCluster(t)
	l.finish(must(l.admin.Submit(l.t.Context(), command("true"))), protocol.Result{Outcome: protocol.Exited})
	l.ok(l.admin.RemoveHost(t.Context(), "h1"))
	const want = "\n" + `hepor_energy_joules_total{use="tasks"} 5` + "\n"
	if got := must(l.first.raw(l.adminToken, "GET", metricsPath, "")); !strings.Contains(got, want) {
		t.Errorf("the metrics are %s", got)
	}
}
