package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

const (
	gutter = 2
	// narrowCell is as far as a cell is cut, and narrowText as far as a row's last cell is wrapped.
	narrowCell = 20
	narrowText = 16
	// roomyText is the width for a row's last cell at which no spare column need go.
	roomyText = 36
)

// sheet aligns rows in columns that fit the terminal, and keeps control characters in them from it.
type sheet struct {
	to *bufio.Writer
	// limit is the width to fit, or 0 for a file or a pipe, where nothing is cut or wrapped.
	limit int
	rows  [][]string
	// widths are those of the columns so far, but for each row's last cell, of which last is the widest.
	widths []int
	last   int
	// spare are the headings of the columns that may be left out, the least needed first.
	spare []string
}

func newSheet(to io.Writer) *sheet {
	s := &sheet{to: bufio.NewWriter(to)}
	if file, isFile := to.(*os.File); isFile {
		s.limit, _, _ = term.GetSize(int(file.Fd())) // anything else has no width
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 && s.limit > 0 {
		s.limit = columns
	}
	return s
}

// row writes one row, each cell as fmt.Sprint shows it.
func (s *sheet) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = harmless(fmt.Sprint(cell))
	}
	for len(texts) > 0 && texts[len(texts)-1] == "" {
		texts = texts[:len(texts)-1]
	}
	if len(texts) < 2 {
		s.layOut()
		s.widths, s.last = nil, 0
		fmt.Fprintln(s.to, s.paragraph(strings.Join(texts, "")))
		return
	}
	for i, text := range texts[:len(texts)-1] {
		if i == len(s.widths) {
			s.widths = append(s.widths, 0)
		}
		s.widths[i] = max(s.widths[i], textWidth(text))
	}
	s.rows, s.last = append(s.rows, texts), max(s.last, textWidth(texts[len(texts)-1]))
}

// rowsIfSet writes the labels whose values are neither empty nor blank.
func (s *sheet) rowsIfSet(rows [][2]string) {
	for _, row := range rows {
		if row[1] != "" && row[1] != blank {
			s.row(row[0], row[1])
		}
	}
}

// spares names columns of the table that is being written, the least needed first. As many are left out as it takes
// for a row to fit on one line of a terminal.
func (s *sheet) spares(headings ...string) { s.spare = headings }

// line writes text that belongs to no column. The rows after it are aligned afresh.
func (s *sheet) line(format string, args ...any) { s.row(fmt.Sprintf(format, args...)) }

// flush writes the rows so far. Those that follow keep their columns, unless they need wider ones.
func (s *sheet) flush() error {
	s.layOut()
	return s.to.Flush()
}

// leaveOut removes spare columns until the rest fit, and returns their headings.
func (s *sheet) leaveOut() (gone []string) {
	for _, heading := range s.spare {
		total := min(s.last, roomyText)
		for _, width := range s.widths {
			total += min(width, narrowCell) + gutter
		}
		if s.limit == 0 || total <= s.limit || len(s.rows) == 0 {
			break
		}
		column := slices.Index(s.rows[0][:len(s.rows[0])-1], heading)
		if column < 0 {
			continue
		}
		gone, s.widths = append(gone, heading), slices.Delete(s.widths, column, column+1)
		for i, cells := range s.rows {
			if column < len(cells) {
				s.rows[i] = slices.Delete(cells, column, column+1)
			}
		}
	}
	s.spare = nil
	return gone
}

func (s *sheet) layOut() {
	gone := s.leaveOut()
	widths := s.fitted()
	for _, cells := range s.rows {
		var line strings.Builder
		at := 0
		for i, cell := range cells {
			need := min(s.last, narrowText)
			if i < len(widths) {
				need = widths[i]
			}
			if i == len(cells)-1 { // a short row's last cell is not counted in its column
				need = max(need, min(textWidth(cell), narrowText))
			}
			if s.limit > 0 && at > gutter && at+need > s.limit { // the row goes on below
				fmt.Fprintln(s.to, strings.TrimRight(line.String(), " "))
				line.Reset()
				at, _ = line.WriteString(strings.Repeat(" ", gutter))
			}
			if i == len(cells)-1 {
				line.WriteString(s.wrapped(cell, at))
				break
			}
			cell = shortened(cell, need)
			line.WriteString(cell + strings.Repeat(" ", need-textWidth(cell)+gutter))
			at += need + gutter
		}
		fmt.Fprintln(s.to, line.String())
	}
	if s.rows = nil; len(gone) > 0 {
		fmt.Fprintln(s.to, s.wrapped("(a wider window, or a pipe, adds "+strings.Join(gone, ", ")+")", 0))
	}
}

// fitted narrows the widest columns until a row fits, or all are narrow.
func (s *sheet) fitted() []int {
	widths, total := slices.Clone(s.widths), min(s.last, 2*narrowText)
	if s.limit == 0 || len(widths) == 0 {
		return widths
	}
	for i := range widths {
		widths[i] = min(widths[i], max(s.limit-gutter, 1))
		total += widths[i] + gutter
	}
	for ; total > s.limit && slices.Max(widths) > narrowCell; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}

// paragraph wraps prose under its indent. A few words, such as a token or a command, stay whole for copying.
func (s *sheet) paragraph(text string) string {
	const proseWords = 10
	if len(strings.Fields(text)) < proseWords {
		return text
	}
	bare := strings.TrimLeft(text, " ")
	indent := len(text) - len(bare)
	return text[:indent] + s.wrapped(bare, indent)
}

// wrapped breaks text that starts in a column into lines that start there too.
func (s *sheet) wrapped(text string, column int) string {
	var lines []string
	for room := max(s.limit-column, 2); s.limit > 0 && textWidth(text) > room; {
		head := within(text, room)
		if space := strings.LastIndexByte(text[:min(len(head)+1, len(text))], ' '); space > 0 {
			head = text[:space]
		}
		lines, text = append(lines, head), strings.TrimLeft(text[len(head):], " ")
	}
	return strings.Join(append(lines, text), "\n"+strings.Repeat(" ", column))
}

func shortened(text string, room int) string {
	if textWidth(text) <= room {
		return text
	}
	return within(text, room-1) + "…"
}

// within returns as much of the start of text as takes no more than room.
func within(text string, room int) string {
	for at, r := range text {
		if room -= runeWidth(r); room < 0 {
			return text[:at]
		}
	}
	return text
}

func textWidth(text string) (total int) {
	for _, r := range text {
		total += runeWidth(r)
	}
	return total
}

func runeWidth(r rune) int {
	if r <= unicode.MaxASCII {
		return 1
	}
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	default:
		return 1
	}
}
