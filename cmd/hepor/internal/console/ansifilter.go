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
	// styleSequence sets colours or clears the rest of the line. partialSequence matches an unfinished one.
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

// ansiFilter escapes all control characters but tabs and line ends. It passes on none of a task's escape sequences. It
// parses their styles, and sets and resets those itself around each piece of text, so a task that is killed, or whose
// output is interleaved with another's, leaves the terminal as it was.
type ansiFilter struct {
	to       io.Writer
	noColour bool
	style    style
	// partial is the start of a sequence or a character whose end has not come yet.
	partial string
}

func (f *ansiFilter) Write(data []byte) (int, error) {
	text := f.partial + string(data)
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
	text, f.partial = text[:whole], text[whole:]
	var shown strings.Builder
	done := 0
	for _, at := range styleSequence().FindAllStringSubmatchIndex(text, -1) {
		shown.WriteString(f.style.render(escapeExcept(text[done:at[0]], "\t\n\r")))
		done = at[1]
		if text[at[4]] == 'm' && !f.noColour {
			f.style.apply(text[at[2]:at[3]])
		}
	}
	shown.WriteString(f.style.render(escapeExcept(text[done:], "\t\n\r")))
	_, err := io.WriteString(f.to, shown.String())
	return len(data), err
}
