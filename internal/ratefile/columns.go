package ratefile

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/internal/lazy"
	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

const maxBytes = 64 << 20

var (
	// unit is what follows a name, as in "Price (EUR/MWh)".
	unit  = lazy.Regexp(`\s*[(\[].*`)
	cells = lazy.Regexp(`[^,;\t|"\r\n]+`)

	valueWords = map[protocol.Quantity][]string{
		protocol.Price:  {"price", "cost", "tariff"},
		protocol.Carbon: {"carbon", "co2", "intensity", "emission"},
	}
	endNames = []string{"end", "endtime", "enddate", "to", "until", "validto"}

	// currencySign is what a cell that is formatted as money gains.
	currencySign = lazy.Regexp(`[ \x{a0}]*[$€£¥₹₩][ \x{a0}]*`)

	// cents and kilograms find the units that are not the tariff's own.
	cents     = lazy.Regexp(`(?i)(^|[^\pL])(ct|c|p|cents?|pence|¢)\s*(/|per|_)[ _]*[km]wh`)
	kilograms = lazy.Regexp(`(?i)(^|[^\pL])kg`)
	tonnes    = lazy.Regexp(`(?i)(^|[^\pL])(t|tonnes?)\s*(co2\w*)?\s*/`)
	pounds    = lazy.Regexp(`(?i)(^|[^\pL])lbs?\b`)
)

// open finds the table whose header has one of these names, with or without a unit after it. The column of values may
// have any name.
func open(source io.Reader, names []string) (*table.Reader, error) {
	source, err := table.Unpacked(source, maxBytes)
	if err != nil {
		return nil, err
	}
	text := bufio.NewReaderSize(table.Lines(source), 16<<10)
	head, _ := text.Peek(text.Size()) // an error returns with the next read
	known := []string{names[0], "value"}
	for line := range strings.Lines(string(head)) {
		words := cells().FindAllString(line, -1)
		if len(words) > 1 && slices.ContainsFunc(words, func(word string) bool { return hasName(word, names...) }) {
			known = append(known, words...)
			break
		}
	}
	return table.NewReader(text, table.Layout{Known: known})
}

func hasName(cell string, names ...string) bool {
	key := table.Key(unit().ReplaceAllString(cell, ""))
	return slices.ContainsFunc(names, func(name string) bool { return table.Key(name) == key })
}

func findColumn(rows *table.Reader, names []string) table.Column {
	for _, name := range names {
		if at := slices.IndexFunc(rows.Header(), func(cell string) bool { return hasName(cell, name) }); at >= 0 {
			return table.Column(at)
		}
	}
	return table.Absent
}

// valueColumn reads values, and converts them from the unit in its name.
type valueColumn struct {
	column      table.Column
	quantity    protocol.Quantity
	times, over float64
}

// findValues picks the column that was asked for, or the only one that is left, or the only one named for the quantity.
func findValues(rows *table.Reader, options Options, taken ...table.Column) (valueColumn, error) {
	var left, likely []table.Column
	for at, name := range rows.Header() {
		if name == "" || slices.Contains(taken, table.Column(at)) || hasName(name, endNames...) {
			continue
		}
		left = append(left, table.Column(at))
		if hasName(name, "value", "rate") || mentions(name, options.Quantity) {
			likely = append(likely, table.Column(at))
		}
	}
	column, other := table.Absent, protocol.Price
	if options.Quantity == protocol.Price {
		other = protocol.Carbon
	}
	switch {
	case options.Column != "":
		column = rows.Column(options.Column)
		if column == table.Absent {
			column = findColumn(rows, []string{options.Column})
		}
	case len(likely) == 1:
		column = likely[0]
	case len(left) == 1 && (options.Quantity == "" || !mentions(rows.Header()[left[0]], other)):
		column = left[0]
	}
	if column == table.Absent {
		return valueColumn{}, fmt.Errorf("cannot tell which column of %.200q holds the %s; name it with --column",
			rows.Header(), cmp.Or(options.Column, string(options.Quantity), "values"))
	}
	return inUnits(column, rows.Header()[column], options.Quantity), nil
}

func mentions(name string, quantity protocol.Quantity) bool {
	return slices.ContainsFunc(valueWords[quantity], func(word string) bool {
		return strings.Contains(table.Key(name), word)
	})
}

func inUnits(column table.Column, name string, quantity protocol.Quantity) valueColumn {
	values := valueColumn{column: column, quantity: cmp.Or(quantity, protocol.Price), times: 1, over: 1}
	if strings.Contains(table.Key(name), "mwh") {
		values.over = 1000
	}
	switch {
	case cents().MatchString(name):
		values.over *= 100
	case kilograms().MatchString(name):
		values.times = 1000
	case tonnes().MatchString(name):
		values.times = 1e6
	case pounds().MatchString(name):
		values.times = 453.59237
	}
	return values
}

func (v valueColumn) read(row table.Row) (float64, error) {
	if text := row.Text(v.column); currencySign().MatchString(text) {
		row.Cells[v.column] = currencySign().ReplaceAllString(text, "")
	}
	value, err := row.Number(v.column)
	if err != nil {
		return 0, err
	}
	value = value * v.times / v.over
	return value, row.Wrap(v.column, v.quantity.Check(value))
}
