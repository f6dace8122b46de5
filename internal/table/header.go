package table

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// Layout says what a caller knows of a table. Names are compared by Key.
type Layout struct {
	// Known are names that a header may hold. Among the first lines, the one with most of them is the header. It needs
	// two, unless it is the first line with any text.
	Known []string
	// Columns names the columns of a file that has no header. If it is empty, a header is required.
	Columns []string
	// BarePipes says that in a file separated by "|" a quotation mark is ordinary text, as programs such as sacct
	// write it, unless the first row itself starts with one.
	BarePipes bool
}

// ErrNoHeader means that none of the first lines names the columns.
var ErrNoHeader = errors.New("found no header")

// Key returns a name in lower case with only its letters and digits, so that "BMC address" matches "bmc_address".
func Key(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// start is where a table begins in its text, and how it is separated.
type start struct {
	line      int // from 0
	separator rune
	quoted    bool
	// header is nil if the line is the first row.
	header []string
}

const maxTitleLines = 50

// find locates the header, or else the first row, among the first lines of a file.
func (l Layout) find(head string) (start, error) {
	lines := strings.SplitN(head, "\n", maxTitleLines+1)
	lines = lines[:min(len(lines), maxTitleLines)]
	separators := ",;\t|"
	first := strings.ToLower(strings.Trim(lines[0], "\"\r"))
	if named, found := strings.CutPrefix(first, "sep="); found && named != "" {
		lines[0] = ""
		if strings.Contains(separators, named[:1]) {
			separators = named[:1]
		}
	}
	found, ok := l.findHeader(lines, separators)
	if !ok && len(l.Columns) > 0 {
		found, ok = l.findFirstRow(lines, separators), true
	}
	if !ok {
		return start{}, fmt.Errorf("%w in the first %d lines; add a line that names the columns, such as %s",
			ErrNoHeader, maxTitleLines, strings.Join(l.Known[:min(len(l.Known), 4)], ","))
	}
	found.quoted = !l.BarePipes || found.separator != '|' || strings.HasPrefix(lines[found.line], `"`)
	return found, nil
}

// findHeader returns the line and separator that give the most known names.
func (l Layout) findHeader(lines []string, separators string) (start, bool) {
	var best start
	most, need := 0, 1
	if len(l.Columns) > 0 { // a row may hold a word such as "user" by chance
		need = 2
	}
	for number, line := range lines {
		for _, separator := range separators {
			cells := split(line, separator)
			if count := l.countKnown(cells); count >= need && count > most {
				best, most = start{line: number, separator: separator, header: cells}, count
			}
		}
		if Key(line) != "" {
			need = 2
		}
	}
	return best, most > 0
}

func (l Layout) countKnown(cells []string) int {
	keys := make(map[string]bool, len(cells))
	for _, cell := range cells {
		keys[Key(cell)] = true
	}
	count := 0
	for _, name := range l.Known {
		if keys[Key(name)] {
			delete(keys, Key(name))
			count++
		}
	}
	return count
}

// findFirstRow picks the separator that gives most lines the right number of cells, and passes over a title.
func (l Layout) findFirstRow(lines []string, separators string) start {
	best, most := start{separator: rune(separators[0])}, 0
	for _, separator := range separators {
		first, score := -1, 0
		for number, line := range lines {
			cells := split(line, separator)
			if countFilled(cells) < 2 {
				continue
			}
			score++
			if len(cells) == len(l.Columns) {
				score += maxTitleLines
			}
			if first < 0 {
				first = number
			}
		}
		if score > most {
			best, most = start{line: first, separator: separator}, score
		}
	}
	return best
}

// split cuts one line into trimmed cells.
func split(line string, separator rune) []string {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = separator, true, separator != '\t'
	cells, _ := reader.Read() // a line that is not delimited text has no cells
	return trim(cells)
}

func trim(cells []string) []string {
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells
}

func countFilled(cells []string) int {
	count := 0
	for _, cell := range cells {
		if cell != "" {
			count++
		}
	}
	return count
}
