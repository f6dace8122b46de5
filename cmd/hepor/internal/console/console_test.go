package console

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func rendered(limit int, rows ...[]any) string {
	var text strings.Builder
	out := NewTable(&text)
	out.maxWidth = limit
	for _, row := range rows {
		out.Row(row...)
	}
	_ = out.Flush() // a Builder cannot fail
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
		if got := rendered(limit, rows...); got != want {
			t.Errorf("in %d columns:\n%s\nwant:\n%s", limit, got, want)
		}
	}
}

func TestAShortRowsLastCellFoldsWhenItsColumnIsTooNarrow(t *testing.T) {
	got := rendered(19, []any{"sixteen-letters!", "a", "b"}, []any{"x", "long"})
	if want := "sixteen-letters!  a\n  b\nx\n  long\n"; got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestProseIsWrappedAndATokenIsNot(t *testing.T) {
	token := strings.Repeat("x", 40)
	got := rendered(30, []any{"  placed by first fit, for want of history, on the first host"}, []any{token})
	if want := "  placed by first fit, for\n  want of history, on the\n  first host\n" + token + "\n"; got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAnyTableFitsAndAnyTextIsEscaped(t *testing.T) {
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
		for line := range strings.SplitSeq(rendered(limit, rows...), "\n") {
			if textWidths.StringWidth(line) > limit || strings.ContainsFunc(line, isControl) {
				t.Fatalf("the line %q", line)
			}
		}
		var printed strings.Builder
		var read string
		text := rapid.String().Draw(t, "text") + "\x7f\u009b\u202e"
		if PrintJSON(&printed, text, "") != nil || json.Unmarshal([]byte(printed.String()), &read) != nil ||
			read != text || strings.ContainsFunc(strings.TrimSuffix(printed.String(), "\n"), isControl) {
			t.Fatalf("the JSON %q", printed.String())
		}
	})
}

func TestTasksOutputIsFilteredWhereverItIsCut(t *testing.T) {
	const output = "\x1b[1;31mred\x1b[0m 数\t50%\r\x1b[K\x1b]0;title\a\x1b[2J\x9b\n"
	for size := 1; size <= len(output); size++ {
		var shown strings.Builder
		terminal := &ansiFilter{to: &shown, noColour: true}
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
		terminal := &ansiFilter{}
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

func TestOptionalColumnsGoBeforeARowFolds(t *testing.T) {
	for limit, want := range map[int]string{
		0:  "NAME   PLATFORMS           MEMORY  NOTE\nx86-1  process, container  32 GiB  held on\narm-1  process\n",
		41: "NAME   MEMORY  NOTE\nx86-1  32 GiB  held on\narm-1\n(a wider window, or a pipe, adds\nPLATFORMS)\n",
	} {
		var text strings.Builder
		out := NewTable(&text)
		out.maxWidth = limit
		out.Row("NAME", "PLATFORMS", "MEMORY", "NOTE")
		out.Optional("PLATFORMS", "MEMORY")
		out.Row("x86-1", "process, container", "32 GiB", "held on")
		out.Row("arm-1", "process")
		if out.Flush() != nil || text.String() != want {
			t.Errorf("in %d columns:\n%s\nwant:\n%s", limit, text.String(), want)
		}
	}
}

func TestUsersTextCannotControlTheTerminal(t *testing.T) {
	if got := Escape("é\x1b[2J\t\n\u009b\u202e"); got != `é\x1b[2J\t\n\u009b\u202e` {
		t.Errorf("got %q", got)
	}
}
