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

func TestAShortRowsLastCellFoldsWhenItsColumnIsTooNarrow(t *testing.T) {
	got := laidOut(19, []any{"sixteen-letters!", "a", "b"}, []any{"x", "long"})
	if want := "sixteen-letters!  a\n  b\nx\n  long\n"; got != want {
		t.Errorf("got\n%s", got)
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
		terminal := &tamer{to: &shown, colourless: true}
		for rest := output; rest != ""; rest = rest[min(size, len(rest)):] {
			_, _ = terminal.Write([]byte(rest[:min(size, len(rest))])) // a Builder cannot fail
		}
		if want := "red 数\t50%\r" + `\x1b]0;title\a\x1b[2J` + "\ufffd\n"; shown.String() != want {
			t.Fatalf("in pieces of %d it shows %q", size, shown.String())
		}
	}
}

func TestOnlyPlainColoursPassAndNoneOutlastsAWrite(t *testing.T) {
	for output, want := range map[string]string{
		"^[01;31mred^[m^[K plain":              "^[1;31mred^[0m plain",
		"^[32ma|b^[4;4|4mc^[24;39md":           "^[32ma^[0m|^[32mb^[0m|^[4;32;44mc^[0m^[44md^[0m",
		"^[38;5;8;48;2;0;8;255mmixed":          "^[38;5;8;48;2;0;8;255mmixed^[0m",
		"^[8;5;11;58;5;1mnot hidden":           "not hidden",
		"^[38;5;256;1ma^[38mb^[38:5:1mc^[4:3m": "abc",
		"^[31m^[6n^[>4;2m":                     `^[31m\x1b[6n\x1b[>4;2m^[0m`,
	} {
		var writes []string
		terminal := &tamer{}
		for piece := range strings.SplitSeq(strings.ReplaceAll(output, "^", "\x1b"), "|") {
			var shown strings.Builder
			terminal.to = &shown
			_, _ = terminal.Write([]byte(piece)) // a Builder cannot fail
			writes = append(writes, strings.ReplaceAll(shown.String(), "\x1b", "^"))
		}
		if got := strings.Join(writes, "|"); got != want {
			t.Errorf("%s shows as %s, want %s", output, got, want)
		}
	}
}

func TestSpareColumnsGoBeforeARowFolds(t *testing.T) {
	for limit, want := range map[int]string{
		0:  "NAME   PLATFORMS           MEMORY  NOTE\nx86-1  process, container  32 GiB  held on\narm-1  process\n",
		41: "NAME   MEMORY  NOTE\nx86-1  32 GiB  held on\narm-1\n(a wider window, or a pipe, adds\nPLATFORMS)\n",
	} {
		var text strings.Builder
		out := newSheet(&text)
		out.limit = limit
		out.row("NAME", "PLATFORMS", "MEMORY", "NOTE")
		out.spares("PLATFORMS", "MEMORY")
		out.row("x86-1", "process, container", "32 GiB", "held on")
		out.row("arm-1", "process")
		if out.flush() != nil || text.String() != want {
			t.Errorf("in %d columns:\n%s\nwant:\n%s", limit, text.String(), want)
		}
	}
}

func TestSpreadsheetsRunNoName(t *testing.T) {
	for _, pair := range [][2]string{
		{"plain-name", "plain-name"}, {"=1+1", "'=1+1"}, {" @x", "' @x"}, {`a;"+b`, `a;'"+b`}, {"\t=1", `\t=1`},
	} {
		if got := spreadsheetText(pair[0]); got != pair[1] {
			t.Errorf("%q became %q, want %q", pair[0], got, pair[1])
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
