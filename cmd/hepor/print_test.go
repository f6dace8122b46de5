package main

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"pgregory.net/rapid"
)

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	root := newRoot()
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

func laidOut(limit int, rows ...[]any) string {
	var text strings.Builder
	out := newSheet(&text)
	out.limit = limit
	for _, row := range rows {
		out.row(row...)
	}
	_ = out.flush() // a Builder cannot fail
	return text.String()
}

func TestTablesFitByCuttingWrappingAndFolding(t *testing.T) {
	rows := [][]any{
		{"ID", "NAME", "WHY"}, {1, "数据", "-"}, {2, "a-name-that-goes-on-and-on-and-on", "waking arm-2, about 3 s from now"},
	}
	for limit, want := range map[int]string{
		0: "ID  NAME                               WHY\n1   数据                               -\n" +
			"2   a-name-that-goes-on-and-on-and-on  waking arm-2, about 3 s from now\n",
		50: "ID  NAME                  WHY\n1   数据                  -\n" +
			"2   a-name-that-goes-on…  waking arm-2, about 3 s\n                          from now\n",
		36: "ID  NAME\n  WHY\n1   数据\n  -\n2   a-name-that-goes-on…\n  waking arm-2, about 3 s from now\n",
	} {
		if got := laidOut(limit, rows...); got != want {
			t.Errorf("in %d columns:\n%s\nwant:\n%s", limit, got, want)
		}
	}
}

func TestProseIsWrappedAndATokenIsNot(t *testing.T) {
	token := strings.Repeat("x", 40)
	got := laidOut(30, []any{"  placed by first fit, for want of history, on the first host"}, []any{token})
	if want := "  placed by first fit, for\n  want of history, on the\n  first host\n" + token + "\n"; got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAnyTableFitsAndAnyTextIsHarmless(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit, row := rapid.IntRange(10, 200).Draw(t, "limit"), rapid.SliceOfN(rapid.String(), 2, 12)
		var rows [][]any
		for _, texts := range rapid.SliceOf(row).Draw(t, "rows") {
			var cells []any
			for _, text := range texts {
				cells = append(cells, text+".")
			}
			rows = append(rows, cells)
		}
		for line := range strings.SplitSeq(laidOut(limit, rows...), "\n") {
			if textWidth(line) > limit || strings.ContainsFunc(line, steers) {
				t.Fatalf("the line %q", line)
			}
		}
		var printed strings.Builder
		var read string
		text := rapid.String().Draw(t, "text") + "\x7f\u009b\u202e"
		if printJSON(&printed, text, "") != nil || json.Unmarshal([]byte(printed.String()), &read) != nil ||
			read != text || strings.ContainsFunc(strings.TrimSuffix(printed.String(), "\n"), steers) {
			t.Fatalf("the JSON %q", printed.String())
		}
	})
}

func TestTasksOutputIsTamedWhereverItIsCut(t *testing.T) {
	const output = "\x1b[1;31mred\x1b[0m 数\t50%\r\x1b[K\x1b]0;title\a\x1b[2J\x9b\n"
	for size := 1; size <= len(output); size++ {
		var shown strings.Builder
		terminal := &tamer{to: &shown}
		for rest := output; rest != ""; rest = rest[min(size, len(rest)):] {
			_, _ = terminal.Write([]byte(rest[:min(size, len(rest))])) // a Builder cannot fail
		}
		if want := "red 数\t50%\r" + `\x1b]0;title\a\x1b[2J` + "\ufffd\n"; shown.String() != want {
			t.Fatalf("in pieces of %d it shows %q", size, shown.String())
		}
	}
}

func TestSpreadsheetsRunNoName(t *testing.T) {
	for name, want := range map[string]string{
		"plain-name": "plain-name", "=1+1": "'=1+1", " @x": "' @x", `a;"+b`: `a;'"+b`, "\t=1": `\t=1`,
	} {
		if got := spreadsheetText(name); got != want {
			t.Errorf("%q became %q, want %q", name, got, want)
		}
	}
}

func TestPeriodsAreLocal(t *testing.T) {
	for text, want := range map[string]string{
		"2027": "2027-01-01 00:00:00 2028-01-01 00:00:00", "2027-03": "2027-03-01 00:00:00 2027-04-01 00:00:00",
		"28.3.2027": "2027-03-28 00:00:00 2027-03-29 00:00:00", "2027-03-01 8:30": "2027-03-01 08:30:00 2027-03-01 08:30:00",
		"1/2/2027": "two readings", "soon": "is not a time",
	} {
		from, until, err := localSpan(text)
		got := from.Format(time.DateTime) + " " + until.Format(time.DateTime)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}
