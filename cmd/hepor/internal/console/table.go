package console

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
	// minCellWidth is as far as a cell is cut, and minLastWidth as far as a row's last cell is wrapped.
	minCellWidth = 20
	minLastWidth = 16
	// goodLastWidth is the width for a row's last cell at which no spare column need go.
	goodLastWidth = 36
)

// Table aligns rows in columns that fit the terminal, and keeps control characters in them from it.
type Table struct {
	to *bufio.Writer
	// maxWidth is the width to fit, or 0 for a file or a pipe, where nothing is cut or wrapped.
	maxWidth int
	rows     [][]string
	// widths are those of the columns so far, but for each row's last cell, of which last is the widest.
	widths    []int
	lastWidth int
	// optional are the headings of the columns that may be left out, the least needed first.
	optional []string
}

func NewTable(to io.Writer) *Table {
	s := &Table{to: bufio.NewWriter(to)}
	if file, isFile := to.(*os.File); isFile {
		s.maxWidth, _, _ = term.GetSize(int(file.Fd())) // anything else has no width
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 && s.maxWidth > 0 {
		s.maxWidth = columns
	}
	return s
}

// IsTerminal reports whether the table is fitted to a terminal, and so may lose its optional columns.
func (s *Table) IsTerminal() bool { return s.maxWidth > 0 }

// ReserveWidths sets the columns' minimum widths before the first row, for a table that is flushed as it grows.
func (s *Table) ReserveWidths(widths ...int) { s.widths = widths }

// Row writes one row, each cell as fmt.Sprint shows it.
func (s *Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = Escape(fmt.Sprint(cell))
	}
	for len(texts) > 0 && texts[len(texts)-1] == "" {
		texts = texts[:len(texts)-1]
	}
	if len(texts) < 2 {
		s.render()
		s.widths, s.lastWidth = nil, 0
		fmt.Fprintln(s.to, s.paragraph(strings.Join(texts, "")))
		return
	}
	for i, text := range texts[:len(texts)-1] {
		if i == len(s.widths) {
			s.widths = append(s.widths, 0)
		}
		s.widths[i] = max(s.widths[i], textWidth(text))
	}
	s.rows, s.lastWidth = append(s.rows, texts), max(s.lastWidth, textWidth(texts[len(texts)-1]))
}

// RowsIfSet writes the labels whose values are neither empty nor blank.
func (s *Table) RowsIfSet(rows [][2]string) {
	for _, row := range rows {
		if row[1] != "" && row[1] != Blank {
			s.Row(row[0], row[1])
		}
	}
}

// Optional names columns of the table that is being written, the least needed first. As many are left out as it takes
// for a row to fit on one line of a terminal.
func (s *Table) Optional(headings ...string) { s.optional = headings }

// Line writes text that belongs to no column. The rows after it are aligned afresh.
func (s *Table) Line(format string, args ...any) { s.Row(fmt.Sprintf(format, args...)) }

// Flush writes the rows so far. Those that follow keep their columns, unless they need wider ones.
func (s *Table) Flush() error {
	s.render()
	return s.to.Flush()
}

// dropOptional removes spare columns until the rest fit, and returns their headings.
func (s *Table) dropOptional() (gone []string) {
	for _, heading := range s.optional {
		total := min(s.lastWidth, goodLastWidth)
		for _, width := range s.widths {
			total += min(width, minCellWidth) + gutter
		}
		if s.maxWidth == 0 || total <= s.maxWidth || len(s.rows) == 0 {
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
	s.optional = nil
	return gone
}

func (s *Table) render() {
	gone := s.dropOptional()
	widths := s.fitWidths()
	for _, cells := range s.rows {
		var line strings.Builder
		at := 0
		for i, cell := range cells {
			need := min(s.lastWidth, minLastWidth)
			if i < len(widths) {
				need = widths[i]
			}
			if i == len(cells)-1 { // a short row's last cell is not counted in its column
				need = max(need, min(textWidth(cell), minLastWidth))
			}
			if s.maxWidth > 0 && at > gutter && at+need > s.maxWidth { // the row goes on below
				fmt.Fprintln(s.to, strings.TrimRight(line.String(), " "))
				line.Reset()
				at, _ = line.WriteString(strings.Repeat(" ", gutter))
			}
			if i == len(cells)-1 {
				line.WriteString(s.wrap(cell, at))
				break
			}
			cell = truncate(cell, need)
			line.WriteString(cell + strings.Repeat(" ", need-textWidth(cell)+gutter))
			at += need + gutter
		}
		fmt.Fprintln(s.to, line.String())
	}
	if s.rows = nil; len(gone) > 0 {
		fmt.Fprintln(s.to, s.wrap("(a wider window, or a pipe, adds "+strings.Join(gone, ", ")+")", 0))
	}
}

// fitWidths narrows the widest columns until a row fits, or all are narrow.
func (s *Table) fitWidths() []int {
	widths, total := slices.Clone(s.widths), min(s.lastWidth, 2*minLastWidth)
	if s.maxWidth == 0 || len(widths) == 0 {
		return widths
	}
	for i := range widths {
		widths[i] = min(widths[i], max(s.maxWidth-gutter, 1))
		total += widths[i] + gutter
	}
	for ; total > s.maxWidth && slices.Max(widths) > minCellWidth; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}

// paragraph wraps prose under its indent. A few words, such as a token or a command, stay whole for copying.
func (s *Table) paragraph(text string) string {
	const proseWords = 10
	if len(strings.Fields(text)) < proseWords {
		return text
	}
	bare := strings.TrimLeft(text, " ")
	indent := len(text) - len(bare)
	return text[:indent] + s.wrap(bare, indent)
}

// wrap breaks text that starts in a column into lines that start there too.
func (s *Table) wrap(text string, column int) string {
	var lines []string
	for room := max(s.maxWidth-column, 2); s.maxWidth > 0 && textWidth(text) > room; {
		head := within(text, room)
		if space := strings.LastIndexByte(text[:min(len(head)+1, len(text))], ' '); space > 0 {
			head = text[:space]
		}
		lines, text = append(lines, head), strings.TrimLeft(text[len(head):], " ")
	}
	return strings.Join(append(lines, text), "\n"+strings.Repeat(" ", column))
}

func truncate(text string, room int) string {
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
