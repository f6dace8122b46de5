package console

import (
	"fmt"
	"strings"
	"unicode"
)

// isControl reports whether a character could move the cursor, reorder a line or start a new one.
func isControl(r rune) bool {
	return (r < ' ' || r > '~') && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Escape replaces control characters with their Go escapes, such as \x1b.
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

// EscapeLines is Escape for text of several lines. It keeps line feeds, and turns tabs into spaces.
func EscapeLines(text string) string { return escapeExcept(strings.ReplaceAll(text, "\t", "  "), "\n") }
