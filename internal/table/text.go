// Package table reads delimited text as people and spreadsheets save it.
//
// It owns encodings, separators, quoting, titles, headers and the spelling of numbers and dates. It knows nothing of
// what the columns mean.
package table

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns source as UTF-8 without a byte order mark. UTF-16 is known by its mark.
func Text(source io.Reader) io.Reader {
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
}
