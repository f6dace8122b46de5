// Package console prints for people: tables that fit the terminal, JSON under --json, progress on stderr, and tasks'
// output. It escapes the control characters in all text, so that one user's text cannot control another's terminal. It
// makes no request to a cluster.
package console

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// WithJSON gives a command the --json flag, which report obeys.
func WithJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

// WantsJSON reports whether the command has the flag --json, and it is set.
func WantsJSON(cmd *cobra.Command) bool {
	wanted, err := cmd.Flags().GetBool("json")
	return err == nil && wanted
}

// Report prints a command's result to stdout: as JSON under --json, and otherwise as the rows that show writes.
func Report[T any](cmd *cobra.Command, result T, show func(*Table)) error {
	if WantsJSON(cmd) {
		return PrintJSON(cmd.OutOrStdout(), result, "  ")
	}
	out := NewTable(cmd.OutOrStdout())
	show(out)
	return out.Flush()
}

// PrintJSON writes a value as JSON, on one line if indent is empty. It also escapes the control characters that JSON
// would allow in a string.
func PrintJSON[T any](to io.Writer, value T, indent string) error {
	var plain, safe strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if r != '\n' && isControl(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := io.WriteString(to, safe.String())
	return err
}

// Progress writes a line to stderr, escaped and after "hepor:".
func Progress(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), "hepor:", Escape(fmt.Sprintf(format, args...)))
}
