package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/replay"
	"github.com/heporcloud/hepor/simhost/trace"
)

func TestSimScripts(t *testing.T) {
	t.Parallel()
	folder := filepath.Dir(binary(t, "hepor"))
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "sim"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", folder+string(os.PathListSeparator)+env.Getenv("PATH"))
			return nil
		},
	})
}

func TestAnInterruptedReplayLeavesEarlierResults(t *testing.T) {
	t.Parallel()
	sim, out := terminal{TB: t}, t.TempDir()
	sim.hepor("sim", "--until", "1h", "--out", out)
	contents := func() string {
		var all strings.Builder
		entries, err := os.ReadDir(out)
		must(t, err)
		for _, entry := range entries {
			data, _ := os.ReadFile(filepath.Join(out, entry.Name()))
			fmt.Fprintf(&all, "%s\n%s", entry.Name(), data)
		}
		return all.String()
	}
	before := contents()

	// The replay is long enough to be caught at work.
	long := sim.command(t.Context(), "sim", "--scale", "8", "--out", out)
	must(t, long.Start())
	testenv.Eventually(t, "the replay has begun to write", func() bool { return contents() != before })
	must(t, long.Process.Signal(os.Interrupt))
	_ = long.Wait()
	if long.ProcessState.ExitCode() != 130 || contents() != before {
		t.Errorf("it ended with %v, and left\n%.2000s", long.ProcessState, contents())
	}
}

// audited is what audit-batch, which shares no code with Hepor, makes of a replay's files.
type audited struct {
	EnergyKWh      float64 `json:"energy_kwh"`
	MeanTurnaround float64 `json:"mean_turnaround_s"`
	P99Wait        float64 `json:"p99_wait_s"`
	Boots          int     `json:"boots"`

	process *os.ProcessState
}

// auditedDay is what audit-planetlab makes of them.
type auditedDay struct {
	VMs             int     `json:"vms"`
	EnergyKWh       float64 `json:"energy_kwh"`
	FloorKWh        float64 `json:"floor_kwh"`
	Migrations      int     `json:"migrations"`
	OverloadPercent float64 `json:"overload_percent"`
	UnservedPercent float64 `json:"unserved_percent"`

	process *os.ProcessState
	// claimed is the replay's own summary.
	claimed replay.Summary
}

// simulate runs "hepor sim" and returns its summary.
func simulate(tb testing.TB, args ...string) (summary replay.Summary, process *os.ProcessState) {
	tb.Helper()
	var said strings.Builder
	sim := terminal{TB: tb}.command(tb.Context(), append([]string{"sim", "--json"}, args...)...)
	sim.Stderr = &said
	output, err := sim.Output()
	if err != nil {
		tb.Fatalf("sim %v: %v\n%s", args, err, &said)
	}
	must(tb, json.Unmarshal(output, &summary))
	return summary, sim.ProcessState
}

// audit runs one of the auditors, and fails if that does.
func audit[Figures any](tb testing.TB, tool string, args ...string) (figures Figures) {
	tb.Helper()
	args = append([]string{testenv.Shared(tb, "tools/"+tool)}, args...)
	output, err := exec.CommandContext(tb.Context(), testenv.Program(tb, "python3"), args...).CombinedOutput()
	if err != nil {
		tb.Fatalf("%v: %v\n%s", args, err, output)
	}
	must(tb, json.Unmarshal(output, &figures))
	return figures
}

// replayAudited replays a public log on the reference fleet.
func replayAudited(tb testing.TB, log string, scale int, policy string) audited {
	tb.Helper()
	log, out := testenv.Shared(tb, "data/swf/"+log), filepath.Join(tb.TempDir(), policy)
	_, process := simulate(tb, "--fleet", testenv.Shared(tb, "fleets/mixed-x86.yaml"), "--trace", log,
		"--scale", strconv.Itoa(scale), "--policy", policy, "--out", out)
	figures := audit[audited](tb, "audit-batch", log, strconv.Itoa(scale), out)
	figures.process = process
	must(tb, os.RemoveAll(out))
	return figures
}

// replayDay replays a PlanetLab day on the hosts of Beloglazov and Buyya.
func replayDay(tb testing.TB, day, policy string) auditedDay {
	tb.Helper()
	out := filepath.Join(tb.TempDir(), policy)
	claimed, process := simulate(tb, "--fleet", testenv.Shared(tb, "fleets/planetlab.yaml"), "--trace", day,
		"--policy", policy, "--out", out)
	figures := audit[auditedDay](tb, "audit-planetlab", day, out)
	figures.claimed, figures.process = claimed, process
	return figures
}

// The bounds on the outcome are loose: they catch a consolidation that has stopped working, and BenchmarkPlanetLab
// tells how well it works.
func TestAPlanetLabDayPassesTheAudit(t *testing.T) {
	day := replayDay(t, testenv.Shared(t, "data/planetlab/20110306.tar.gz"), "hepor")
	if day.VMs != 898 || day.Migrations == 0 || day.EnergyKWh > 1.5*day.FloorKWh || day.UnservedPercent > 1 {
		t.Errorf("the audit found %+v", day)
	}
	// Hosts are filled exactly for about 0.06% of their time, and rounding decides whether that counts as overload.
	if math.Abs(day.claimed.OverloadPercent-day.OverloadPercent) > 0.1 ||
		math.Abs(day.claimed.UnservedPercent-day.UnservedPercent) > 0.01 {
		t.Errorf("the summary and the audit disagree: %+v", day)
	}
}

const kthLog = "KTH-SP2-1996-2.1-cln.swf.gz"

// The baselines' figures are those of a separate implementation. The test is not parallel, since it would take the
// processors from tests that run clusters.
func TestKTHPassesTheAuditUnderThreePolicies(t *testing.T) {
	own := replayAudited(t, kthLog, 1, "hepor").EnergyKWh
	for policy, want := range map[string]float64{"always-on": 19_055, "idle-timeout": 17_178} {
		if got := replayAudited(t, kthLog, 1, policy).EnergyKWh; math.Abs(got/want-1) > 0.03 || own >= got {
			t.Errorf("%s used %.0f kWh, want %.0f within 3%% and more than hepor's %.0f", policy, got, want, own)
		}
	}
}

func TestAnExportedClusterReplays(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: slow, count: 2, mhz: 1200, groups: [cellar]"))
	single := c.hepor("submit", "--name", "=one, alone", "--cores", "1.5", "--memory", "64MiB", "--", "sleep", "0.3")
	c.hepor("wait", single, c.hepor("submit",
		writeFile(t, "gang.yaml", "name: wide\ncommand: [sleep, '0.2']\ntasks: 6\ngang: true\ntime_limit: 1h\n")))
	held := c.hold()

	out := t.TempDir()
	said := c.hepor("export", "--out", out)
	if !strings.Contains(said, "2 jobs") || !strings.Contains(said, "1 not finished") {
		t.Errorf("export said\n%s", said)
	}
	held.finish(1)
	fleetFile, jobsFile := filepath.Join(out, "fleet.yaml"), filepath.Join(out, "jobs.csv")
	f, err := fleet.Load(fleetFile)
	must(t, err)
	hosts, err := f.Hosts(1)
	must(t, err)
	if h := hosts[0]; len(hosts) != 2 || h.Facts.MHz != 1200 || h.Facts.Capacity.CPU.Cores() != 4 ||
		h.Power.Watts.Peak() != 150 || h.BMC != fleet.Redfish || fmt.Sprint(h.Groups) != "[cellar]" {
		t.Errorf("the fleet is %+v", hosts)
	}
	log, err := trace.Open(jobsFile, trace.Options{})
	must(t, err)
	if jobs := log.Jobs; len(jobs) != 2 || jobs[0].Name != "=one, alone" || jobs[0].Each.CPU.Cores() != 1.5 ||
		!jobs[1].Gang || jobs[1].Tasks != 6 || jobs[1].Requested.Hours() != 1 {
		t.Fatalf("the jobs are %+v", jobs)
	}

	// On the same hosts a job must take as long as it really did, although the log holds half of that.
	c.hepor("sim", "--fleet", fleetFile, "--trace", jobsFile, "--compare", "--out", out)
	runs, err := os.Open(filepath.Join(out, "always-on", "runs.csv"))
	must(t, err)
	defer runs.Close()
	var replayed float64
	for rows := bufio.NewScanner(runs); rows.Scan() && replayed == 0; {
		_, _ = fmt.Sscanf(rows.Text(), single+",slow-1,1.5,0.000,%f", &replayed) // other rows do not match
	}
	ran := c.explain(single).Attempts[0].Result.Runtime.Std().Seconds()
	if logged := log.Jobs[0].Runtime.Seconds(); math.Abs(replayed-ran) > 0.002 || math.Abs(logged-ran/2) > 0.002 {
		t.Errorf("the job ran %.3f s at 1200 MHz, is logged as %.3f s at 2400, and replays in %.3f s", ran, logged, replayed)
	}
}

func TestAPolicyBuildsFromAnotherModule(t *testing.T) {
	t.Parallel()
	module, checkout := t.TempDir(), testenv.Checkout()
	for _, name := range []string{"examples/policy/main.go", "go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(checkout, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(module, filepath.Base(name)), data, 0o600))
	}
	goTool := func(args ...string) string {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir, command.Env = module, append(os.Environ(), "CGO_ENABLED=0", "GOPROXY=off", "GOWORK=off")
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, output)
		}
		return string(output)
	}
	// Hepor's requirements stand in for those that "go mod tidy" would fetch.
	const hepor = "github.com/heporcloud/hepor"
	goTool("mod", "edit", "-module=example.org/mine", "-require="+hepor+"@v0.0.0", "-replace="+hepor+"="+checkout)

	// At night the example sleeps after a minute, so it boots for the second job where idle-timeout need not.
	output := goTool("run", ".", fleetOf(t, "name: a"), writeFile(t, "jobs.csv", "submit_s,runtime_s\n0,10\n400,10\n"))
	lines := strings.Split(output, "\n")
	for i, want := range [][2]string{{"best-fit ", " 1 boots"}, {"idle-timeout ", " 0 boots"}, {"hepor ", " boots"}} {
		if len(lines) <= i || !strings.HasPrefix(lines[i], want[0]) || !strings.HasSuffix(lines[i], want[1]) {
			t.Fatalf("the example printed\n%s", output)
		}
	}
}
