package engine_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var sabotaging = flag.Bool("sabotage", false, "break the engine on purpose, and require that the seeds notice")

// edit replaces the one occurrence of a text in a file of the product. In the new text, @ stands for the old and BROKEN
// for whether this sabotage is the one in force.
type edit struct{ file, old, new string }

var sabotages = []struct {
	name  string
	edits []edit
}{
	{"a host sleeps without leave", []edit{{"state/intent.go", "case !host.Config.Sleep", "@ && !BROKEN"}}},
	{"a shutdown needs no confirmation", []edit{
		{"orchestrator/sleep.go", "stands := h.Config.Control.Driver, h.confirmed == h.Intent.ID", "@ || BROKEN"},
		{"orchestrator/sleep.go", "\n\tcase h.confirmed == h.Intent.ID && h.live() && o.trust.fresh", "@ || BROKEN"},
	}},
	{"a new leader calls off an inherited shutdown", []edit{
		{"orchestrator/sleep.go", "pursueSleep(h *Host) {", `@ if BROKEN && h.inherited == h.Intent.ID {
			o.callOff(h, "another leader began it"); return };`},
		{"state/intent.go", "if host.Intent.Phase != Asking {", "if BROKEN { s.setPower(host, protocol.PowerOn) } else @"},
		{"orchestrator/sleep.go", "if h.inherited != 0", "@ && !BROKEN"},
	}},
	{"a BMC that was caught lying is believed", []edit{
		{"orchestrator/observe.go", "h.fenceable())", "BROKEN && h.HasFault(protocol.FaultBMC) || @"},
		{"orchestrator/observe.go", "|| h.HasFault(protocol.FaultBMC)", "@ && !BROKEN"},
		{"state/observe.go", "if unproven &&", "@ !BROKEN &&"},
	}},
	{"a BMC that was never verified is believed", []edit{
		{"state/fault.go", "return h.Config.Control.Driver.Senses() &&", "if BROKEN { return true }; @"},
		{"orchestrator/observe.go", "return h.BMCVerified() &&", "if BROKEN { return true }; @"},
	}},
	{"a boot ends every fault", []edit{
		{"state/observe.go", "s.clearSwitchingFaults(host)", "if BROKEN { host.setFaults(nil) }; @"},
	}},
	{"an exclusive job is placed beside others' work", []edit{
		{"scheduler/queue.go", `(n.offer.Occupant.Kind == "" ||`, "@ BROKEN ||"},
	}},
	{"silence is taken for death", []edit{{"orchestrator/silence.go", "if spec.Duplicates ||", "@ BROKEN ||"}}},
	{"a lease is not waited for", []edit{
		{"orchestrator/silence.go", "o.reached(h, renewed.Add(spec.Lease.Std()+leaseMargin))", "(BROKEN || @)"},
	}},
	{"an agent obeys older messages", []edit{{"../agentcore/core.go", "if order < 0", "@ && !BROKEN"}}},
	{"a move is called off after its switch", []edit{
		{"state/migration.go", "return m.Phase == Preparing ||", "@ BROKEN ||"},
	}},
	{"a lost task counts as done", []edit{
		{"state/progress.go", "case result.Succeeded() &&", `case BROKEN && hostFailed, result.Succeeded() &&`},
	}},
	{"a new leader forgets the queue", []edit{
		{"containment.go", "range e.state.JobsInOrder() {",
			"@ if BROKEN && job.Service == nil && job.Started.IsZero() { continue };"},
	}},
	{"a host promises a core too many", []edit{
		{"state/host.go", "return h.Facts.Capacity.Minus(h.reserved)",
			"if BROKEN { @.Plus(protocol.Resources{CPU: protocol.Core}) }; @"},
	}},
	{"a GPU is granted twice", []edit{
		{"state/devices.go", "range h.attempts {", "@ if BROKEN { break };"},
	}},
	{"quotas are ignored", []edit{{"state/share.go", "if len(s.Settings.Quotas) == 0 ||", "@ BROKEN ||"}}},
	{"work is admitted over the budget", []edit{
		{"scheduler/budget.go", "if charge(l.trial, n, watts) {", "if BROKEN { break }; @"},
	}},
	{"a counter is billed again", []edit{
		{"state/progress.go", "if report.Energy.Total > attempt.Counter.Total", "@ && !BROKEN"},
	}},
	{"a snapshot loses the users' keys", []edit{{"state/state.go", "range s.Keys {", "@ if BROKEN { break };"}}},
}

// TestSabotage builds these tests over a copy of the product that has every sabotage in it, by the compiler's overlay,
// so that the product itself has no such switch. Each is then turned on in turn.
func TestSabotage(t *testing.T) {
	if !*sabotaging {
		t.Skip("takes a minute or two; -sabotage runs it")
	}
	runs := max(*seeds, 100) // the rarest is caught by about one seed in 25
	binary := filepath.Join(t.TempDir(), "sabotaged.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlay(t), "-o", binary, ".")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	run := func(sabotage string) (caught []int, causes map[int]string, err error) {
		cmd := exec.CommandContext(t.Context(), binary, "-test.run=RandomFaults", fmt.Sprint("-seeds=", runs))
		cmd.Env = append(os.Environ(), "HEPOR_SABOTAGE="+sabotage)
		output, err := cmd.CombinedOutput()
		causes = map[int]string{}
		for _, match := range failedSeed.FindAllStringSubmatch(string(output), -1) {
			seed, _ := strconv.Atoi(match[1])
			caught, causes[seed] = append(caught, seed), match[2]
		}
		slices.Sort(caught)
		return caught, causes, err
	}
	if failed, _, err := run(""); err != nil {
		t.Fatalf("the seeds %v fail without sabotage: %v", failed, err)
	}
	for _, sabotage := range sabotages {
		t.Run(sabotage.name, func(t *testing.T) {
			caught, causes, _ := run(sabotage.name)
			if len(caught) == 0 {
				t.Fatalf("none of %d seeds notices", runs)
			}
			t.Logf("caught by %d of %d seeds, %v; the first: %s", len(caught), runs, caught, causes[caught[0]])
		})
	}
}

var failedSeed = regexp.MustCompile(`(?s)--- FAIL: TestRandomFaults/seed(\d+) .*?\n\s+at \S+: ([^\n]*)`)

// overlay writes the sabotaged files, and returns the path of the list that the compiler takes.
func overlay(t *testing.T) string {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	folder, texts := t.TempDir(), map[string]string{}
	for _, sabotage := range sabotages {
		broken := fmt.Sprintf(`(sabotage.Getenv("HEPOR_SABOTAGE") == %q)`, sabotage.name)
		for _, e := range sabotage.edits {
			if texts[e.file] == "" {
				text, err := os.ReadFile(e.file)
				must(err)
				texts[e.file] = strings.Replace(string(text), "\nimport ", "\nimport sabotage \"os\"; import ", 1)
			}
			if strings.Count(texts[e.file], e.old) != 1 {
				t.Fatalf("%s no longer has %q exactly once; bring %q up to date", e.file, e.old, sabotage.name)
			}
			changed := strings.NewReplacer("@", e.old, "BROKEN", broken).Replace(e.new)
			texts[e.file] = strings.Replace(texts[e.file], e.old, changed, 1)
		}
	}
	replace := map[string]string{}
	for file, text := range texts {
		original, err := filepath.Abs(file)
		must(err)
		replace[original] = filepath.Join(folder, fmt.Sprint(len(replace), ".go"))
		must(os.WriteFile(replace[original], []byte(text), 0o600))
	}
	list, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	must(err)
	path := filepath.Join(folder, "overlay.json")
	must(os.WriteFile(path, list, 0o600))
	return path
}
