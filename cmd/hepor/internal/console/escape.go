package console

import (
	"fmt"
	"strings"
	"unicode"
)

// isControl reports whether a character could move the cursor, or reorder or fake a line.
func isControl(r rune) bool {
	return (r < ' ' || r > '~') && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Escape spells out the characters that steer a terminal.
func Escape(text string) string { return escapeExcept(text, "") }

func escapeExcept(text, except string) string {
	var safe strings.Builder
	for _, r := range text {
		if isControl(r) && !strings.ContainsRune(except, r) {
			safe.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func EscapeLines(text string) string { return escapeExcept(strings.ReplaceAll(text, "\t", "  "), "\n") }
