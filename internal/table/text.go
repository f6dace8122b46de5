// Package table reads delimited text as people and spreadsheets save it.
//
// It owns encodings, separators, quoting, titles, headers and the spelling of numbers and dates. It knows nothing of
// what the columns mean.
package table

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// Text returns source as UTF-8 without a byte order mark. UTF-16 is known by its mark.
func Text(source io.Reader) io.Reader {
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
}

// Lines is Text, with line feeds for the bare carriage returns that a spreadsheet's "CSV (Macintosh)" ends lines with.
func Lines(source io.Reader) io.Reader {
	text := bufio.NewReaderSize(Text(source), headSize)
	if head, _ := text.Peek(headSize); CheckLineEnds(head) == nil || bytes.Contains(head, []byte("\r\n")) {
		return text // an error returns with the next read
	}
	return transform.NewReader(text, runes.Map(func(r rune) rune {
		if r == '\r' {
			return '\n'
		}
		return r
	}))
}

// CheckLineEnds refuses a text that starts with head if its lines end as on Mac OS 9, for it would read as one line.
func CheckLineEnds(head []byte) error {
	if first, _, _ := bytes.Cut(head, []byte("\n")); bytes.ContainsRune(bytes.TrimRight(first, "\r"), '\r') {
		return errors.New(`its lines end in a bare carriage return; save it with LF or CRLF, such as "CSV UTF-8"`)
	}
	return nil
}
