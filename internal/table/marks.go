package table

import (
	"strings"

	"github.com/heporcloud/hepor/internal/lazy"
)

// lastMark captures a number's decimal separator.
var lastMark = lazy.Regexp(`^[-+]?(?:\d*([.,])\d+|\d{1,3}(?:,\d{3})+(\.)\d+|\d{1,3}(?:\.\d{3})+(,)\d+)$`)

// decimalMark returns the mark that a column's first cells put before decimals, or "" if none shows or they disagree.
func (r *Reader) decimalMark(column Column) string {
	if mark, known := r.marks[column]; known {
		return mark
	}
	var seen string
	for line := range strings.Lines(r.sample) {
		cell := Row{Cells: split(line, r.start.separator)}.Text(column)
		if part := lastMark().FindStringSubmatch(cell); part != nil && !ambiguousNumber().MatchString(cell) {
			if mark := part[1] + part[2] + part[3]; !strings.Contains(seen, mark) {
				seen += mark
			}
		}
	}
	if len(seen) > 1 {
		seen = ""
	}
	r.marks[column] = seen
	return seen
}

// disambiguate rewrites a number such as 1,234 so that it has one reading, if its column shows which mark is the
// decimal one.
func (r *Reader) disambiguate(text string, column Column) string {
	switch mark := r.decimalMark(column); {
	case mark == "":
		return text
	case strings.Contains(text, mark):
		return text + "0"
	default:
		return marks.Replace(text)
	}
}
