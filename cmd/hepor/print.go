package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
)

// reporting gives a command the --json flag, which report obeys.
func reporting(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func wantsJSON(cmd *cobra.Command) bool {
	wanted, err := cmd.Flags().GetBool("json")
	return err == nil && wanted
}

// report prints a command's result to stdout: as JSON under --json, and otherwise as the rows that show writes.
func report[T any](cmd *cobra.Command, result T, show func(*sheet)) error {
	if wantsJSON(cmd) {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	out := &sheet{columns: tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)}
	show(out)
	return out.columns.Flush()
}

// sheet aligns rows in columns, and keeps control characters in them from the terminal.
type sheet struct {
	columns *tabwriter.Writer
}

// row writes one row, each cell as fmt.Sprint shows it.
func (s *sheet) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = harmless(fmt.Sprint(cell))
	}
	fmt.Fprintln(s.columns, strings.TrimRight(strings.Join(texts, "\t"), "\t"))
}

// line writes text that belongs to no column. The rows after it are aligned afresh.
func (s *sheet) line(format string, args ...any) { s.row(fmt.Sprintf(format, args...)) }

// progress writes a line to stderr.
func progress(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), "hepor:", harmless(fmt.Sprintf(format, args...)))
}

// harmless spells out the characters with which text could move the cursor, or reorder or fake a line.
func harmless(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			safe.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func harmlessLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = harmless(strings.ReplaceAll(line, "\t", "  "))
	}
	return strings.Join(lines, "\n")
}
