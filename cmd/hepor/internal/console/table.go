package console

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

const (
	// gutter is the space between columns.
	gutter = 2
	// A cell is truncated to no less than minCellWidth, and a row's last cell wrapped to no less than minLastWidth.
	minCellWidth = 20
	minLastWidth = 16
	// goodLastWidth is the room that optional columns are dropped to make for a row's last cell.
	goodLastWidth = 36
)

// Table aligns rows in columns that fit the terminal, and escapes their control characters. Rows are buffered until a
// Line or Flush.
type Table struct {
	to *bufio.Writer
	// maxWidth is the width to fit, or 0 for a file or a pipe, where nothing is cut or wrapped.
	maxWidth int
	rows     [][]string
	// widths are the columns' widths so far, not counting each row's last cell. lastWidth is the widest last cell.
	widths    []int
	lastWidth int
	// optional are the headings of the columns that may be left out, the least needed first.
	optional []string
}

// NewTable returns a table that fits the width of to, if that is a terminal.
func NewTable(to io.Writer) *Table {
	t := &Table{to: bufio.NewWriter(to)}
	if file, isFile := to.(*os.File); isFile {
		t.maxWidth, _, _ = term.GetSize(int(file.Fd())) // anything else has no width
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 && t.maxWidth > 0 {
		t.maxWidth = columns
	}
	return t
}

// IsTerminal reports whether the table is fitted to a terminal, and so may lose its optional columns.
func (t *Table) IsTerminal() bool { return t.maxWidth > 0 }

// ReserveWidths sets the columns' minimum widths before the first row, for a table that is flushed as it grows.
func (t *Table) ReserveWidths(widths ...int) { t.widths = widths }

// Row adds a row, with each cell as fmt.Sprint formats it. A row of fewer than two cells ends the present columns, and
// is printed as a paragraph.
func (t *Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = Escape(fmt.Sprint(cell))
	}
	for len(texts) > 0 && texts[len(texts)-1] == "" {
		texts = texts[:len(texts)-1]
	}
	if len(texts) < 2 {
		t.render()
		t.widths, t.lastWidth = nil, 0
		fmt.Fprintln(t.to, t.paragraph(strings.Join(texts, "")))
		return
	}
	for i, text := range texts[:len(texts)-1] {
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], textWidths.StringWidth(text))
	}
	t.rows, t.lastWidth = append(t.rows, texts), max(t.lastWidth, textWidths.StringWidth(texts[len(texts)-1]))
}

// RowsIfSet adds the pairs of label and value whose value is neither empty nor Blank.
func (t *Table) RowsIfSet(rows [][2]string) {
	for _, row := range rows {
		if row[1] != "" && row[1] != Blank {
			t.Row(row[0], row[1])
		}
	}
}

// Optional names the columns that may be dropped, the least needed first. As many are dropped as it takes for a row to
// fit on one line of the terminal.
func (t *Table) Optional(headings ...string) { t.optional = headings }

// Line writes text that belongs to no column. The rows after it get new columns.
func (t *Table) Line(format string, args ...any) { t.Row(fmt.Sprintf(format, args...)) }

// Flush writes the rows so far. Those that follow keep their columns, unless they need wider ones.
func (t *Table) Flush() error {
	t.render()
	return t.to.Flush()
}

// dropOptional removes optional columns until the rest fit, and returns their headings.
func (t *Table) dropOptional() (dropped []string) {
	for _, heading := range t.optional {
		total := min(t.lastWidth, goodLastWidth)
		for _, width := range t.widths {
			total += min(width, minCellWidth) + gutter
		}
		if t.maxWidth == 0 || total <= t.maxWidth || len(t.rows) == 0 {
			break
		}
		column := slices.Index(t.rows[0][:len(t.rows[0])-1], heading)
		if column < 0 {
			continue
		}
		dropped, t.widths = append(dropped, heading), slices.Delete(t.widths, column, column+1)
		for i, cells := range t.rows {
			if column < len(cells) {
				t.rows[i] = slices.Delete(cells, column, column+1)
			}
		}
	}
	t.optional = nil
	return dropped
}

// render writes the buffered rows. To fit a terminal it first drops optional columns, then truncates the widest, then
// continues a row on an indented line. A row's last cell is wrapped, and never truncated.
func (t *Table) render() {
	dropped := t.dropOptional()
	widths := t.fitWidths()
	for _, cells := range t.rows {
		var line strings.Builder
		at := 0
		for i, cell := range cells {
			need := min(t.lastWidth, minLastWidth)
			if i < len(widths) {
				need = widths[i]
			}
			if i == len(cells)-1 { // a short row's last cell is not counted in its column
				need = max(need, min(textWidths.StringWidth(cell), minLastWidth))
			}
			if t.maxWidth > 0 && at > gutter && at+need > t.maxWidth { // the row goes on below
				fmt.Fprintln(t.to, strings.TrimRight(line.String(), " "))
				line.Reset()
				at, _ = line.WriteString(strings.Repeat(" ", gutter))
			}
			if i == len(cells)-1 {
				line.WriteString(t.wrap(cell, at))
				break
			}
			cell = textWidths.Truncate(cell, need, "…")
			line.WriteString(textWidths.FillRight(cell, need+gutter))
			at += need + gutter
		}
		fmt.Fprintln(t.to, line.String())
	}
	t.rows = nil
	if len(dropped) > 0 {
		fmt.Fprintln(t.to, t.wrap("(a wider window, or a pipe, adds "+strings.Join(dropped, ", ")+")", 0))
	}
}

// fitWidths returns the columns' widths, with the widest narrowed until a row fits or all are down to minCellWidth.
func (t *Table) fitWidths() []int {
	widths, total := slices.Clone(t.widths), min(t.lastWidth, 2*minLastWidth)
	if t.maxWidth == 0 || len(widths) == 0 {
		return widths
	}
	for i := range widths {
		widths[i] = min(widths[i], max(t.maxWidth-gutter, 1))
		total += widths[i] + gutter
	}
	for ; total > t.maxWidth && slices.Max(widths) > minCellWidth; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}

// paragraph wraps prose under its indent. A few words, such as a token or a command, stay whole for copying.
func (t *Table) paragraph(text string) string {
	const proseWords = 10
	if len(strings.Fields(text)) < proseWords {
		return text
	}
	bare := strings.TrimLeft(text, " ")
	indent := len(text) - len(bare)
	return text[:indent] + t.wrap(bare, indent)
}

// wrap breaks text that starts in a column into lines that start there too.
func (t *Table) wrap(text string, column int) string {
	var lines []string
	for room := max(t.maxWidth-column, 2); t.maxWidth > 0 && textWidths.StringWidth(text) > room; {
		head := textWidths.Truncate(text, room, "")
		if space := strings.LastIndexByte(text[:min(len(head)+1, len(text))], ' '); space > 0 {
			head = text[:space]
		}
		lines, text = append(lines, head), strings.TrimLeft(text[len(head):], " ")
	}
	return strings.Join(append(lines, text), "\n"+strings.Repeat(" ", column))
}

// textWidths measures text in a terminal's columns. It ignores the locale, so characters of ambiguous width take one.
var textWidths = &runewidth.Condition{StrictEmojiNeutral: true}
