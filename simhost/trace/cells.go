package trace

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/table"
)

// cells reads the values of one row and keeps the first error, so that a reader can take them all and check once.
type cells struct {
	table.Row
	err error
}

func (c *cells) keep(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *cells) fail(column table.Column, cause string) {
	c.keep(c.Wrap(column, fmt.Errorf("%.40q %s", c.Text(column), cause)))
}

// need fails for each of the cells that is empty.
func (c *cells) need(columns ...table.Column) {
	for _, column := range columns {
		if c.Text(column) == "" {
			c.keep(c.Wrap(column, errors.New("the cell is empty; complete or remove the row")))
		}
	}
}

// number returns a number whose size is at most limit, and 0 for an empty cell.
func (c *cells) number(column table.Column, limit float64) float64 {
	if c.Text(column) == "" {
		return 0
	}
	value, err := c.Number(column)
	c.keep(err)
	if math.Abs(value) > limit {
		c.fail(column, "is too large")
		return 0
	}
	return value
}

// whole is number for a whole number.
func (c *cells) whole(column table.Column, limit int64) int64 {
	if c.Text(column) == "" {
		return 0
	}
	value, err := c.Whole(column)
	c.keep(err)
	if value > limit || value < -limit {
		c.fail(column, "is too large")
		return 0
	}
	return value
}

// measured returns an amount from 0 to limit that a program wrote, so that 1.234 has decimals whatever the separator.
func (c *cells) measured(column table.Column, limit float64) float64 {
	value, err := parseNumber(strings.Replace(c.Text(column), ",", ".", 1), limit)
	if err != nil {
		value = c.number(column, limit)
	}
	if value < 0 {
		c.fail(column, "is negative")
		return 0
	}
	return value
}

func (c *cells) seconds(column table.Column) time.Duration {
	return seconds(c.number(column, maxSeconds))
}

// share returns a normalised amount, as a part of whole.
func (c *cells) share(column table.Column, whole float64) float64 {
	const maxMachines = 100
	return max(c.number(column, maxMachines), 0) * whole
}

// required returns the columns of these names, all of which the table must have.
func required(rows *table.Reader, names []string) ([]table.Column, error) {
	columns := make([]table.Column, len(names))
	for i, name := range names {
		columns[i] = rows.Column(name)
		if columns[i] == table.Absent {
			return nil, fmt.Errorf("its header lacks the column %q", name)
		}
	}
	return columns, nil
}

// eachRow visits the rows of a table, and stops at the first error of either the table or the visit.
func eachRow(rows *table.Reader, visit func(*cells)) error {
	for row, err := range rows.Rows() {
		if err != nil {
			return err
		}
		c := cells{Row: row, err: row.Check()}
		visit(&c)
		if c.err != nil {
			return c.err
		}
	}
	return nil
}

// firstRow returns the table that starts a log, or nil, and its first row, if it has one.
func firstRow(head []byte, layout table.Layout) (*table.Reader, table.Row) {
	rows, err := table.NewReader(bytes.NewReader(head), layout)
	if err != nil {
		return nil, table.Row{}
	}
	for row, err := range rows.Rows() {
		if err == nil {
			return rows, row
		}
	}
	return rows, table.Row{}
}
