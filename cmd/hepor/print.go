package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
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
		return printJSON(cmd.OutOrStdout(), result, "  ")
	}
	out := newSheet(cmd.OutOrStdout())
	show(out)
	return out.flush()
}

// printJSON also escapes the control characters that JSON would allow in a string. Without an indent it writes a line.
func printJSON[T any](to io.Writer, value T, indent string) error {
	var plain, safe strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if r != '\n' && steers(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := io.WriteString(to, safe.String())
	return err
}

// progress writes a line to stderr.
func progress(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), "hepor:", harmless(fmt.Sprintf(format, args...)))
}

// steers reports whether a character could move the cursor, or reorder or fake a line.
func steers(r rune) bool {
	return (r < ' ' || r > '~') && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// harmless spells out the characters that steer a terminal.
func harmless(text string) string { return spelledOut(text, "") }

func spelledOut(text, except string) string {
	var safe strings.Builder
	for _, r := range text {
		if steers(r) && !strings.ContainsRune(except, r) {
			safe.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func harmlessLines(text string) string { return spelledOut(strings.ReplaceAll(text, "\t", "  "), "\n") }
