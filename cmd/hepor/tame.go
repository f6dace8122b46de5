package main

import (
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

var (
	// styling sets colours or clears the rest of the line, and begun is what may yet become that.
	styling = regexp.MustCompile(`\x1b\[[0-9;:]{0,64}[mK]`)
	begun   = regexp.MustCompile(`\x1b(\[[0-9;:]{0,64})?$`)
)

// tamed returns a writer for tasks' output. A file or a pipe gets every byte, and a terminal only text.
func tamed(to io.Writer) io.Writer {
	if file, isFile := to.(*os.File); isFile && term.IsTerminal(int(file.Fd())) {
		return &tamer{to: to}
	}
	return to
}

// tamer drops styling, and spells out the other control characters but for tabs and the ends of lines.
type tamer struct {
	to io.Writer
	// held is the start of a sequence or a character whose end has not come yet.
	held string
}

func (t *tamer) Write(data []byte) (int, error) {
	text := t.held + string(data)
	whole := len(text)
	for back := len(text) - 1; back >= max(len(text)-utf8.UTFMax, 0); back-- {
		if utf8.RuneStart(text[back]) {
			if !utf8.FullRuneInString(text[back:]) {
				whole = back
			}
			break
		}
	}
	if at := strings.LastIndexByte(text, '\x1b'); at >= 0 && begun.MatchString(text[at:]) {
		whole = at
	}
	text, t.held = styling.ReplaceAllString(text[:whole], ""), text[whole:]
	_, err := io.WriteString(t.to, spelledOut(text, "\t\n\r"))
	return len(data), err
}
