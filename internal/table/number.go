package table

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/internal/lazy"
)

var (
	// ambiguousNumber matches a number whose only separator could mark decimals or thousands.
	ambiguousNumber = lazy.Regexp(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	// groupedNumber matches one separator between thousands, and perhaps another before decimals.
	groupedNumber = lazy.Regexp(`^([-+]?[1-9]\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3})+|(?:[ '’\x{a0}\x{202f}]\d{3})+))` +
		`(?:([.,])(\d+))?$`)
	// otherNegative is a negative number as typographers and accountants write it.
	otherNegative = lazy.Regexp(`^(?:[−–](\d.*)|\((\d[^()]*)\)|(\d[^-]*)-)$`)
	marks         = strings.NewReplacer(",", "", ".", "", " ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "")

	errEmpty = errors.New("the cell is empty; it needs a number")
)

// Number reads a finite number, with a decimal point or comma and any marks between thousands. It refuses 1,234, and
// in a file separated by semicolons also 1.234, unless other cells of the column show which reading is meant.
func (r Row) Number(column Column) (float64, error) {
	text, pointMayGroup := r.Text(column), r.table.start.separator == ';'
	value, err := parseNumber(text, pointMayGroup)
	if err != nil && ambiguousNumber().MatchString(text) {
		value, err = parseNumber(r.table.disambiguate(text, column), pointMayGroup)
	}
	return value, r.Wrap(column, err)
}

// ParseNumber is Number for text that is in no table.
func ParseNumber(text string) (float64, error) { return parseNumber(text, false) }

// Whole reads a whole number. Since it has no decimals, 1,234 and 1.234 both mean 1234.
func (r Row) Whole(column Column) (int64, error) {
	text := r.Text(column)
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return whole, nil
	}
	if ambiguousNumber().MatchString(text) && !strings.HasSuffix(text, "000") {
		text = marks.Replace(text)
	}
	value, err := parseNumber(text, true)
	if err == nil && (value != math.Trunc(value) || math.Abs(value) > 1<<53) {
		return 0, r.Wrap(column, fmt.Errorf("%.40q is not a whole number of at most 15 digits", text))
	}
	return int64(value), r.Wrap(column, err)
}

func parseNumber(text string, pointMayGroup bool) (float64, error) {
	if text == "" {
		return 0, errEmpty
	}
	if (pointMayGroup || strings.Contains(text, ",")) && ambiguousNumber().MatchString(text) {
		return 0, fmt.Errorf("the mark in %q could stand before thousands or decimals; leave it out, or add a 0 "+
			"after the decimals", text)
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		if signed := otherNegative().ReplaceAllString(text, "-$1$2$3"); signed != text {
			return parseNumber(signed, pointMayGroup)
		}
		plain := strings.Replace(text, ",", ".", 1)
		part := groupedNumber().FindStringSubmatch(text)
		if part != nil && (part[2] == "" || !strings.Contains(part[1], part[2])) {
			plain = marks.Replace(part[1]) + "." + part[3]
		}
		value, err = strconv.ParseFloat(plain, 64)
	}
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, fmt.Errorf("%.40q is not a number", text)
	}
	return value, nil
}
