package console

import (
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/heporcloud/hepor/internal/lazy"
)

var (
	// styleSequence sets colours or clears the rest of the line, and begun is what may yet become that.
	styleSequence   = lazy.Regexp(`\x1b\[([0-9;:]{0,64})([mK])`)
	partialSequence = lazy.Regexp(`\x1b(\[[0-9;:]{0,64})?$`)
)

// FilterANSI returns a writer for tasks' output. A file or a pipe gets every byte, and a terminal only text and its
// colours.
func FilterANSI(to io.Writer) io.Writer {
	if file, isFile := to.(*os.File); isFile && term.IsTerminal(int(file.Fd())) {
		return &ansiFilter{to: to, noColour: os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb"}
	}
	return to
}

// ansiFilter spells out control characters but for tabs and the ends of lines. It passes on none of a task's sequences:
// it reads their colours, and sets and resets these itself around each piece of text. So a task that is cut off, or
// whose output is mixed with another's, leaves the terminal as it was.
type ansiFilter struct {
	to       io.Writer
	noColour bool
	style    style
	// partial is the start of a sequence or a character whose end has not come yet.
	partial string
}

func (t *ansiFilter) Write(data []byte) (int, error) {
	text := t.partial + string(data)
	whole := len(text)
	for back := len(text) - 1; back >= max(len(text)-utf8.UTFMax, 0); back-- {
		if utf8.RuneStart(text[back]) {
			if !utf8.FullRuneInString(text[back:]) {
				whole = back
			}
			break
		}
	}
	if at := strings.LastIndexByte(text, '\x1b'); at >= 0 && partialSequence().MatchString(text[at:]) {
		whole = at
	}
	text, t.partial = text[:whole], text[whole:]
	var shown strings.Builder
	done := 0
	for _, at := range styleSequence().FindAllStringSubmatchIndex(text, -1) {
		shown.WriteString(t.style.render(escapeExcept(text[done:at[0]], "\t\n\r")))
		if done = at[1]; text[at[4]] == 'm' && !t.noColour {
			t.style.apply(text[at[2]:at[3]])
		}
	}
	shown.WriteString(t.style.render(escapeExcept(text[done:], "\t\n\r")))
	_, err := io.WriteString(t.to, shown.String())
	return len(data), err
}
