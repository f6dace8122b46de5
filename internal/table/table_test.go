package table

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

var hosts = Layout{Known: []string{"name", "idle watts", "note"}}

// describe reads a table of hosts into one line.
func describe(text string, layout Layout) (string, error) {
	r, err := NewReader(strings.NewReader(text), layout)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for row, err := range r.Rows() {
		if err != nil {
			return "", err
		}
		watts, err := row.Number(r.Column("watts", "idle watts"))
		if err := errors.Join(row.Check(), err); err != nil {
			return "", err
		}
		fmt.Fprintf(&out, "%d:%s=%g%s ", row.Line, row.Text(r.Column("name")), watts, row.Text(r.Column("note")))
	}
	return strings.TrimSpace(out.String()), nil
}

func TestSpellingsOfOneTable(t *testing.T) {
	encoder := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	wide, err := encoder.String("name\tidle watts\r\né\t60.5\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"name,idle_watts\na,60.5":                                   "2:a=60.5",
		"\ufeffName;Idle Watts\r\na;60,5\r\n;\r\n\r\nb;1.060,5\r\n": "2:a=60.5 5:b=1060.5",
		wide:                                "2:é=60.5",
		" NAME | IDLE-WATTS \n a | 60.5 \n": "2:a=60.5",
		"sep=;\nname;idle watts\na,b;60\n":  "3:a,b=60",
		"Our 19\" hosts, by name\n\n,name,idle watts\n,a,\"60,5\"": "4:a=60.5",
		"name,idle watts,note\na,1,\"x\ny\"\nb,2\n":                "2:a=1x\ny 4:b=2",
		"name,idle watts\n# spare\na,1,,\nname,idle watts\nb,2":    "3:a=1 5:b=2",
		"name,idle watts\ra,1\rb,−2\rc,(3)\rd,4-\r":                "2:a=1 3:b=-2 4:c=-3 5:d=-4",
		"name;idle watts\na;1,234\nb;1.234\nc;0,5":                 "2:a=1.234 3:b=1234 4:c=0.5",
		"name,idle watts\na,\"1,234\"\nb,10.5":                     "2:a=1234 3:b=10.5",
		"idle watts\n7\n":                                          "2:=7",
		"name,idle watts\n":                                        "",
	} {
		if got, err := describe(text, hosts); got != want || err != nil {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestTableWithoutAHeader(t *testing.T) {
	layout := Layout{Known: hosts.Known, Columns: hosts.Known, BarePipes: true}
	for text, want := range map[string]string{
		"Hosts\n\na;1,5;x,y,z\nb;2;x\n": "3:a=1.5x,y,z 4:b=2x",
		"name|1|\"x\nb|2|y\"\n":         "1:name=1\"x 2:b=2y\"",
		"\"a\"|\"1\"|\"x|y\"\n":         "1:a=1x|y",
		"idle watts,name\n1,a\n":        "2:a=1",
	} {
		if got, err := describe(text, layout); got != want || err != nil {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestErrorsNameThePlaceAndTheCause(t *testing.T) {
	const header = "Title\nname,idle watts\n"
	for text, want := range map[string]string{
		"a,60\n":                                 "found no header",
		"name;idle watts\na;1,234\nb;1,5\nc;1.5": "thousands or decimals",
		header + "a,60,5\n":                      "line 3 has 3 cells for 2 columns",
		header + "a,\"1,234\"\n":                 `line 3, column "idle watts": the mark in "1,234" could`,
		"name;idle watts\na;1.234":               "thousands or decimals",
		header + "a,NaN\n":                       `"NaN" is not a number`,
		header + "a,1.2.3\n":                     "is not a number",
		header + "a\n":                           "the cell is empty",
		header + "\"a,1\nb,2\n":                  "line 3: extraneous or missing \"",
		header + "a,1\nb," + strings.Repeat("1", 2*maxRow): "after line 3: the row is longer than 1 MiB",
	} {
		if _, err := describe(text, hosts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %v, want %q", text, err, want)
		}
	}
}

func TestWhole(t *testing.T) {
	const refused = -1
	for text, want := range map[string]int64{
		"12": 12, "12.0": 12, "1,234": 1234, "1.234": 1234, "1 234 567": 1234567, "1.000.000": 1e6, "1.2E+3": 1200,
		"1,000": refused, "1.5": refused, "1e30": refused, "": refused, "1,23,4": refused,
	} {
		got, err := Row{Cells: []string{text}, table: &Reader{}}.Whole(0)
		if err != nil {
			got = refused
		}
		if got != want {
			t.Errorf("%q gave %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestSpellingsOfOneDate(t *testing.T) {
	want := time.Date(2024, time.October, 21, 13, 30, 0, 0, time.UTC)
	for _, text := range []string{
		"2024-10-21T13:30:00", "2024-10-21 13:30", "2024/10/21 13:30:00.000", "21.10.2024 13:30", "21/10/2024 13:30:00",
		"10/21/24 1:30 pm", "21 Oct 2024 13:30", "Oct 21, 2024, 1:30:00 PM", "2024-10-21T15:30:00+02:00", "1729517400",
	} {
		var c Calendar
		date, err := c.Parse(text)
		if got, _ := c.Time(date); err != nil || !got.Equal(want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "45586", "45586.5", "31/02/2024", "2024-10-21 25:00", "21 Oct", "a\nb"} {
		if _, err := new(Calendar).Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestOneDateSettlesTheOrder(t *testing.T) {
	for later, want := range map[string]time.Month{"13/02/2024": time.February, "01/13/2024": time.January} {
		var c Calendar
		date, _ := c.Parse("01/02/2024")
		if _, err := c.Time(date); err == nil || !strings.Contains(err.Error(), "1 February 2024 or 2 January 2024") {
			t.Errorf("before %s: %v", later, err)
		}
		_, _ = c.Parse(later)
		if got, err := c.Time(date); err != nil || got.Month() != want {
			t.Errorf("after %s: %v, %v", later, got, err)
		}
	}
	if _, err := (&Calendar{Order: DayFirst}).Parse("01/13/2024"); err == nil {
		t.Error("two orders were accepted in one file")
	}
}

func TestInert(t *testing.T) {
	for text, want := range map[string]string{"": "", "a=1": "a=1", "=1+1": "'=1+1", "'@x": "''@x"} {
		if got := Inert(text); got != want || Original(got) != text {
			t.Errorf("%q became %q and then %q", text, got, Original(got))
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add("sep=;\nTitle\nname;idle watts\na;1.060,5\n\"b\n\";01/02/2024 1:30 PM\n", false)
	f.Add("a|1|\"x\n", true)
	f.Fuzz(func(t *testing.T, text string, bare bool) {
		r, err := NewReader(strings.NewReader(text), Layout{Known: hosts.Known, Columns: hosts.Known, BarePipes: bare})
		if err != nil {
			return
		}
		line := 0
		for row, err := range r.Rows() {
			if err != nil {
				return
			}
			if row.Line <= line || countFilled(row.Cells) == 0 {
				t.Fatalf("after line %d came %+v", line, row)
			}
			line = row.Line
			_, _ = row.Whole(1)
			_, _ = new(Calendar).Parse(row.Text(1))
		}
	})
}
