package energy

import (
	"strings"
	"testing"
	"time"
)

func TestNamesCannotBecomeFormulas(t *testing.T) {
	for _, pair := range [][2]string{
		{"plain-name", "plain-name"}, {"=1+1", "'=1+1"}, {" @x", "' @x"}, {`a;"+b`, `a;'"+b`}, {"\t=1", `\t=1`},
	} {
		if got := spreadsheetText(pair[0]); got != pair[1] {
			t.Errorf("%q became %q, want %q", pair[0], got, pair[1])
		}
	}
}

func TestPeriodsAreLocal(t *testing.T) {
	for text, want := range map[string]string{
		"2027": "2027-01-01 00:00:00 2028-01-01 00:00:00", "2027-03": "2027-03-01 00:00:00 2027-04-01 00:00:00",
		"28.3.2027": "2027-03-28 00:00:00 2027-03-29 00:00:00", "2027-03-01 8:30": "2027-03-01 08:30:00 2027-03-01 08:30:00",
		"1/2/2027": "two readings", "soon": "is not a time",
	} {
		from, until, err := localSpan(text)
		got := from.Format(time.DateTime) + " " + until.Format(time.DateTime)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}
