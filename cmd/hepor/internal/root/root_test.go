package root

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	root := newCommand()
	call := regexp.MustCompile(`\bhepor ([^\n#&|()>]*)`)
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		// Some are also programs of their own, such as sbatch.
		shown := cmd.HasSubCommands() && cmd.Example != "" || strings.HasPrefix(cmd.Example, "  "+cmd.Name()+" ")
		for _, match := range call.FindAllStringSubmatch(cmd.Example, -1) {
			called, _, _ := root.Find(strings.Fields(match[1]))
			shown = shown || called == cmd
		}
		if !cmd.Hidden && (cmd.Short == "" || !shown) {
			t.Errorf("%s needs a summary, and an example that calls it", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(root)
}

func TestExamplesUseOnlyCommandsAndFlagsThatExist(t *testing.T) {
	root := newCommand()
	call := regexp.MustCompile(`\bhepor ([^\n#&|()>]*)`)
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		for _, match := range call.FindAllStringSubmatch(cmd.Example, -1) {
			line, _, _ := strings.Cut(match[1], " -- ")
			called, rest, err := root.Find(strings.Fields(line))
			for _, word := range rest {
				name, _, _ := strings.Cut(word, "=")
				if name, isFlag := strings.CutPrefix(name, "--"); isFlag && called.Flag(name) == nil {
					err = fmt.Errorf("there is no flag %s", word)
				}
			}
			if err != nil && !strings.HasPrefix(line, "--") {
				t.Errorf("%s has the example %q: %v", cmd.CommandPath(), match[0], err)
			}
		}
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(root)
}

func TestEachCommandIsBuiltAloneUnderItsName(t *testing.T) {
	seen := map[string]bool{}
	for _, entry := range allCommands() {
		name := entry.Name
		if seen[name] {
			t.Errorf("%q is listed twice", name)
		}
		seen[name] = true
		if built := newCommand(name, "--help").Commands(); len(built) != 1 || built[0].Name() != name {
			t.Errorf("%q builds %d commands, of which the first is %q", name, len(built), built[0].Name())
		}
	}
}
