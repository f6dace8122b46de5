package engine_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
)

var sabotaging = flag.Bool("sabotage", false, "break the engine on purpose, and require that the seeds notice")

// A template replaces the code behind a comment /* rule:NAME */ in the product. In it, @ stands for that code, and
// BROKEN for whether its sabotage is the one in force.
const (
	alwaysTrue  = "(BROKEN || @)"
	alwaysFalse = "(!BROKEN && @)"
	skipped     = "if !BROKEN { @ }"
)

// sabotage breaks one safety rule, by a template for each check that guards it.
type sabotage struct {
	name      string
	templates map[string]string
}

type checks = map[string]string

var sabotages = []sabotage{
	{"a host sleeps without leave", checks{"sleep-enabled": alwaysFalse}},
	{"a shutdown needs no confirmation", checks{"confirmed": alwaysTrue}},
	{"a new leader calls off an inherited shutdown", checks{
		"inherited-sleep": `if BROKEN && h.sleep.inherited == h.Intent.ID { cancelSleep(h, "inherited"); return }; @`,
		"shutdown-stands": "if BROKEN { s.setPower(host, protocol.PowerOn) } else @",
		"inherited-quiet": alwaysFalse,
	}},
	{"a BMC that was caught lying is believed", checks{
		"fencing": "(BROKEN && h.HasFault(protocol.FaultBMC) || @)", "lying-bmc": alwaysFalse, "unproven-off": alwaysFalse,
	}},
	{"a BMC that was never verified is believed", checks{"verified-bmc": alwaysTrue}},
	{"a boot ends every fault", checks{"faults-outlast-boot": "if BROKEN { host.setFaults(nil) }; @"}},
	{"an exclusive job is placed beside others' work", checks{"exclusive-alone": alwaysTrue}},
	{"silence is taken for death", checks{"no-duplicates": alwaysTrue}},
	{"a lease is not waited for", checks{"lease": alwaysTrue}},
	{"an agent obeys older messages", checks{"newest-orders": alwaysFalse}},
	{"a move is called off after its switch", checks{"revocable": alwaysTrue}},
	{"a lost task counts as done", checks{"success": "(BROKEN && hostFailed || @)"}},
	{"a new leader forgets the queue", checks{
		"queue-reloaded": "if !BROKEN || job.Service != nil || !job.Started.IsZero() { @ }",
	}},
	{"a host promises a core too many", checks{
		"capacity": "@.Plus(map[bool]protocol.Resources{true: {CPU: protocol.Core}}[BROKEN])",
	}},
	{"a GPU is granted twice", checks{"devices-taken": skipped}},
	{"quotas are ignored", checks{"quotas": alwaysTrue}},
	{"work is admitted over the budget", checks{"budget": alwaysTrue}},
	{"a counter is billed again", checks{"counter": alwaysFalse}},
	{"a snapshot loses the users' keys", checks{"keys-indexed": skipped}},
}

// TestEachRuleMarkHasItsSabotage is the quick part, which shows a mark that was lost when code was moved.
func TestEachRuleMarkHasItsSabotage(t *testing.T) {
	unused := map[string]bool{}
	for _, file := range markedFiles(t) {
		for _, mark := range file.marks {
			unused[mark.rule] = true
		}
	}
	for _, sabotage := range sabotages {
		for rule := range sabotage.templates {
			if !unused[rule] {
				t.Errorf("no code has the mark of %q, which %q breaks", rule, sabotage.name)
			}
			delete(unused, rule)
		}
	}
	for rule := range unused {
		t.Errorf("no sabotage breaks the rule %q", rule)
	}
}

// A sabotage is given seeds in rounds until one catches it. The rarest is caught by about one seed in 50.
const seedsInRound, maxRounds = 8, 50

// TestSabotage builds these tests over a copy of the product that has every sabotage in it, by the compiler's overlay,
// so that the product itself has no such switch. Each is then turned on in turn.
func TestSabotage(t *testing.T) {
	if !*sabotaging {
		t.Skip(`takes a minute or two; "make sabotage" runs it`)
	}
	binary := filepath.Join(t.TempDir(), "sabotaged.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlay(t), "-o", binary, ".")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, sabotage := range sabotages {
		t.Run(sabotage.name, func(t *testing.T) {
			for round := range maxRounds {
				failed, cause := failingSeeds(t, binary, sabotage.name, round*seedsInRound, seedsInRound)
				if len(failed) == 0 {
					continue
				}
				if anyway, cause := failingSeeds(t, binary, "", failed[0], 1); len(anyway) > 0 {
					t.Fatalf("seed %d fails without sabotage: %s", failed[0], cause)
				}
				t.Logf("caught by seed %d: %s", failed[0], cause)
				return
			}
			t.Errorf("none of %d seeds notices", maxRounds*seedsInRound)
		})
	}
}

var failedSeed = regexp.MustCompile(`(?s)--- FAIL: TestRandomFaults/seed(\d+) .*?\n\s+at \S+: ([^\n]*)`)

// failingSeeds runs some seeds under a sabotage. It returns those that break an invariant, and the cause of the first.
func failingSeeds(t *testing.T, binary, sabotage string, first, count int) (failed []int, cause string) {
	cmd := exec.CommandContext(t.Context(), binary, "-test.run=RandomFaults",
		fmt.Sprint("-first-seed=", first), fmt.Sprint("-seeds=", count))
	cmd.Env = append(os.Environ(), sabotageVariable+"="+sabotage)
	output, err := cmd.CombinedOutput()
	causes := map[int]string{}
	for _, match := range failedSeed.FindAllStringSubmatch(string(output), -1) {
		seed, _ := strconv.Atoi(match[1])
		failed, causes[seed] = append(failed, seed), match[2]
	}
	if len(failed) == 0 {
		if err != nil {
			t.Fatalf("the run failed otherwise than by an invariant: %v\n%s", err, output)
		}
		return nil, ""
	}
	slices.Sort(failed)
	return failed, causes[failed[0]]
}
