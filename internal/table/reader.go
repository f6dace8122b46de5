package table

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
)

const (
	headSize = 64 << 10
	maxRow   = 1 << 20
)

var errLongRow = errors.New("the row is longer than 1 MiB; look for a quotation mark that is never closed")

// Reader reads the rows of one table.
type Reader struct {
	start  start
	header []string
	keys   []string
	source *limitedReader
	text   *bufio.Reader
	csv    *csv.Reader
	// skipped counts the lines of title and header. line is the line on which the last row began.
	skipped, line int
	// sample is the start of the text. marks caches each column's decimal mark, as inferred from the sample.
	sample string
	marks  map[Column]string
}

// limitedReader returns err, not io.EOF, once it has read its limit.
type limitedReader struct {
	io.Reader
	left int
	err  error
}

func (b *limitedReader) Read(into []byte) (int, error) {
	if b.left <= 0 {
		return 0, b.err
	}
	count, err := b.Reader.Read(into)
	b.left -= count
	return count, err
}

// NewReader finds the table in source. Cells may be separated by commas, semicolons, tabs or "|".
func NewReader(source io.Reader, layout Layout) (*Reader, error) {
	r := &Reader{source: &limitedReader{Reader: Lines(source), left: maxRow, err: errLongRow}, marks: map[Column]string{}}
	r.text = bufio.NewReaderSize(r.source, headSize)
	head, err := r.text.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	r.sample = string(head)
	r.start, err = layout.find(r.sample)
	if err != nil {
		return nil, err
	}
	if len(head) == headSize { // its last line may be cut
		r.sample = r.sample[:strings.LastIndexByte(r.sample, '\n')+1]
	}
	r.header, r.skipped = layout.Columns, r.start.line
	if r.start.header != nil {
		r.header, r.skipped = r.start.header, r.start.line+1
	}
	for _, name := range r.header {
		r.keys = append(r.keys, Key(name))
	}
	for range r.skipped {
		if _, err := r.text.ReadString('\n'); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	r.line = r.skipped
	r.csv = csv.NewReader(r.text)
	r.csv.Comma, r.csv.FieldsPerRecord, r.csv.TrimLeadingSpace = r.start.separator, -1, r.start.separator != '\t'
	return r, nil
}

// Header returns the names of the columns, as the file or Layout.Columns spells them.
func (r *Reader) Header() []string { return r.header }

// HasHeader reports whether the file itself names its columns.
func (r *Reader) HasHeader() bool { return r.start.header != nil }

// Column is a column's position, from 0.
type Column int

// Absent is the Column of a name that the table lacks. Its cells are empty.
const Absent Column = -1

// Column returns the column with the first of these names that the table has.
func (r *Reader) Column(names ...string) Column {
	for _, name := range names {
		if at := slices.Index(r.keys, Key(name)); at >= 0 {
			return Column(at)
		}
	}
	return Absent
}

// Rows yields each row once, and stops after an error. It passes over empty rows, lines that hold only a comment after
// "#", and repeats of the header, as joining files leaves them. A row may have fewer or more cells than the header:
// see Row.Check.
func (r *Reader) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for {
			cells, err := r.next()
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(Row{}, err)
				return
			}
			if r.isRow(trim(cells)) && !yield(Row{Line: r.line, Cells: cells, table: r}, nil) {
				return
			}
		}
	}
}

func (r *Reader) isRow(cells []string) bool {
	count := countFilled(cells)
	comment := count == 1 && strings.HasPrefix(cells[0], "#")
	return count > 0 && !comment && !slices.Equal(cells, r.start.header)
}

func (r *Reader) next() ([]string, error) {
	r.source.left = maxRow
	if !r.start.quoted {
		line, err := r.text.ReadString('\n')
		r.line++
		if err != nil && (line == "" || !errors.Is(err, io.EOF)) {
			return nil, fmt.Errorf("line %d: %w", r.line, err)
		}
		return strings.Split(line, "|"), nil
	}
	cells, err := r.csv.Read()
	var broken *csv.ParseError
	switch {
	case errors.As(err, &broken):
		return nil, fmt.Errorf("line %d: %w; put the whole cell in quotation marks, and double those inside it",
			r.skipped+broken.StartLine, broken.Err)
	case err != nil:
		return nil, fmt.Errorf("after line %d: %w", r.line, err)
	}
	line, _ := r.csv.FieldPos(0)
	r.line = r.skipped + line
	return cells, nil
}

// Row is one row of a table.
type Row struct {
	// Line is where the row starts in the file, from 1.
	Line int
	// Cells have no blanks at their ends.
	Cells []string
	table *Reader
}

// Text returns a cell, or "" if the row or the table lacks it.
func (r Row) Text(column Column) string {
	if column < 0 || int(column) >= len(r.Cells) {
		return ""
	}
	return r.Cells[column]
}

var noValue = []string{"", "-", "na", "n/a", "#n/a", "nan", "null"}

// Missing reports whether a cell is empty, or says in one of the usual ways that there is no value.
func (r Row) Missing(column Column) bool {
	return slices.Contains(noValue, strings.ToLower(r.Text(column)))
}

// IsSummary reports whether a cell holds a word such as "Total", which labels a row that a spreadsheet has added below
// the data. Every reader of tables skips such rows by this one rule.
func (r Row) IsSummary(column Column) bool {
	return slices.Contains([]string{"total", "totals", "grandtotal", "sum", "average", "mean"}, Key(r.Text(column)))
}

// RowError is an error from a Row. Its message begins with the row's line, so a caller need not add that.
type RowError struct{ error }

func (e *RowError) Unwrap() error { return e.error }

func rowErrorf(format string, args ...any) error { return &RowError{fmt.Errorf(format, args...)} }

// Check reports a row with text beyond the last column, which means that its cells have shifted.
func (r Row) Check() error {
	if width := len(r.table.header); len(r.Cells) > width && countFilled(r.Cells[width:]) > 0 {
		return rowErrorf("line %d has %d cells for %d columns; put quotation marks around a cell that holds %q",
			r.Line, len(r.Cells), width, r.table.start.separator)
	}
	return nil
}

// Wrap adds the place of a cell to an error about it. It returns nil for nil.
func (r Row) Wrap(column Column, err error) error {
	switch {
	case err == nil:
		return nil
	case column < 0 || int(column) >= len(r.table.header):
		return rowErrorf("line %d: %w", r.Line, err)
	}
	return rowErrorf("line %d, column %.40q: %w", r.Line, r.table.header[column], err)
}
